//! What the ledger already knows of the results in a request.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::advance::originals;
use super::{BatchId, Identity, State};
use crate::ledger::{Row, params};
use crate::{AnswerRecord, Durability, Result, ResultId, Store, now_ms};

/// A batch's last use is recorded this coarsely, so that most turns write nothing for their history.
const USE_PRECISION: Duration = Duration::from_secs(60 * 60);

/// The text that is not in use stays in the database: most of a long history's is never asked for.
const SELECT: &str =
    "SELECT identity, batch, state, used_ms, call_id, tool, failed, view_bytes, batch_results.original,
        CASE WHEN state = 'withheld' THEN stub || coalesce(kept, '') ELSE view_text END,
        CASE WHEN state IN ('pending', 'refused') THEN stub || coalesce(kept, '') END
    FROM batch_results JOIN batches ON batches.id = batch
    LEFT JOIN replacements ON replacements.original = batch_results.original";

/// A result that was staged before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Known {
    pub identity: Identity,
    pub batch: BatchId,
    pub state: State,
    used_ms: u64,
    pub call_id: String,
    pub tool: String,
    pub failed: bool,
    /// Absent for a result that is sent whole.
    pub view_bytes: Option<u64>,
    pub original: ResultId,
    /// Its stub if it is withheld, and else its view. Absent too when its original was removed.
    pub replacement: Option<String>,
    /// Until there is a verdict: the stub that it would get.
    pub placeholder: Option<String>,
}

/// A result that toolspool has answered about.
#[derive(Clone, Debug)]
pub struct OwnResult {
    pub id: ResultId,
    pub answers: Vec<AnswerRecord>,
    /// It is withheld, or an answer about it is.
    pub withheld: bool,
}

impl Store {
    /// Those of the results that are on record, in no order, in one query. This counts as a use of their batches.
    pub fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        let sql = format!("{SELECT} WHERE identity IN ({{list}})");
        let known = self
            .ledger
            .session(|session| session.rows_in(&sql, &[], identities, Known::from_row))?;
        let now = now_ms();
        let precision = USE_PRECISION
            .min(self.retention.keep_pinned_for / 100)
            .as_millis() as u64;
        let stale = known
            .iter()
            .filter(|known| known.used_ms + precision < now)
            .map(|known| &known.batch);
        let stale: BTreeSet<&BatchId> = stale.collect();
        if !stale.is_empty() {
            let pinned = originals("batch IN ({list})");
            let updates = [
                "UPDATE batches SET used_ms = ?1 WHERE id IN ({list})".to_owned(),
                format!("UPDATE results SET used_ms = ?1 WHERE pinned = 1 AND id IN ({pinned})"),
            ];
            self.ledger.transaction(Durability::Written, |session| {
                updates.iter().try_for_each(|sql| {
                    session
                        .rows_in(sql, params![now], stale.clone(), Ok)
                        .map(drop)
                })
            })?;
        }
        Ok(known)
    }

    /// The results of one batch, in order.
    pub fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        let sql = format!("{SELECT} WHERE batch = ?1 ORDER BY ordinal");
        self.ledger
            .session(|session| session.query(&sql, params![batch]))?
            .into_iter()
            .map(Known::from_row)
            .collect()
    }

    /// Those of the ids that toolspool has answered about.
    pub fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        let sql =
            "SELECT id, (SELECT count(*) FROM batch_results JOIN batches ON batches.id = batch
                WHERE (original = results.id OR subject = results.id) AND state = 'withheld')
            FROM results WHERE id IN ({list})";
        let read = |mut row: Row| Ok((row.take()?, row.take()?));
        let found = self
            .ledger
            .session(|session| session.rows_in(sql, &[], ids, read))?;
        let own = |(id, withheld): (ResultId, bool)| {
            (
                id.clone(),
                OwnResult {
                    id,
                    answers: Vec::new(),
                    withheld,
                },
            )
        };
        let mut own: BTreeMap<_, _> = found.into_iter().map(own).collect();
        let sql = format!(
            "SELECT result, {} FROM answers WHERE result IN ({{list}})",
            AnswerRecord::COLUMNS
        );
        let read = |mut row: Row| Ok((row.take::<ResultId>()?, AnswerRecord::from_row(row)?));
        for (id, answer) in self
            .ledger
            .session(|session| session.rows_in(&sql, &[], own.keys(), read))?
        {
            own.entry(id)
                .and_modify(|result| result.answers.push(answer));
        }
        Ok(own.into_values().collect())
    }
}

impl Known {
    fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            identity: row.take()?,
            batch: row.take()?,
            state: row.take()?,
            used_ms: row.take()?,
            call_id: row.take()?,
            tool: row.take()?,
            failed: row.take()?,
            view_bytes: row.take()?,
            original: row.take()?,
            replacement: row.take()?,
            placeholder: row.take()?,
        })
    }
}
