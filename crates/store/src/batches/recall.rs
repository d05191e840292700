//! What the ledger already knows of the results in a request.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use toolspool_records::batches::{BatchId, BlockNote, Identity, Known, OwnResult};
use toolspool_records::{Durability, ResultId, Shown, now_ms};

use super::ids::{select_originals, take_original};
use crate::answers::{ANSWER_COLUMNS, read_answer};
use crate::clock::millis;
use crate::error::{Error, Result};
use crate::ledger::value::{Row, Value, params};
use crate::store::Store;

/// A batch's last use is recorded only this precisely, so that most turns write nothing for the
/// batches in their history.
const USE_PRECISION: Duration = Duration::from_secs(60 * 60);

/// Selects what [`read_recalled`] expects. A stub or a view is returned only if the state of its
/// batch can need it, so most of a long history's text stays in the database.
const SELECT_KNOWN: &str = "SELECT used_ms, identity, place, batch, state, call_id, tool, failed,
        bytes, attachments_hash, view_bytes, batch_results.original, attachments, notes,
        CASE WHEN state = 'withheld' THEN stub || coalesce(kept, '') ELSE view_text END,
        CASE WHEN state NOT IN ('accepted', 'withheld', 'restored')
            THEN stub || coalesce(kept, '') END
    FROM batch_results JOIN batches ON batches.id = batch
    LEFT JOIN replacements ON replacements.original = batch_results.original";

/// One row of [`SELECT_KNOWN`].
struct Recalled {
    /// When the result's batch was last used.
    used_ms: u64,
    known: Known,
}

#[doc(hidden)]
impl Store {
    /// The results among `identities` that are on record, in no order, in one query. This counts
    /// as a use of their batches, which retention then keeps for longer.
    pub fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        let sql = format!("{SELECT_KNOWN} WHERE identity IN ({{list}})");
        self.recall_with(&sql, identities)
    }

    /// Like [`Self::recall`], for the results that stand at one of `places`.
    pub fn recall_at(&self, places: &[&str]) -> Result<Vec<Known>> {
        // The expression is that of the index `results_by_place`.
        let sql =
            format!("{SELECT_KNOWN} WHERE coalesce(place, substr(call_id, 1, 128)) IN ({{list}})");
        self.recall_with(&sql, places.iter().copied())
    }

    fn recall_with(
        &self,
        sql: &str,
        keys: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Result<Vec<Known>> {
        let recalled = self.ledger.rows_in(sql, keys, read_recalled)?;
        self.record_use(&recalled)?;
        Ok(recalled.into_iter().map(|result| result.known).collect())
    }

    /// Sets the last use of the recalled batches and their pinned results to now, unless it is
    /// recent enough.
    fn record_use(&self, recalled: &[Recalled]) -> Result<()> {
        let now = now_ms();
        let precision_ms = millis(USE_PRECISION.min(self.retention.keep_pinned_for / 100));
        let stale: BTreeSet<&BatchId> = recalled
            .iter()
            .filter(|result| result.used_ms + precision_ms < now)
            .map(|result| &result.known.batch)
            .collect();
        if stale.is_empty() {
            return Ok(());
        }

        let update_batches = "UPDATE batches SET used_ms = ?1 WHERE id IN ({list})";
        let originals = select_originals("batch IN ({list})");
        let update_results =
            format!("UPDATE results SET used_ms = ?1 WHERE pinned = 1 AND id IN ({originals})");
        self.ledger.transaction(Durability::Written, |session| {
            for sql in [update_batches, &update_results] {
                let batches = stale.iter().map(|&batch| batch.into()).collect();
                session.query_in(sql, params![now], batches)?;
            }
            Ok(())
        })
    }

    /// The bytes of an original that the gateway's view of it shows. This is `None` for a result
    /// that was sent whole, and for a view from format 1 of the store.
    pub fn shown_by_view(&self, original: &ResultId) -> Result<Option<Shown>> {
        let sql = "SELECT shown FROM replacements WHERE original = ?1";
        Ok(self.ledger.value(sql, params![original])?.flatten())
    }

    /// The results of one batch, in order.
    pub fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        let sql = format!("{SELECT_KNOWN} WHERE batch = ?1 ORDER BY ordinal");
        let recalled = self.ledger.rows(&sql, params![batch], read_recalled)?;
        Ok(recalled.into_iter().map(|result| result.known).collect())
    }

    /// The result whose images and other blocks are stored as `original`. No index serves this
    /// query, so it is not for the path of a request.
    pub fn recall_by_attachments(&self, original: &ResultId) -> Result<Option<Known>> {
        let sql = format!("{SELECT_KNOWN} WHERE attachments = ?1 LIMIT 1");
        let mut recalled = self.ledger.rows(&sql, params![original], read_recalled)?;
        Ok(recalled.pop().map(|result| result.known))
    }

    /// The results among `ids` that the store has, each with the answers that were given about it.
    pub fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        let sql = "SELECT id,
                (SELECT count(*) FROM batch_results JOIN batches ON batches.id = batch
                 WHERE (original = results.id OR subject = results.id) AND state = 'withheld')
            FROM results WHERE id IN ({list})";
        let mut results = BTreeMap::new();
        for result in self.ledger.rows_in(sql, ids, read_own_result)? {
            results.insert(result.id.clone(), result);
        }

        let sql =
            format!("SELECT result, {ANSWER_COLUMNS} FROM answers WHERE result IN ({{list}})");
        let answers = self.ledger.rows_in(&sql, results.keys(), |mut row| {
            let id: ResultId = row.take()?;
            Ok((id, read_answer(row)?))
        })?;
        for (id, answer) in answers {
            if let Some(result) = results.get_mut(&id) {
                result.answers.push(answer);
            }
        }
        Ok(results.into_values().collect())
    }
}

fn read_recalled(mut row: Row) -> Result<Recalled> {
    let used_ms = row.take()?;
    let known = Known {
        identity: row.take()?,
        place: row.take()?,
        batch: row.take()?,
        state: row.take()?,
        call_id: row.take()?,
        tool: row.take()?,
        failed: row.take()?,
        bytes: row.take()?,
        attachments_hash: row.take()?,
        view_bytes: row.take()?,
        original: take_original(&mut row)?,
        attachments: row.take()?,
        notes: parse_notes(row.take()?)?,
        replacement: row.take()?,
        placeholder: row.take()?,
    };
    Ok(Recalled { used_ms, known })
}

fn parse_notes(json: Option<String>) -> Result<Vec<BlockNote>> {
    let Some(json) = json else {
        return Ok(Vec::new());
    };
    serde_json::from_str(&json).map_err(|cause| Error::Ledger(format!("bad notes: {cause}")))
}

fn read_own_result(mut row: Row) -> Result<OwnResult> {
    Ok(OwnResult {
        id: row.take()?,
        withheld: row.take()?,
        answers: Vec::new(),
    })
}
