//! Copying the guard's batches to a shared store.

use toolspool_records::Durability;
use toolspool_records::batches::BatchId;

use super::rows::{Values, insert_rows, query_values};
use crate::batches::ids::select_originals_and_subjects;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::ledger::session::Session;
use crate::ledger::value::params;

const BATCH_COLUMNS: &str = "id, state, api, previous, created_ms, used_ms";
const MEMBER_COLUMNS: &str = "identity, batch, ordinal, call_id, tool, failed, bytes, view_bytes, \
    original, attachments, subject, declines, place, attachments_hash, notes";
const REPLACEMENT_COLUMNS: &str = "original, stub, kept, view_text, shown";
const STEP_COLUMNS: &str = "batch, at_ms, step, category, input_tokens, output_tokens";

/// What became of one batch.
pub(super) enum Outcome {
    /// The target lacked the batch or its latest steps, and now has them.
    Copied,
    /// The target had every step of the batch already.
    UpToDate,
    /// Each store has steps that the other lacks, or the target has one of the batch's results in
    /// another batch. The target was left as it is.
    Diverged,
}

/// Every row that belongs to one batch.
struct BatchRows {
    batch: Vec<Values>,
    members: Vec<Values>,
    replacements: Vec<Values>,
    /// The columns of `results` that the batch's steps change.
    result_flags: Vec<Values>,
    steps: Vec<Values>,
}

/// Copies a batch whole or not at all. If the target has the batch, it is replaced only if its
/// steps in the target are the first of its steps in the source.
pub(super) fn copy_batch(source: &Ledger, target: &Ledger, id: &BatchId) -> Result<Outcome> {
    // The transaction makes the queries see the same moment.
    let rows = source.transaction(Durability::Written, |session| BatchRows::read(session, id))?;

    let outcome = target.transaction(Durability::Written, |session| {
        session.defer(
            "SELECT 1 FROM batches WHERE id = ?1 FOR UPDATE",
            params![id],
        )?;
        let target_steps = read_steps(session, id)?;
        if target_steps.starts_with(&rows.steps) {
            return Ok(Outcome::UpToDate);
        }
        if !rows.steps.starts_with(&target_steps) {
            return Ok(Outcome::Diverged);
        }
        session.defer("DELETE FROM batches WHERE id = ?1", params![id])?;
        rows.insert(session)?;
        Ok(Outcome::Copied)
    });
    match outcome {
        Err(Error::Conflict) => Ok(Outcome::Diverged),
        outcome => outcome,
    }
}

impl BatchRows {
    fn read(session: &mut dyn Session, id: &BatchId) -> Result<Self> {
        let batch = format!("SELECT {BATCH_COLUMNS} FROM batches WHERE id = ?1");
        let members =
            format!("SELECT {MEMBER_COLUMNS} FROM batch_results WHERE batch = ?1 ORDER BY ordinal");
        let replacements = format!(
            "SELECT {REPLACEMENT_COLUMNS} FROM replacements
             WHERE original IN (SELECT original FROM batch_results WHERE batch = ?1)"
        );
        let result_ids = select_originals_and_subjects("batch = ?1");
        let result_flags =
            format!("SELECT id, pinned, declined, used_ms FROM results WHERE id IN ({result_ids})");
        Ok(Self {
            batch: query_values(session, &batch, params![id])?,
            members: query_values(session, &members, params![id])?,
            replacements: query_values(session, &replacements, params![id])?,
            result_flags: query_values(session, &result_flags, params![id])?,
            steps: read_steps(session, id)?,
        })
    }

    fn insert(&self, session: &mut dyn Session) -> Result<()> {
        insert_rows(session, "batches", BATCH_COLUMNS, &self.batch)?;
        insert_rows(session, "batch_results", MEMBER_COLUMNS, &self.members)?;
        insert_rows(session, "batch_steps", STEP_COLUMNS, &self.steps)?;

        // A replacement is skipped if the target lacks its original. If the target has the
        // replacement already, its kept fields and its view may have changed.
        let insert_replacement = format!(
            "INSERT INTO replacements ({REPLACEMENT_COLUMNS})
             SELECT id, ?2, ?3, ?4, ?5 FROM results WHERE id = ?1
             ON CONFLICT (original) DO UPDATE SET kept = ?3, view_text = ?4, shown = ?5"
        );
        for row in &self.replacements {
            session.defer(&insert_replacement, row)?;
        }

        let set_flags = "UPDATE results SET pinned = ?2, declined = ?3, used_ms = ?4 WHERE id = ?1";
        for row in &self.result_flags {
            session.defer(set_flags, row)?;
        }
        Ok(())
    }
}

fn read_steps(session: &mut dyn Session, id: &BatchId) -> Result<Vec<Values>> {
    let sql = format!("SELECT {STEP_COLUMNS} FROM batch_steps WHERE batch = ?1 ORDER BY sequence");
    query_values(session, &sql, params![id])
}
