//! Retention and verification of the guard's records.

use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::store::Store;

/// Deletes the batches and the sightings that were last used before `cutoff_ms`.
pub(crate) fn expire_batches(session: &mut dyn Session, cutoff_ms: u64) -> Result<()> {
    session.defer("DELETE FROM batches WHERE used_ms < ?1", params![cutoff_ms])?;
    session.defer(
        "DELETE FROM sightings WHERE used_ms < ?1",
        params![cutoff_ms],
    )
}

impl Store {
    /// One line for each withheld result that has no stub, although its original was not removed.
    pub(crate) fn batch_problems(&self) -> Result<Vec<String>> {
        let sql = "SELECT 'batch ' || batch || ': nothing stands for its result ' || original
            FROM batch_results
            WHERE original <> ''
                AND NOT EXISTS (SELECT 1 FROM replacements
                    WHERE replacements.original = batch_results.original)
                AND NOT EXISTS (SELECT 1 FROM removed WHERE id = original)
                AND batch IN (SELECT id FROM batches WHERE state = 'withheld')";
        self.ledger.column(sql, &[])
    }
}
