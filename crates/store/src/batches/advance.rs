//! Moving batches from one state to the next.

use toolspool_records::batches::{BatchId, Cause, Change, Step};

use crate::ledger::{Session, params};
use crate::{Durability, Result, Store, now_ms};

const PLACES: &[&str] = &["original", "attachments", "subject"];

impl Store {
    /// Makes the change in one write, and returns the batches that it applied to. Of several callers that race to move
    /// a batch out of a state, one gets it.
    pub fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        self.ledger.transaction(change.durability, |session| {
            let from = Vec::from_iter(change.from.iter().map(|state| format!("'{state}'"))).join(", ");
            let sql = format!(
                "UPDATE batches SET state = ?1, used_ms = ?2 WHERE id IN ({{list}}) AND state IN ({from}) RETURNING id"
            );
            let mut moved = session.rows_in(&sql, params![change.to, now_ms()], batches, |mut row| row.take())?;
            moved.sort();
            moved.iter().try_for_each(|batch| follow(session, batch, change))?;
            Ok(moved)
        })
    }

    /// Makes `read_result` decline the originals of every batch that is withheld, or awaits a verdict and then is.
    pub fn decline_withheld(&self) -> Result<()> {
        let batches =
            |states| format!("batch IN (SELECT id FROM batches WHERE state IN ({states}))");
        let (unaccepted, withheld) = (
            batches("'pending', 'refused', 'withheld'"),
            batches("'withheld'"),
        );
        let places = union_of(PLACES, &withheld);
        self.ledger.transaction(Durability::Synced, |session| {
            session.defer(
                &format!(
                    "UPDATE batch_results SET declines = 1 WHERE declines = 0 AND {unaccepted}"
                ),
                &[],
            )?;
            session.defer(
                &format!("UPDATE results SET declined = 1 WHERE declined = 0 AND id IN ({places})"),
                &[],
            )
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
                let sql = format!(
                    "UPDATE results SET declined = 1 WHERE id IN ({})",
                    places("AND declines = 1")
                );
                session.defer(&sql, params![batch])?;
            }
            Step::Restored => {
                session.defer(
                    &format!(
                        "UPDATE results SET declined = 0 WHERE id IN ({})",
                        places("")
                    ),
                    params![batch],
                )?;
            }
            Step::KeptDropped => {
                let sql = "UPDATE replacements SET kept = NULL
                    WHERE original IN (SELECT original FROM batch_results WHERE batch = ?1)";
                session.defer(sql, params![batch])?;
            }
            Step::Staged
            | Step::Retried
            | Step::Recovered
            | Step::RefusedAgain
            | Step::PassedOn => {}
        }
    }
    Ok(())
}

/// Selects the originals and the subjects of those results of the batch `?1` that meet a further condition.
pub(crate) fn places(condition: &str) -> String {
    union_of(PLACES, &format!("batch = ?1 {condition}"))
}

/// Selects the originals of the results that meet a condition.
pub(super) fn originals(condition: &str) -> String {
    union_of(&["original", "attachments"], condition)
}

fn union_of(columns: &[&str], condition: &str) -> String {
    let selects = columns
        .iter()
        .map(|column| format!("SELECT {column} FROM batch_results WHERE {condition}"));
    selects.collect::<Vec<_>>().join(" UNION ALL ")
}

/// A stub must name a place that exists.
fn pin(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let sql = format!(
        "UPDATE results SET pinned = 1, used_ms = ?2 WHERE id IN ({})",
        originals("batch = ?1")
    );
    session.defer(&sql, params![batch, now_ms()])
}

/// No note points at a result that was sent whole, so it is kept like any other.
fn unpin_whole_results(session: &mut dyn Session, batch: &BatchId) -> Result<()> {
    let whole = originals("batch = ?1 AND view_bytes IS NULL");
    session.defer(
        &format!("UPDATE results SET pinned = 0 WHERE id IN ({whole})"),
        params![batch],
    )?;
    let bytes = format!("SELECT coalesce(sum(disk_bytes), 0) FROM results WHERE id IN ({whole})");
    session.defer(
        &format!("UPDATE upkeep SET capped_bytes = capped_bytes + ({bytes})"),
        params![batch],
    )
}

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
            cause.map(|cause| &*cause.category),
            cause.map(|cause| cause.input_tokens),
            cause.map(|cause| cause.output_tokens)
        ],
    )
}
