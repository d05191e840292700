//! What the ledger already knows of the results in a request.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::advance::originals;
use crate::answers::{ANSWER_COLUMNS, read_answer};
use crate::ledger::{Row, params};
use crate::{Durability, Result, ResultId, Shown, Store, now_ms};
use toolspool_records::batches::{BatchId, Identity, Known, OwnResult};

/// A batch's last use is recorded this coarsely, so that most turns write nothing for their history.
const USE_PRECISION: Duration = Duration::from_secs(60 * 60);

/// The text that is not in use stays in the database: most of a long history's is never asked for.
const SELECT: &str =
    "SELECT used_ms, identity, batch, state, call_id, tool, failed, view_bytes, batch_results.original,
        CASE WHEN state = 'withheld' THEN stub || coalesce(kept, '') ELSE view_text END,
        CASE WHEN state IN ('pending', 'refused') THEN stub || coalesce(kept, '') END
    FROM batch_results JOIN batches ON batches.id = batch
    LEFT JOIN replacements ON replacements.original = batch_results.original";

impl Store {
    /// The results among `identities` that are on record, in no order, in one query. This counts
    /// as a use of their batches, which retention then keeps for longer.
    pub fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        let sql = format!("{SELECT} WHERE identity IN ({{list}})");
        let recalled = self
            .ledger
            .session(|session| session.rows_in(&sql, &[], identities, Recalled::from_row))?;
        self.record_use(&recalled)?;
        Ok(recalled.into_iter().map(|result| result.known).collect())
    }

    fn record_use(&self, recalled: &[Recalled]) -> Result<()> {
        let now = now_ms();
        let precision = USE_PRECISION.min(self.retention.keep_pinned_for / 100);
        let stale: BTreeSet<&BatchId> = recalled
            .iter()
            .filter(|result| result.used_ms + (precision.as_millis() as u64) < now)
            .map(|result| &result.known.batch)
            .collect();
        if stale.is_empty() {
            return Ok(());
        }
        let pinned = originals("batch IN ({list})");
        let updates = [
            "UPDATE batches SET used_ms = ?1 WHERE id IN ({list})".to_owned(),
            format!("UPDATE results SET used_ms = ?1 WHERE pinned = 1 AND id IN ({pinned})"),
        ];
        self.ledger.transaction(Durability::Written, |session| {
            for sql in &updates {
                session.rows_in(sql, params![now], stale.iter().copied(), Ok)?;
            }
            Ok(())
        })
    }

    /// The bytes of an original that the gateway's view of it shows. This is `None` for a result
    /// that was sent whole, and for a view from format 1 of the store.
    pub fn shown_by_view(&self, original: &ResultId) -> Result<Option<Shown>> {
        let sql = "SELECT shown FROM replacements WHERE original = ?1";
        let mut found = self
            .ledger
            .session(|session| session.column(sql, params![original]))?;
        Ok(found.pop().flatten())
    }

    /// The results of one batch, in order.
    pub fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        let sql = format!("{SELECT} WHERE batch = ?1 ORDER BY ordinal");
        self.ledger
            .session(|session| session.query(&sql, params![batch]))?
            .into_iter()
            .map(|row| Ok(Recalled::from_row(row)?.known))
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
            ANSWER_COLUMNS
        );
        let read = |mut row: Row| Ok((row.take::<ResultId>()?, read_answer(row)?));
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

/// One row of [`SELECT`].
struct Recalled {
    /// When the result's batch was last used.
    used_ms: u64,
    known: Known,
}

impl Recalled {
    fn from_row(mut row: Row) -> Result<Self> {
        let used_ms = row.take()?;
        let known = Known {
            identity: row.take()?,
            batch: row.take()?,
            state: row.take()?,
            call_id: row.take()?,
            tool: row.take()?,
            failed: row.take()?,
            view_bytes: row.take()?,
            original: row.take()?,
            replacement: row.take()?,
            placeholder: row.take()?,
        };
        Ok(Self { used_ms, known })
    }
}
