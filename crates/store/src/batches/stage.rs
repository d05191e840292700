//! Putting a new batch on record, and giving its results new stand-ins.

use toolspool_records::batches::{BatchId, NewBatch, NewResult, Revision, StandIn, State, Step};
use toolspool_records::{Durability, Origin, Record, ResultId, Role, now_ms};

use super::advance::{decline_results, move_batches, record_step, take_steps};
use super::ids::NOT_STORED;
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
    /// the ledger learns of them through [`Self::stage`] or [`Self::revise`].
    pub fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        if originals.is_empty() {
            return Ok((Vec::new(), Syncing::default()));
        }
        self.storage.write_all(originals)
    }

    /// Records a batch and its originals. If another request has staged any of its results in the
    /// meantime, this stores nothing and returns false.
    pub fn stage(&self, batch: &NewBatch, syncing: Syncing) -> Result<bool> {
        self.check_room_for_records()?;

        // A batch without stand-ins is sent as it came, so it is sent the same if a power cut
        // undoes its record.
        let durability = if batch.originals.is_empty() {
            Durability::Written
        } else {
            Durability::Synced
        };
        let durability = self.durability_for_ids(durability);
        self.commit_with_originals(&batch.originals, syncing, durability, |session| {
            insert_batch(session, batch)
        })
    }

    /// Moves a batch and replaces some of its stand-ins, in one transaction. If another request has
    /// moved the batch or stored one of those results, this stores nothing and returns false.
    pub fn revise(&self, revision: &Revision, syncing: Syncing) -> Result<bool> {
        let durability = revision.change.durability;
        self.commit_with_originals(revision.originals, syncing, durability, |session| {
            apply_revision(session, revision)
        })
    }

    /// Waits for `originals`, and runs `write` in a transaction. A conflict removes the originals,
    /// and gives false.
    fn commit_with_originals(
        &self,
        originals: &[Record],
        syncing: Syncing,
        durability: Durability,
        write: impl FnOnce(&mut dyn Session) -> Result<()>,
    ) -> Result<bool> {
        syncing.wait()?;
        match self.ledger.transaction(durability, write) {
            Ok(()) => {
                // An adapter may be the store's only writer. The new originals are pinned, so they
                // need no sparing.
                self.tidy_now_and_then(None);
                Ok(true)
            }
            Err(Error::Conflict) => {
                let ids: Vec<ResultId> = originals.iter().map(|record| record.id.clone()).collect();
                self.storage.remove_all(&ids)?;
                Ok(false)
            }
            // The commit may have succeeded despite the error, so the originals must stay. If it
            // did fail, retention removes them as orphans.
            Err(error) => Err(error),
        }
    }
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
    insert_originals(session, &batch.originals)?;
    for (ordinal, result) in batch.results.iter().enumerate() {
        insert_member(session, &batch.id, ordinal as u64, result)?;
        if let Some(stand_in) = &result.stand_in {
            write_replacement(session, stand_in)?;
        }
    }
    record_step(session, &batch.id, Step::Staged, None)?;
    count_batch_usage(session, batch)
}

fn apply_revision(session: &mut dyn Session, revision: &Revision) -> Result<()> {
    let batches = std::slice::from_ref(revision.batch);
    if move_batches(session, batches, revision.change)?.is_empty() {
        return Err(Error::Conflict);
    }
    insert_originals(session, revision.originals)?;
    for (identity, stand_in) in revision.stand_ins {
        // `decline_withheld` may have marked the result, and that mark stays.
        let updated = session.execute(
            "UPDATE batch_results SET original = ?2, attachments = ?3, view_bytes = ?4, notes = ?5,
                 declines = CASE WHEN declines = 1 THEN declines ELSE ?6 END
             WHERE identity = ?1 AND original IN (?2, ?7)",
            params![
                identity,
                &stand_in.original,
                stand_in.attachments.as_ref(),
                view_bytes(stand_in),
                notes_json(stand_in),
                stand_in.declines,
                NOT_STORED
            ],
        )?;
        if updated == 0 {
            return Err(Error::Conflict);
        }
        write_replacement(session, stand_in)?;
    }
    if revision.change.to == State::Withheld {
        decline_results(session, revision.batch)?;
    }
    take_steps(session, revision.batch, revision.change)
}

/// A stand-in names its original, so every new original starts out pinned.
fn insert_originals(session: &mut dyn Session, originals: &[Record]) -> Result<()> {
    for record in originals {
        insert_record(session, record, Pinned::Yes)?;
    }
    Ok(())
}

fn insert_member(
    session: &mut dyn Session,
    batch: &BatchId,
    ordinal: u64,
    result: &NewResult,
) -> Result<()> {
    let stand_in = result.stand_in.as_ref();
    session.defer(
        "INSERT INTO batch_results (identity, batch, ordinal, place, call_id, tool, failed, bytes,
             attachments_hash, subject, original, attachments, view_bytes, notes, declines)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
        params![
            &result.identity,
            batch,
            ordinal,
            result.place.as_str(),
            result.call_id.as_str(),
            result.tool.as_str(),
            result.failed,
            result.bytes,
            result.attachments_hash.as_ref(),
            result.subject.as_ref(),
            stand_in.map_or(NOT_STORED, |stand_in| stand_in.original.as_str()),
            stand_in.and_then(|stand_in| stand_in.attachments.as_ref()),
            stand_in.and_then(view_bytes),
            stand_in.and_then(notes_json),
            stand_in.is_some_and(|stand_in| stand_in.declines)
        ],
    )
}

fn write_replacement(session: &mut dyn Session, stand_in: &StandIn) -> Result<()> {
    let view = stand_in.view.as_ref();
    session.defer(
        "INSERT INTO replacements (original, stub, kept, view_text, shown)
         VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (original) DO UPDATE SET stub = ?2, kept = ?3, view_text = ?4, shown = ?5",
        params![
            &stand_in.original,
            stand_in.stub.as_str(),
            stand_in.kept_fields.as_deref(),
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
    results.sort_by_key(|&result| &result.tool);

    for result in results {
        let produced = result.bytes;
        let shown = result.stand_in.as_ref().and_then(view_bytes);
        let role = Role::View { produced };
        count_usage(session, &result.tool, role, shown.unwrap_or(produced))?;
    }
    Ok(())
}

/// The size of a result's view, or `None` if its text is sent whole.
fn view_bytes(stand_in: &StandIn) -> Option<u64> {
    stand_in.view.as_ref().map(|view| view.text.len() as u64)
}

fn notes_json(stand_in: &StandIn) -> Option<String> {
    if stand_in.notes.is_empty() {
        return None;
    }
    Some(serde_json::to_string(&stand_in.notes).expect("notes are plain data"))
}
