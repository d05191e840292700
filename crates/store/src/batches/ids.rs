//! The ids which rows of `batch_results` refer to, and subqueries that select them.

use toolspool_records::ResultId;

use crate::error::Result;
use crate::ledger::value::Row;

/// The value of the column `original` for a result that is not stored. The column cannot be null.
pub(super) const NOT_STORED: &str = "";

/// Takes the column `original` from `row`.
pub(super) fn take_original(row: &mut Row) -> Result<Option<ResultId>> {
    let id: String = row.take()?;
    Ok(id.parse().ok())
}

/// Selects the originals, of text and of attachments, of the rows that meet `condition`.
pub(super) fn select_originals(condition: &str) -> String {
    select_columns(&["original", "attachments"], condition)
}

/// Like [`select_originals`], but for a row that is one of toolspool's own answers this also
/// selects the result that the answer is about.
pub(crate) fn select_originals_and_subjects(condition: &str) -> String {
    select_columns(&["original", "attachments", "subject"], condition)
}

fn select_columns(columns: &[&str], condition: &str) -> String {
    let selects: Vec<String> = columns
        .iter()
        .map(|column| format!("SELECT {column} FROM batch_results WHERE {condition}"))
        .collect();
    selects.join(" UNION ALL ")
}
