//! Reading rows from one ledger and inserting them into another, without interpreting them.

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ledger::session::Session;
use crate::ledger::value::{FromValue, Row, Value, params};

/// The results of one page are copied in one transaction.
pub(super) const IDS_PER_PAGE: u32 = 128;

/// The columns of one row.
pub(super) type Values = Vec<Value>;

/// Reads the ids in a table a page at a time, oldest first.
pub(super) struct IdPages<'a> {
    ledger: &'a Ledger,
    sql: String,
    /// The sequence number of the last row that was returned.
    last_sequence: i64,
}

impl<'a> IdPages<'a> {
    /// The pages of the rows of `table` that meet `condition`.
    pub fn new(ledger: &'a Ledger, table: &str, condition: &str) -> Self {
        let sql = format!(
            "SELECT sequence, id FROM {table} WHERE sequence > ?1 AND {condition}
             ORDER BY sequence LIMIT ?2"
        );
        Self {
            ledger,
            sql,
            last_sequence: 0,
        }
    }

    /// Returns `None` after the last page.
    pub fn next_page<Id: FromValue>(&mut self) -> Result<Option<Vec<Id>>> {
        let params = params![self.last_sequence, IDS_PER_PAGE];
        let rows = self.ledger.query(&self.sql, params)?;
        if rows.is_empty() {
            return Ok(None);
        }
        let mut ids = Vec::new();
        for mut row in rows {
            self.last_sequence = row.take()?;
            ids.push(row.take()?);
        }
        Ok(Some(ids))
    }
}

pub(super) fn query_values(
    session: &mut dyn Session,
    sql: &str,
    params: &[Value],
) -> Result<Vec<Values>> {
    let rows = session.query(sql, params)?;
    Ok(rows.into_iter().map(Row::into_values).collect())
}

/// Inserts `rows`, each of which has a value for every one of the comma-separated `columns`.
pub(super) fn insert_rows(
    session: &mut dyn Session,
    table: &str,
    columns: &str,
    rows: &[Values],
) -> Result<()> {
    let column_count = columns.split(',').count();
    let placeholders: Vec<String> = (1..=column_count)
        .map(|number| format!("?{number}"))
        .collect();
    let placeholders = placeholders.join(", ");
    let sql = format!("INSERT INTO {table} ({columns}) VALUES ({placeholders})");
    for row in rows {
        session.defer(&sql, row)?;
    }
    Ok(())
}
