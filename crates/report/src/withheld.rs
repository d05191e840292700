//! Recognising the results that hold withheld text, which a report leaves out.

use std::collections::{BTreeSet, HashSet};
use std::io;

use memchr::memmem;
use toolspool_records::batches::{Member, Selection, State};
use toolspool_records::{Record, ResultId};
use toolspool_store::Error::{Expired, File, Purged, Unknown};
use toolspool_store::{Original, Store};
use toolspool_view::{Source, bytes_of, stored_parts};

use crate::Result;
use crate::staged::Staged;

/// A receipt starts with these bytes, and the result's id follows them.
const RECEIPT_START: &[u8] = b"id=";

/// Shorter output, such as `ok`, turns up in any text by chance, so it never counts as a copy.
const MIN_COPY_BYTES: usize = 16;

/// The size of one read of an original. Any output that is passed on whole under a usual budget
/// fits in one such read.
const BLOCK_BYTES: u64 = 256 << 10;

/// The results that the guard withholds at present.
pub(crate) struct Withheld<'a> {
    store: &'a Store,
    /// The results of all withheld batches.
    members: Vec<Member>,
    /// The ids of those results, and of the originals that they are views or pages of.
    ids: HashSet<ResultId>,
}

impl<'a> Withheld<'a> {
    pub fn of(store: &'a Store) -> Result<Self> {
        let batches = store.batches(Selection::In(State::Withheld), u32::MAX)?;
        let members: Vec<Member> = batches
            .into_iter()
            .flat_map(|batch| batch.results)
            .collect();

        let mut ids = HashSet::new();
        for id in members.iter().filter_map(|member| member.id.as_ref()) {
            ids.insert(id.clone());
            ids.extend(ids_quoted_by(store, id)?);
        }
        Ok(Self {
            store,
            members,
            ids,
        })
    }

    /// Whether a result holds withheld text.
    ///
    /// That is so if the result is withheld, if a view or a page of it is withheld, or if the
    /// result is itself a view or a page of a withheld one.
    pub fn covers(&self, record: &Record) -> Result<bool> {
        if record.declined || self.ids.contains(&record.id) || self.is_attachment(record)? {
            return Ok(true);
        }
        if self.ids.is_empty() {
            return Ok(false);
        }
        Ok(self.has_copy_of(record)? || self.shares_an_original_with(record)?)
    }

    /// Whether a record holds the images and other blocks of a withheld result. They are stored as
    /// an original of their own, which has the result's call id.
    fn is_attachment(&self, record: &Record) -> Result<bool> {
        let is_same_call = |member: &Member| {
            member.tool == record.origin.tool && member.call_id == record.origin.label
        };
        if !self.members.iter().any(is_same_call) {
            return Ok(false);
        }
        let staged = Staged::find(self.store, record)?;
        Ok(!matches!(staged, Some(Staged::Text(_))))
    }

    /// Whether a withheld result holds all the text of `record`. Output that fits the budget is
    /// passed on without a receipt, so only its text can link it to the withheld result.
    fn has_copy_of(&self, record: &Record) -> Result<bool> {
        let Some(start) = first_block(self.store, &record.id)? else {
            return Ok(false);
        };
        let is_whole = start.len() as u64 == record.totals.bytes();
        let text = start.trim_ascii();
        if !is_whole || text.len() < MIN_COPY_BYTES {
            return Ok(false);
        }

        for id in self.members.iter().filter_map(|member| member.id.as_ref()) {
            if let Some(withheld_text) = first_block(self.store, id)?
                && memmem::find(&withheld_text, text).is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `record`, or an original whose receipt it quotes, is withheld or has a withheld view
    /// or page.
    fn shares_an_original_with(&self, record: &Record) -> Result<bool> {
        let quoted = ids_quoted_by(self.store, &record.id)?;
        let mut ids: Vec<ResultId> = quoted.into_iter().collect();
        ids.push(record.id.clone());
        if ids.iter().any(|id| self.ids.contains(id)) {
            return Ok(true);
        }

        // Even after a withheld view is purged, the ledger knows which original it showed.
        let results = self.store.own_results(&ids)?;
        Ok(results.iter().any(|result| result.withheld))
    }
}

/// Opens an original, or returns `None` if the store no longer has it.
fn open(store: &Store, id: &ResultId) -> Result<Option<Original>> {
    match store.original(id) {
        Ok(original) => Ok(Some(original)),
        Err(Expired(_) | Purged(_) | Unknown(_)) => Ok(None),
        Err(File { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Reads the start of an original, or returns `None` if the store no longer has it.
fn first_block(store: &Store, id: &ResultId) -> Result<Option<Vec<u8>>> {
    let Some(original) = open(store, id)? else {
        return Ok(None);
    };
    let source = original.reader(None);
    let unbroken_end = match source.gap() {
        Some(gap) => gap.start,
        None => source.len(),
    };
    let bytes = bytes_of(&source, 0..unbroken_end.min(BLOCK_BYTES))?;
    Ok(Some(bytes))
}

/// Returns the ids of all the receipts in an original. A view or a page is recognised by its
/// receipt.
fn ids_quoted_by(store: &Store, id: &ResultId) -> Result<BTreeSet<ResultId>> {
    let mut ids = BTreeSet::new();
    let Some(original) = open(store, id)? else {
        return Ok(ids);
    };
    let source = original.reader(None);

    // Blocks overlap, so that a receipt that starts at the very end of a block still has its whole
    // id in that block.
    let overlap = (RECEIPT_START.len() + ResultId::LEN) as u64;
    for part in stored_parts(&source, 0..source.len()) {
        for start in part.clone().step_by(BLOCK_BYTES as usize) {
            let end = part.end.min(start + BLOCK_BYTES + overlap);
            let block = bytes_of(&source, start..end)?;
            for position in memmem::find_iter(&block, RECEIPT_START) {
                if let Some(id) = leading_id(&block[position + RECEIPT_START.len()..]) {
                    ids.insert(id);
                }
            }
        }
    }
    Ok(ids)
}

/// Parses the id that `text` starts with, if it starts with one.
fn leading_id(text: &[u8]) -> Option<ResultId> {
    let bytes = text.get(..ResultId::LEN)?;
    let word = str::from_utf8(bytes).ok()?;
    word.parse().ok()
}
