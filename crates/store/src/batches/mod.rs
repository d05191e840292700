//! The guard's records: batches, the replacements of their results, and each step that a batch took.
//!
//! Every decision is one conditional write, so any number of processes can race on a batch and agree on the outcome.

mod advance;
mod log;
mod recall;
mod stage;
mod types;

pub use advance::Change;
#[cfg(feature = "shared-store")]
pub(crate) use advance::places;
pub use log::{BatchRecord, Counts, Member, Selection, StepRecord};
pub use recall::{Known, OwnResult};
pub use stage::{NewBatch, NewResult};
pub use types::{BatchId, Cause, Identity, State, Step};

use crate::ledger::{Session, params};
pub use crate::originals::Syncing;
use crate::{Result, Store};

pub(crate) const SCHEMA: &str = include_str!("schema.sql");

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
