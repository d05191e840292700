//! Subqueries that select the ids which rows of `batch_results` refer to.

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
