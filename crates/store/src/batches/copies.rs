//! The guard's copies of a result: the originals that it stored of answers about that result.

use toolspool_records::ResultId;

use super::ids::select_originals;
use crate::error::Result;
use crate::ledger::value::params;
use crate::store::Store;

impl Store {
    /// The guard's originals of answers about `id`, of answers about those, and so on. Some of them
    /// may have been removed already.
    pub(crate) fn copies_of(&self, id: &ResultId) -> Result<Vec<ResultId>> {
        let originals = select_originals("subject = ?1");
        let sql = format!("SELECT original FROM ({originals}) AS copies WHERE original <> ''");

        // A copy is newer than its subject, so the search cannot go in a circle.
        let mut copies = Vec::new();
        let mut subjects = vec![id.clone()];
        while let Some(subject) = subjects.pop() {
            let found: Vec<ResultId> = self.ledger.column(&sql, params![&subject])?;
            copies.extend_from_slice(&found);
            subjects.extend(found);
        }
        Ok(copies)
    }
}

#[doc(hidden)]
impl Store {
    /// How many originals the guard has that it stored at or after `since_ms`.
    ///
    /// Any of them may be a copy of an earlier result. The guard recognises only whole answers, by
    /// their receipts, and short output is printed without one.
    pub fn count_guarded_since(&self, since_ms: u64) -> Result<u64> {
        let sql = "SELECT count(*) FROM results WHERE created_ms >= ?1
            AND EXISTS (SELECT 1 FROM batch_results WHERE original = results.id)";
        Ok(self.ledger.value(sql, params![since_ms])?.unwrap_or(0))
    }
}
