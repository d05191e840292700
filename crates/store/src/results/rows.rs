//! How a [`Record`] is written to the table `results`, and read back.

use toolspool_records::{Origin, Record, Totals};

use crate::cap;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::{Row, params};

/// The columns that [`read_record`] expects.
pub(crate) const RECORD_COLUMNS: &str = "id, tool, label, directory, created_ms, declined, open, \
    stdout_bytes, stderr_bytes, disk_bytes, checksum, unkept, cursor, run, leader";

/// Whether a new result is pinned. A pinned result stays longer, and is outside the store's cap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pinned {
    Yes,
    No,
}

pub(crate) fn read_record(mut row: Row) -> Result<Record> {
    Ok(Record {
        id: row.take()?,
        origin: Origin {
            tool: row.take()?,
            label: row.take()?,
            directory: row.take()?,
        },
        created_ms: row.take()?,
        declined: row.take()?,
        open: row.take()?,
        totals: Totals {
            stdout_bytes: row.take()?,
            stderr_bytes: row.take()?,
            disk_bytes: row.take()?,
            checksum: row.take()?,
            unstored: row.take()?,
        },
        cursor: row.take()?,
        run: row.take()?,
        leader: row.take()?,
    })
}

/// Inserts a record, and counts it toward the store's cap unless it is open or pinned.
pub(crate) fn insert_record(
    session: &mut dyn Session,
    record: &Record,
    pinned: Pinned,
) -> Result<()> {
    let Record { origin, totals, .. } = record;
    let is_pinned = pinned == Pinned::Yes;
    session.defer(
        "INSERT INTO results (id, tool, label, directory, created_ms, used_ms, open, stdout_bytes,
             stderr_bytes, disk_bytes, checksum, unkept, run, pinned)
         VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
        params![
            &record.id,
            origin.tool.as_str(),
            origin.label.as_str(),
            origin.directory.as_str(),
            record.created_ms,
            record.open,
            totals.stdout_bytes,
            totals.stderr_bytes,
            totals.disk_bytes,
            totals.checksum,
            totals.unstored.as_deref(),
            record.run.as_ref(),
            is_pinned
        ],
    )?;
    if !record.open && !is_pinned {
        cap::add(session, totals.disk_bytes)?;
    }
    Ok(())
}
