//! Finding results and their originals.

use toolspool_records::{Record, ResultId};

use super::rows::{RECORD_COLUMNS, read_record};
use crate::error::{Error, Result};
use crate::ledger::value::{Value, params};
use crate::original::snapshot::Original;
use crate::original::unstored::Unstored;
use crate::store::Store;

impl Store {
    /// The record of a result. If there is none, the error says whether the result has expired,
    /// was purged, or is unknown.
    pub fn record(&self, id: &ResultId) -> Result<Record> {
        if let Some(record) = self.select_records("WHERE id = ?1", params![id])?.pop() {
            return Ok(record);
        }
        let sql = "SELECT purged FROM removed WHERE id = ?1";
        match self.ledger.value(sql, params![id])? {
            Some(true) => Err(Error::Purged(id.clone())),
            Some(false) => Err(Error::Expired(id.clone())),
            None => Err(Error::Unknown(id.to_string())),
        }
    }

    /// The only id that starts with `prefix`. A whole id is returned without being looked up.
    pub fn complete(&self, prefix: &str) -> Result<ResultId> {
        if let Ok(id) = prefix.parse() {
            return Ok(id);
        }
        // A tilde sorts after every character of an id.
        let found = self.select_records(
            "WHERE id >= ?1 AND id < ?2 LIMIT 2",
            params![prefix, format!("{prefix}~")],
        )?;
        if prefix.is_empty() || found.is_empty() {
            return Err(Error::Unknown(prefix.to_owned()));
        }
        if found.len() > 1 {
            return Err(Error::Ambiguous(prefix.to_owned()));
        }
        Ok(found[0].id.clone())
    }

    /// The newest result that was made in `directory`.
    pub fn last_in(&self, directory: &str) -> Result<ResultId> {
        let clauses = "WHERE directory = ?1 ORDER BY sequence DESC LIMIT 1";
        match self.select_records(clauses, params![directory])?.pop() {
            Some(record) => Ok(record.id),
            None => Err(Error::NoLast),
        }
    }

    /// The records of the newest results, newest first.
    pub fn recent(&self, max_results: u32) -> Result<Vec<Record>> {
        self.select_records("ORDER BY sequence DESC LIMIT ?1", params![max_results])
    }

    /// The records of the commands that have a process left, oldest first.
    pub fn running(&self) -> Result<Vec<Record>> {
        self.select_records("WHERE open = 1 ORDER BY sequence", &[])
    }

    /// The records that are selected by `clauses`, which follow `FROM results`.
    pub(crate) fn select_records(&self, clauses: &str, params: &[Value]) -> Result<Vec<Record>> {
        let sql = format!("SELECT {RECORD_COLUMNS} FROM results {clauses}");
        self.ledger.rows(&sql, params, read_record)
    }
}

#[doc(hidden)]
impl Store {
    /// The records of the largest results, largest first.
    pub fn largest(&self, max_results: u32) -> Result<Vec<Record>> {
        let clauses = "ORDER BY stdout_bytes + stderr_bytes DESC LIMIT ?1";
        self.select_records(clauses, params![max_results])
    }

    /// The original as it is now. To see bytes that arrive later, call this again.
    pub fn original(&self, id: &ResultId) -> Result<Original> {
        self.original_with(id, None)
    }

    /// The original, followed by the bytes that its spool had to hold in memory.
    pub fn original_with(&self, id: &ResultId, unstored: Option<&Unstored>) -> Result<Original> {
        self.storage.open(id, &|| self.record(id), unstored)
    }
}
