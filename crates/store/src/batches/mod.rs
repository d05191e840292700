//! The guard's records: batches, the replacements of their results, and each step that a batch took.
//!
//! Every decision is one conditional write, so any number of processes can race on a batch and agree on the outcome.

mod advance;
mod log;
mod recall;
mod stage;

#[cfg(feature = "shared-store")]
pub(crate) use advance::places;

use crate::ledger::{Session, params};
use crate::{Result, Store};

/// Forgets what was last used before `before_ms`.
pub(crate) fn expire(session: &mut dyn Session, before_ms: u64) -> Result<()> {
    session.defer("DELETE FROM batches WHERE used_ms < ?1", params![before_ms])
}

pub(crate) fn problems(store: &Store) -> Result<Vec<String>> {
    let sql = "SELECT 'batch ' || batch || ': nothing stands for its result ' || original FROM batch_results
        WHERE NOT EXISTS (SELECT 1 FROM replacements WHERE replacements.original = batch_results.original)
            AND NOT EXISTS (SELECT 1 FROM removed WHERE id = original)
            AND batch IN (SELECT id FROM batches WHERE state = 'withheld')";
    store.ledger.session(|session| session.column(sql, &[]))
}
