//! Putting a new batch on record.

use toolspool_records::batches::{BatchId, NewBatch, NewResult, State, Step};
use toolspool_records::{Durability, Origin, Record, ResultId, Role, now_ms};

use super::advance::record_step;
use crate::answers::count_usage;
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::results::rows::{Pinned, insert_record};
use crate::storage::Syncing;
use crate::store::Store;

#[doc(hidden)]
impl Store {
    /// Writes the originals of a batch. They become durable while the caller makes its views, and
    /// the ledger learns of them through [`Self::stage`].
    pub fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        self.storage.write_all(originals)
    }

    /// Makes a batch and its originals durable. If another request has staged any of its results
    /// in the meantime, this stores nothing and returns false.
    pub fn stage(&self, batch: &NewBatch, originals: Syncing) -> Result<bool> {
        originals.wait()?;
        let inserted = self
            .ledger
            .transaction(Durability::Synced, |session| insert_batch(session, batch));
        match inserted {
            Ok(()) => Ok(true),
            Err(Error::Conflict) => {
                let ids: Vec<ResultId> = originals_of(batch)
                    .map(|record| record.id.clone())
                    .collect();
                self.storage.remove_all(&ids)?;
                Ok(false)
            }
            // The commit may have succeeded despite the error, so the originals must stay. If it
            // did fail, retention removes them as orphans.
            Err(error) => Err(error),
        }
    }
}

/// The records of a batch's originals, both of text and of attachments.
fn originals_of(batch: &NewBatch) -> impl Iterator<Item = &Record> {
    let results = batch.results.iter();
    results.flat_map(|result| std::iter::once(&result.original).chain(&result.attachments))
}

/// Inserts every row of a batch. A result's identity is a unique key, so of two requests that race
/// to stage the same result, one fails with a conflict.
fn insert_batch(session: &mut dyn Session, batch: &NewBatch) -> Result<()> {
    session.defer(
        "INSERT INTO batches (id, state, api, previous, created_ms, used_ms)
         VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
        params![
            &batch.id,
            State::Pending,
            batch.api.as_str(),
            batch.previous.as_ref(),
            now_ms()
        ],
    )?;
    // Any result may be withheld until its batch is accepted, so all of them start out pinned.
    for record in originals_of(batch) {
        insert_record(session, record, Pinned::Yes)?;
    }
    for (ordinal, result) in batch.results.iter().enumerate() {
        insert_member(session, &batch.id, ordinal as u64, result)?;
        insert_replacement(session, result)?;
    }
    record_step(session, &batch.id, Step::Staged, None)?;
    count_batch_usage(session, batch)
}

fn insert_member(
    session: &mut dyn Session,
    batch: &BatchId,
    ordinal: u64,
    result: &NewResult,
) -> Result<()> {
    let original = &result.original;
    session.defer(
        "INSERT INTO batch_results (identity, batch, ordinal, call_id, tool, failed, bytes,
             view_bytes, original, attachments, subject, declines)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
        params![
            &result.identity,
            batch,
            ordinal,
            original.origin.label.as_str(),
            original.origin.tool.as_str(),
            result.failed,
            original.totals.bytes(),
            view_bytes(result),
            &original.id,
            result.attachments.as_ref().map(|record| &record.id),
            result.subject.as_ref(),
            result.declines
        ],
    )
}

fn insert_replacement(session: &mut dyn Session, result: &NewResult) -> Result<()> {
    let view = result.view.as_ref();
    session.defer(
        "INSERT INTO replacements (original, stub, kept, view_text, shown)
         VALUES (?1, ?2, ?3, ?4, ?5)",
        params![
            &result.original.id,
            result.stub.as_str(),
            result.kept_fields.as_deref(),
            view.map(|view| view.text.as_str()),
            view.map(|view| &view.shown)
        ],
    )
}

fn count_batch_usage(session: &mut dyn Session, batch: &NewBatch) -> Result<()> {
    // toolspool's own answers were counted when they were given.
    let mut results: Vec<&NewResult> = batch
        .results
        .iter()
        .filter(|result| result.subject.is_none())
        .collect();
    // Writers that lock the same rows in the same order cannot deadlock.
    results.sort_by_key(|&result| &result.original.origin.tool);

    for result in results {
        let tool = &result.original.origin.tool;
        let produced = result.original.totals.bytes();
        let shown = view_bytes(result).unwrap_or(produced);
        count_usage(session, tool, Role::View { produced }, shown)?;
    }
    Ok(())
}

/// The size of a result's view, or `None` if the result is sent whole.
fn view_bytes(result: &NewResult) -> Option<u64> {
    result.view.as_ref().map(|view| view.text.len() as u64)
}
