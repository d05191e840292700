//! The running total of the bytes that count toward the store's cap.
//!
//! A result counts once it is closed, unless it is pinned. Its size is that of its original plus
//! the stored texts of its views. Writers add to `upkeep.capped_bytes` and never subtract, so the
//! total may be too high, which only makes a sweep come early. Each removal makes it exact again.

use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;

/// The SQL condition for a row of `results` that counts toward the cap.
pub(crate) const IS_CAPPED: &str = "open = 0 AND pinned = 0";

/// The SQL expression for the size of a row of `results`.
pub(crate) const RESULT_BYTES: &str = "disk_bytes + answer_bytes";

/// Adds to the total.
pub(crate) fn add(session: &mut dyn Session, bytes: u64) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    let sql = "UPDATE upkeep SET capped_bytes = capped_bytes + ?1";
    session.defer(sql, params![bytes])
}

/// Makes the total exact.
pub(crate) fn recount(session: &mut dyn Session) -> Result<()> {
    let sql = format!(
        "UPDATE upkeep SET capped_bytes =
            (SELECT coalesce(sum({RESULT_BYTES}), 0) FROM results WHERE {IS_CAPPED})"
    );
    session.defer(&sql, &[])
}
