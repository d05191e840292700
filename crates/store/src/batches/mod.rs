//! The guard's records: batches, the replacements of their results, and each step that a batch took.
//!
//! Every decision is one conditional write, so any number of processes can race on a batch and agree on the outcome.

mod advance;
mod log;
mod recall;
mod stage;
mod types;

pub use advance::Change;
pub use log::{BatchRecord, Member, Selection, StepRecord};
pub use recall::{Known, OwnResult};
pub use stage::{NewBatch, NewResult, Syncing};
pub use types::{BatchId, Cause, Identity, State, Step};

use crate::ledger::{Session, Value, params};
use crate::{Result, Store};

pub(crate) const SCHEMA: &str = include_str!("schema.sql");

/// Well under the number of parameters that SQLite and PostgreSQL allow a statement.
const LONGEST_LIST: usize = 16_384;

/// Forgets what was last used before `before_ms`.
pub(crate) fn expire(session: &mut dyn Session, before_ms: u64) -> Result<()> {
    session.execute("DELETE FROM batches WHERE used_ms < ?1", params![before_ms]).map(drop)
}

pub(crate) fn problems(store: &Store) -> Result<Vec<String>> {
    let sql = "SELECT 'batch ' || batch || ': nothing stands for its result ' || original FROM batch_results
        WHERE original NOT IN (SELECT original FROM replacements) AND original NOT IN (SELECT id FROM removed)
            AND batch IN (SELECT id FROM batches WHERE state = 'withheld')";
    store.ledger.session(|session| session.column(sql, &[]))
}

/// Runs a statement whose `{list}` stands for the parameters in `list`. They follow those in `leading`.
fn query_list<T>(
    session: &mut dyn Session,
    sql: &str,
    leading: &[Value],
    list: impl IntoIterator<Item = impl Into<Value>>,
    mut read: impl FnMut(crate::ledger::Row) -> Result<T>,
) -> Result<Vec<T>> {
    let list: Vec<Value> = list.into_iter().map(Into::into).collect();
    let mut found = Vec::new();
    for some in list.chunks(LONGEST_LIST) {
        // Padded lists have few lengths, so their statements stay prepared.
        let padded = some.iter().chain(std::iter::repeat(&some[0])).take(some.len().next_power_of_two());
        let values: Vec<Value> = leading.iter().chain(padded).cloned().collect();
        let marks: Vec<String> = (leading.len()..values.len()).map(|index| format!("?{}", index + 1)).collect();
        for row in session.query(&sql.replace("{list}", &marks.join(",")), &values)? {
            found.push(read(row)?);
        }
    }
    Ok(found)
}
