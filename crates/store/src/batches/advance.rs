//! Moving batches from one state to the next.

use toolspool_records::batches::{BatchId, Cause, Change, Step};
use toolspool_records::{Durability, now_ms};

use super::ids::{select_originals, select_originals_and_subjects};
use crate::cap::RESULT_BYTES;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::store::Store;

#[doc(hidden)]
impl Store {
    /// Applies `change` in one transaction, and returns the batches that moved. If several callers
    /// race to move a batch out of a state, exactly one of them gets the batch back.
    pub fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        let durability = self.durability_for_ids(change.durability);
        self.ledger.transaction(durability, |session| {
            let moved = move_batches(session, batches, change)?;
            for batch in &moved {
                take_steps(session, batch, change)?;
            }
            Ok(moved)
        })
    }

    /// Makes `read_result` decline the originals of every batch that is withheld. A batch that has
    /// no verdict yet is marked, so that its originals are declined if it is withheld later.
    pub fn decline_withheld(&self) -> Result<()> {
        let mark_members = "UPDATE batch_results SET declines = 1 WHERE declines = 0
            AND batch IN
                (SELECT id FROM batches WHERE state NOT IN ('accepted', 'restored'))";
        let withheld = select_originals_and_subjects(
            "batch IN (SELECT id FROM batches WHERE state = 'withheld')",
        );
        let decline =
            format!("UPDATE results SET declined = 1 WHERE declined = 0 AND id IN ({withheld})");

        self.ledger.transaction(Durability::Synced, |session| {
            session.defer(mark_members, &[])?;
            session.defer(&decline, &[])
        })
    }
}

/// Sets the state of those of `batches` that `change` applies to, and returns them.
pub(super) fn move_batches(
    session: &mut dyn Session,
    batches: &[BatchId],
    change: Change,
) -> Result<Vec<BatchId>> {
    let from_states: Vec<String> = change
        .from
        .iter()
        .map(|state| format!("'{state}'"))
        .collect();
    let from_states = from_states.join(", ");
    let sql = format!(
        "UPDATE batches SET state = ?1, used_ms = ?2
         WHERE id IN ({{list}}) AND state IN ({from_states}) RETURNING id"
    );
    let params = params![change.to, now_ms()];
    let mut moved: Vec<BatchId> = session.rows_in(&sql, params, batches, |mut row| row.take())?;
    moved.sort();
    Ok(moved)
}

/// Records the steps of a batch that has moved, and applies each step to the batch's results.
pub(super) fn take_steps(session: &mut dyn Session, batch: &BatchId, change: Change) -> Result<()> {
    // Only the first step is recorded with the cause.
    let mut cause = change.cause;
    for &step in change.steps {
        record_step(session, batch, step, cause.take())?;
        match step {
            Step::Accepted => unpin_whole_results(session, batch)?,
            Step::Withheld | Step::Abandoned | Step::Unstuck => {
                pin_results(session, batch)?;
                decline_results(session, batch)?;
            }
            Step::Restored => stop_declining_results(session, batch)?,
            Step::KeptDropped => drop_kept_fields(session, batch)?,
            Step::Staged
            | Step::Retried
            | Step::Recovered
            | Step::RefusedAgain
            | Step::PassedOn
            | Step::Mended
            | Step::Reverted => {}
        }
    }
    Ok(())
}

/// A stub names its original, so the original must stay for as long as the stub is in use.
fn pin_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let ids = select_originals("batch = ?1");
    let sql = format!("UPDATE results SET pinned = 1, used_ms = ?2 WHERE id IN ({ids})");
    session.defer(&sql, params![batch, now_ms()])
}

/// No note points at a result that was sent whole, so from now on it counts toward the cap and
/// expires like any other result.
fn unpin_whole_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let ids = select_originals("batch = ?1 AND view_bytes IS NULL AND notes IS NULL");
    let unpin = format!("UPDATE results SET pinned = 0 WHERE id IN ({ids})");
    session.defer(&unpin, params![batch])?;

    let add_to_cap = format!(
        "UPDATE upkeep SET capped_bytes = capped_bytes
            + (SELECT coalesce(sum({RESULT_BYTES}), 0) FROM results WHERE id IN ({ids}))
         WHERE EXISTS (SELECT 1 FROM results WHERE id IN ({ids}))"
    );
    session.defer(&add_to_cap, params![batch])
}

pub(super) fn decline_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let ids = select_originals_and_subjects("batch = ?1 AND declines = 1");
    let sql = format!("UPDATE results SET declined = 1 WHERE id IN ({ids})");
    session.defer(&sql, params![batch])
}

fn stop_declining_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let ids = select_originals_and_subjects("batch = ?1");
    let sql = format!("UPDATE results SET declined = 0 WHERE id IN ({ids})");
    session.defer(&sql, params![batch])
}

fn drop_kept_fields(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let sql = "UPDATE replacements SET kept = NULL
        WHERE original IN (SELECT original FROM batch_results WHERE batch = ?1)";
    session.defer(sql, params![batch])
}

/// Appends a step to a batch's history.
pub(super) fn record_step(
    session: &mut dyn Session,
    batch: &BatchId,
    step: Step,
    cause: Option<&Cause>,
) -> Result<()> {
    session.defer(
        "INSERT INTO batch_steps (batch, at_ms, step, category, input_tokens, output_tokens)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        params![
            batch,
            now_ms(),
            step,
            cause.map(|cause| cause.category.as_str()),
            cause.map(|cause| cause.input_tokens),
            cause.map(|cause| cause.output_tokens)
        ],
    )
}
