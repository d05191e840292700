//! Moving batches from one state to the next.

use super::{BatchId, Cause, State, Step, query_list};
use crate::ledger::{Session, params};
use crate::{Durability, Result, Store, now_ms};

/// What happens to each batch that is in one of the states `from`.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub from: &'a [State],
    pub to: State,
    pub steps: &'a [Step],
    /// Recorded with the first step.
    pub cause: Option<&'a Cause>,
    pub durability: Durability,
}

impl Store {
    /// Makes the change in one write, and returns the batches that it applied to. Of several callers that race to move
    /// a batch out of a state, one gets it.
    pub fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        self.ledger.transaction(change.durability, |session| {
            let mut moved = Vec::new();
            for batch in batches {
                let sql = "UPDATE batches SET state = ?2, used_ms = ?3 WHERE id = ?1 AND state IN ({list}) RETURNING 1";
                let leading = params![batch, change.to, now_ms()];
                if !query_list(session, sql, leading, change.from.iter().copied(), Ok)?.is_empty() {
                    follow(session, batch, change)?;
                    moved.push(batch.clone());
                }
            }
            Ok(moved)
        })
    }
}

/// Brings everything else in line with a batch's new state.
fn follow(session: &mut dyn Session, batch: &BatchId, change: Change) -> Result<()> {
    for (index, &step) in change.steps.iter().enumerate() {
        record_step(session, batch, step, change.cause.filter(|_| index == 0))?;
        match step {
            Step::Accepted => unpin_whole_results(session, batch)?,
            Step::Withheld | Step::Abandoned | Step::Unstuck => {
                pin(session, batch)?;
                let sql = format!("UPDATE results SET declined = 1 WHERE id IN ({})", places("AND declines = 1"));
                session.execute(&sql, params![batch])?;
            }
            Step::Restored => {
                session.execute(
                    &format!("UPDATE results SET declined = 0 WHERE id IN ({})", places("")),
                    params![batch],
                )?;
            }
            Step::KeptDropped => {
                let sql = "UPDATE replacements SET kept = NULL
                    WHERE original IN (SELECT original FROM batch_results WHERE batch = ?1)";
                session.execute(sql, params![batch])?;
            }
            Step::Staged | Step::Retried | Step::Recovered | Step::RefusedAgain | Step::PassedOn => {}
        }
    }
    Ok(())
}

/// Selects the originals and the subjects of those results of the batch `?1` that meet a further condition.
fn places(condition: &str) -> String {
    union_of(&["original", "attachments", "subject"], &format!("batch = ?1 {condition}"))
}

/// Selects the originals of the results that meet a condition.
pub(super) fn originals(condition: &str) -> String {
    union_of(&["original", "attachments"], condition)
}

fn union_of(columns: &[&str], condition: &str) -> String {
    let selects = columns.iter().map(|column| format!("SELECT {column} FROM batch_results WHERE {condition}"));
    selects.collect::<Vec<_>>().join(" UNION ALL ")
}

/// Any result may be withheld until its batch is accepted, and its stub must then name a place that exists.
pub(super) fn pin(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let sql = format!("UPDATE results SET pinned = 1, used_ms = ?2 WHERE id IN ({})", originals("batch = ?1"));
    session.execute(&sql, params![batch, now_ms()]).map(drop)
}

/// No note points at a result that was sent whole, so it is kept like any other.
fn unpin_whole_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let whole = originals("batch = ?1 AND view_bytes IS NULL");
    let sql = format!("UPDATE results SET pinned = 0 WHERE id IN ({whole}) RETURNING disk_bytes");
    let bytes: u64 = session.column::<u64>(&sql, params![batch])?.into_iter().sum();
    session.execute("UPDATE upkeep SET capped_bytes = capped_bytes + ?1", params![bytes]).map(drop)
}

pub(super) fn record_step(session: &mut dyn Session, batch: &BatchId, step: Step, cause: Option<&Cause>) -> Result<()> {
    session.execute(
        "INSERT INTO batch_steps (batch, at_ms, step, category, input_tokens, output_tokens)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        params![
            batch,
            now_ms(),
            step,
            cause.map(|cause| &*cause.category),
            cause.map(|cause| cause.input_tokens),
            cause.map(|cause| cause.output_tokens)
        ],
    )?;
    Ok(())
}
