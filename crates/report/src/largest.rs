//! The largest results in the store, and how much was shown of each.

use std::slice;

use toolspool_records::Record;
use toolspool_store::Store;

use crate::Result;
use crate::staged::Staged;

/// The table of the largest results has at most this many rows.
const MAX_LARGE_RESULTS: u32 = 10;

/// A row in the table of the largest results.
pub(crate) struct LargeResult {
    pub record: Record,
    /// How many bytes the reader received in place of the result, or `None` if it received none.
    pub shown_bytes: Option<u64>,
    pub is_withheld: bool,
}

/// Returns the largest results, from the largest down.
pub(crate) fn largest_results(store: &Store) -> Result<Vec<LargeResult>> {
    let records = store.largest(MAX_LARGE_RESULTS)?;
    records
        .into_iter()
        .map(|record| LargeResult::of(store, record))
        .collect()
}

impl LargeResult {
    fn of(store: &Store, record: Record) -> Result<Self> {
        match Staged::find(store, &record.id)? {
            Some(staged) => Ok(Self::of_staged(&staged, record)),
            None => Self::of_answered(store, record),
        }
    }

    /// Describes a result that went through the guard.
    fn of_staged(staged: &Staged, record: Record) -> Self {
        let is_withheld = staged.is_withheld();
        let shown_bytes = if is_withheld {
            None
        } else {
            Some(staged.member.view_bytes.unwrap_or(staged.member.bytes))
        };
        Self {
            record,
            shown_bytes,
            is_withheld,
        }
    }

    /// Describes a result that did not go through the guard, from the answers in the ledger.
    fn of_answered(store: &Store, record: Record) -> Result<Self> {
        let mut views = store.answers(&record.id)?;
        views.retain(|answer| !answer.page);
        let shown_bytes = if !views.is_empty() {
            Some(views.iter().map(|view| view.bytes as u64).sum())
        } else if record.cursor > 0 {
            // `run` printed the output as it was, which moves the cursor and records no answer.
            Some(record.cursor)
        } else {
            None
        };

        let results = store.own_results(slice::from_ref(&record.id))?;
        let is_withheld = results.iter().any(|result| result.withheld);
        Ok(Self {
            record,
            shown_bytes,
            is_withheld,
        })
    }
}
