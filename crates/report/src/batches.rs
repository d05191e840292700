//! The guard's batches, and which text they keep out of a report.

use std::collections::{BTreeSet, HashSet};
use std::io;

use memchr::memmem;
use toolspool_records::batches::{BatchRecord, Member, Selection, State};
use toolspool_records::{Record, ResultId};
use toolspool_store::Store;
use toolspool_view::Source;
use toolspool_view::bytes_of;

use crate::Result;

/// How a receipt starts.
const RECEIPT: &[u8] = b"id=";

/// Shorter output, such as `ok`, turns up in any text by chance.
const LEAST_COPY_BYTES: usize = 16;

/// One read of an original. It holds any output that is passed on whole under a usual budget.
const BLOCK_BYTES: u64 = 256 << 10;

pub struct Batches<'a> {
    store: &'a Store,
    withheld_members: Vec<Member>,
    /// The results of withheld batches, and those that they are views or pages of.
    withheld: HashSet<ResultId>,
}

impl<'a> Batches<'a> {
    pub fn of(store: &'a Store) -> Result<Self> {
        let members = store
            .batches(Selection::In(State::Withheld), u32::MAX)?
            .into_iter()
            .flat_map(|batch| batch.results);
        let mut batches = Self {
            store,
            withheld_members: members.collect(),
            withheld: HashSet::new(),
        };
        let mut withheld = HashSet::new();
        for member in &batches.withheld_members {
            withheld.insert(member.id.clone());
            withheld.extend(batches.quoted_by(&member.id)?);
        }
        batches.withheld = withheld;
        Ok(batches)
    }

    /// The batch that a result was staged in, if it was.
    pub fn find(&self, id: &ResultId) -> Result<Option<(BatchRecord, Member)>> {
        let batch = self.store.batches(Selection::Holding(id), 1)?.pop();
        Ok(batch.and_then(|batch| {
            batch
                .results
                .iter()
                .find(|member| member.id == *id)
                .cloned()
                .map(|member| (batch, member))
        }))
    }

    /// Whether a result holds withheld text: it is withheld, a view or page of it is, or it is a view or page of one
    /// that is. A view or page is known by its receipt, so a result that only quotes one counts too.
    pub fn withholds(&self, record: &Record) -> Result<bool> {
        // A result's images and other blocks are an original of their own, under the same call id.
        let same_call = |member: &Member| {
            member.tool == record.origin.tool && member.call_id == record.origin.label
        };
        let attached =
            self.withheld_members.iter().any(same_call) && self.find(&record.id)?.is_none();
        if record.declined || attached || self.withheld.contains(&record.id) {
            return Ok(true);
        }
        if self.withheld.is_empty() {
            return Ok(false);
        }
        if self.is_copied(record)? {
            return Ok(true);
        }
        let mut ids = Vec::from_iter(self.quoted_by(&record.id)?);
        ids.push(record.id.clone());
        // The ledger still knows what a withheld result was about after that result's original is gone.
        Ok(ids.iter().any(|id| self.withheld.contains(id))
            || self
                .store
                .own_results(&ids)?
                .iter()
                .any(|result| result.withheld))
    }

    /// Whether a withheld result holds all of this one's text. Output that fits is passed on with no receipt.
    fn is_copied(&self, record: &Record) -> Result<bool> {
        let Some(text) = self
            .start_of(&record.id)?
            .filter(|text| text.len() as u64 == record.totals.bytes())
        else {
            return Ok(false);
        };
        let text = text.trim_ascii();
        for member in self
            .withheld_members
            .iter()
            .filter(|_| text.len() >= LEAST_COPY_BYTES)
        {
            if self
                .start_of(&member.id)?
                .is_some_and(|withheld| memmem::find(&withheld, text).is_some())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The ids in the receipts that an original holds.
    fn quoted_by(&self, id: &ResultId) -> Result<BTreeSet<ResultId>> {
        Ok(self.read(id, receipts)?.unwrap_or_default())
    }

    fn start_of(&self, id: &ResultId) -> Result<Option<Vec<u8>>> {
        self.read(id, |source| {
            bytes_of(
                source,
                0..source
                    .gap()
                    .map_or(source.len(), |gap| gap.start)
                    .min(BLOCK_BYTES),
            )
        })
    }

    /// Nothing, if the original is gone.
    fn read<T>(
        &self,
        id: &ResultId,
        read: impl Fn(&dyn Source) -> io::Result<T>,
    ) -> Result<Option<T>> {
        use toolspool_store::Error::{Expired, File, Purged, Unknown};
        match self.store.original(id) {
            Ok(original) => Ok(Some(read(&original.reader(None))?)),
            Err(Expired(_) | Purged(_) | Unknown(_)) => Ok(None),
            Err(File { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

fn receipts(source: &dyn Source) -> io::Result<BTreeSet<ResultId>> {
    let overlap = (RECEIPT.len() + ResultId::LEN) as u64;
    let mut ids = BTreeSet::new();
    for part in toolspool_view::stored_parts(source, 0..source.len()) {
        for start in part.clone().step_by(BLOCK_BYTES as usize) {
            let block = bytes_of(source, start..part.end.min(start + BLOCK_BYTES + overlap))?;
            ids.extend(memmem::find_iter(&block, RECEIPT).filter_map(|at| {
                str::from_utf8(block[at + RECEIPT.len()..].get(..ResultId::LEN)?)
                    .ok()?
                    .parse::<ResultId>()
                    .ok()
            }));
        }
    }
    Ok(ids)
}
