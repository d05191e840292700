//! Running statements on SQLite, and converting its values and errors.

use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::busy::LOCK_TIMEOUT;
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::{Row, Value};

/// This is well under the number of parameters that SQLite allows in one statement.
const MAX_LIST_LEN: usize = 16_384;

impl Session for &Connection {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let column_count = statement.column_count();
        let rows =
            statement.query_map(params_from_iter(params), |row| read_row(row, column_count))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let mut statement = self.prepare_cached(sql)?;
        let changed = statement.execute(params_from_iter(params))?;
        Ok(changed as u64)
    }

    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for chunk in list.chunks(MAX_LIST_LEN) {
            // Each length of list is another statement to prepare. To have few lengths, a list is
            // padded to a power of two with copies of its first value.
            let value_count = params.len() + chunk.len().next_power_of_two();
            let mut values = Vec::with_capacity(value_count);
            values.extend_from_slice(params);
            values.extend_from_slice(chunk);
            values.resize_with(value_count, || chunk[0].clone());

            let placeholders: Vec<String> = (params.len() + 1..=value_count)
                .map(|number| format!("?{number}"))
                .collect();
            let sql = sql.replace("{list}", &placeholders.join(","));
            rows.extend(self.query(&sql, &values)?);
        }
        Ok(rows)
    }
}

fn read_row(row: &rusqlite::Row, column_count: usize) -> rusqlite::Result<Row> {
    let mut values = Vec::with_capacity(column_count);
    for column in 0..column_count {
        let value = match row.get_ref(column)? {
            ValueRef::Null | ValueRef::Real(_) => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
            ValueRef::Blob(bytes) => Value::Blob(bytes.to_owned()),
        };
        values.push(value);
    }
    Ok(Row::new(values))
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let Some(cause) = error.sqlite_error() else {
            return Self::Ledger(error.to_string());
        };
        let key_is_taken = matches!(
            cause.extended_code.get(),
            SQLITE_CONSTRAINT_PRIMARYKEY | SQLITE_CONSTRAINT_UNIQUE
        );
        if key_is_taken {
            return Self::Conflict;
        }
        match cause.code {
            ErrorCode::DatabaseBusy => Self::Locked(LOCK_TIMEOUT),
            // SQLite reports an I/O error for an exceeded quota, and when there is no room for its
            // shared-memory file.
            ErrorCode::SystemIoFailure => {
                Self::LedgerFull(format!("{error}: the disk is full or failing"))
            }
            ErrorCode::DiskFull => Self::LedgerFull(error.to_string()),
            _ => Self::Ledger(error.to_string()),
        }
    }
}
