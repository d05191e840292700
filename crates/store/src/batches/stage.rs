//! Putting a new batch on record.

use std::thread::{self, JoinHandle};

use super::advance::{pin, record_step};
use super::{BatchId, Identity, State, Step, query_list};
use crate::answers::count_usage;
use crate::error::OnFile;
use crate::layout::{self, marks_of};
use crate::ledger::{Session, params};
use crate::{Durability, Origin, Record, Result, ResultId, Role, Store, now_ms, results};

/// Syncs that run together share one commit of the file system's journal.
const SYNCS_AT_ONCE: usize = 8;

/// Originals on their way to the disk.
pub struct Syncing(Vec<JoinHandle<Result<()>>>);

pub struct NewBatch {
    pub id: BatchId,
    /// Who it is sent to.
    pub api: String,
    pub previous: Option<BatchId>,
    pub results: Vec<NewResult>,
}

/// A result with both of its forms, so that a verdict only has to choose between them.
pub struct NewResult {
    pub identity: Identity,
    pub failed: bool,
    /// From [`Store::write_originals`]. Its origin has the tool, and the call id as its label.
    pub original: Record,
    pub attachments: Option<Record>,
    /// The result that this one is toolspool's own answer about.
    pub subject: Option<ResultId>,
    /// While it is withheld, `read_result` serves neither its originals nor its subject.
    pub declines: bool,
    /// Absent for a result that is sent whole.
    pub view: Option<String>,
    /// The notice and the place.
    pub stub: String,
    /// The rest of the stub.
    pub kept: Option<String>,
}

impl NewBatch {
    fn originals(&self) -> impl Iterator<Item = &Record> {
        self.results.iter().flat_map(|result| std::iter::once(&result.original).chain(&result.attachments))
    }
}

impl Store {
    /// Writes the originals of a batch, which the ledger learns of through [`Self::stage`]. They become durable while
    /// the caller makes its views.
    pub fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        let write = |(origin, bytes): &(Origin, &[u8])| self.write_original(origin.clone(), bytes, Durability::Written);
        let records = originals.iter().map(write).collect::<Result<Vec<_>>>()?;
        let mut paths = vec![self.layout.originals()];
        for record in &records {
            let path = self.layout.original(&record.id);
            paths.extend((record.totals.disk_bytes > record.totals.bytes()).then(|| marks_of(&path)));
            paths.push(path);
        }
        let syncs = paths.chunks(paths.len().div_ceil(SYNCS_AT_ONCE)).map(<[_]>::to_vec).map(|paths| {
            let sync = move || paths.iter().try_for_each(|path| layout::sync(path));
            thread::Builder::new().spawn(sync).on("sync", self.layout.root())
        });
        Ok((records, Syncing(syncs.collect::<Result<_>>()?)))
    }

    /// Makes a batch and its originals durable. Says false, and keeps none of it, if another request has staged any of
    /// its results meanwhile.
    pub fn stage(&self, batch: &NewBatch, Syncing(syncs): Syncing) -> Result<bool> {
        syncs.into_iter().try_for_each(|sync| sync.join().expect("a sync does not panic"))?;
        // After an error the write may yet have landed, so the files stay. Retention removes those without a record.
        let staged = self.ledger.transaction(Durability::Synced, |session| insert(session, batch))?;
        if !staged {
            batch.originals().try_for_each(|record| self.layout.remove(&record.id))?;
        }
        Ok(staged)
    }
}

fn insert(session: &mut dyn Session, batch: &NewBatch) -> Result<bool> {
    let identities = batch.results.iter().map(|result| &result.identity);
    if !query_list(session, "SELECT 1 FROM batch_results WHERE identity IN ({list})", &[], identities, Ok)?.is_empty() {
        return Ok(false);
    }
    session.execute(
        "INSERT INTO batches (id, state, api, previous, created_ms, used_ms) VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
        params![&batch.id, State::Pending, &*batch.api, batch.previous.as_ref(), now_ms()],
    )?;
    batch.originals().try_for_each(|record| results::insert(session, record))?;
    for (ordinal, result) in (0u64..).zip(&batch.results) {
        let Record { id, origin, totals, .. } = &result.original;
        let view_bytes = result.view.as_ref().map(|view| view.len() as u64);
        session.execute(
            "INSERT INTO batch_results (identity, batch, ordinal, call_id, tool, failed, bytes, view_bytes, original,
                 attachments, subject, declines)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
            params![
                &result.identity,
                &batch.id,
                ordinal,
                &*origin.label,
                &*origin.tool,
                result.failed,
                totals.bytes(),
                view_bytes,
                id,
                result.attachments.as_ref().map(|record| &record.id),
                result.subject.as_ref(),
                result.declines
            ],
        )?;
        session.execute(
            "INSERT INTO replacements (original, stub, kept, view_text) VALUES (?1, ?2, ?3, ?4)",
            params![id, &*result.stub, result.kept.as_deref(), result.view.as_deref()],
        )?;
        // toolspool's own answers were counted when they were given.
        if result.subject.is_none() {
            let role = Role::View { produced: totals.bytes() };
            count_usage(session, &origin.tool, role, view_bytes.unwrap_or(totals.bytes()))?;
        }
    }
    pin(session, &batch.id)?;
    record_step(session, &batch.id, Step::Staged, None)?;
    Ok(true)
}
