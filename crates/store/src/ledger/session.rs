//! The interface through which statements reach either database.

use super::value::{FromValue, Row, Value};
use crate::error::Result;

/// Runs statements, whose parameters are written `?1`, `?2` and so on.
pub(crate) trait Session {
    /// Runs a statement, and returns its rows.
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>>;

    /// Runs a statement, and returns the number of rows that it changed.
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;

    /// Runs a statement that contains `IN ({list})`. A backend may split a long list, and run the
    /// statement once for each chunk.
    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>>;

    /// Runs a statement whose outcome the caller does not need. Statements always run in order.
    ///
    /// To save a round trip, PostgreSQL is sent the statement together with the next query or the
    /// commit. If the statement fails, that later call returns the error.
    fn defer(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.execute(sql, params)?;
        Ok(())
    }

    /// The shard of the table `usage` that this session adds to, which is stored in its column
    /// `lane`. With a single row for each tool and day, concurrent writers would all wait for that
    /// row's lock. SQLite has one writer at a time anyway, and so uses only shard 0.
    fn usage_shard(&self) -> u64 {
        0
    }
}

impl dyn Session + '_ {
    /// Whether a query returns any row.
    pub fn exists(&mut self, sql: &str, params: &[Value]) -> Result<bool> {
        let rows = self.query(sql, params)?;
        Ok(!rows.is_empty())
    }

    /// The first column of every row.
    pub fn column<T: FromValue>(&mut self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        let rows = self.query(sql, params)?;
        rows.into_iter().map(|mut row| row.take()).collect()
    }

    /// The first column of a query that returns at most one row.
    pub fn value<T: FromValue>(&mut self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        match self.query(sql, params)?.pop() {
            Some(mut row) => Ok(Some(row.take()?)),
            None => Ok(None),
        }
    }

    /// The rows of [`Session::query_in`], each converted by `read`. An empty list runs nothing.
    pub fn rows_in<T>(
        &mut self,
        sql: &str,
        params: &[Value],
        list: impl IntoIterator<Item = impl Into<Value>>,
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let list: Vec<Value> = list.into_iter().map(Into::into).collect();
        if list.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.query_in(sql, params, list)?;
        rows.into_iter().map(read).collect()
    }
}
