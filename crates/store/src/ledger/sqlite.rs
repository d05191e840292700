//! The embedded ledger: one SQLite file in write-ahead mode.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, TransactionBehavior, params_from_iter};

use super::{Durability, FORMAT, Row, SCHEMA, Session, Value};
use crate::error::OnFile;
use crate::layout::{self, Layout};
use crate::{Error, Result};

/// Writes take microseconds, so a lock that is held this long is stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// SQLite's own back-off grows to 100 ms, which starves the longest waiter. Even pauses keep the queue fair.
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// Folding the log into the database costs two syncs, and leaving it costs the next process a scan. The last process
/// to close folds it once it has this size.
const LOG_WORTH_FOLDING: u64 = 512 << 10;

/// Enough for every statement that the store runs.
const CACHED_STATEMENTS: usize = 96;

pub(super) struct Database {
    connection: Mutex<Connection>,
    log: PathBuf,
}

impl Database {
    pub fn open(layout: &Layout) -> Result<Self> {
        let path = layout.ledger();
        // SQLite does not wait for a lock while it changes the journal mode, so openers take turns.
        let turn = File::open(layout.root()).on("open", layout.root())?;
        turn.lock().on("lock", layout.root())?;
        if !path.exists() {
            // SQLite gives its other files the mode of this one.
            layout::create_file(&path)?;
        }
        let mut connection = Connection::open(&path)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
        match connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?.into() {
            0 => connection.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {} PRAGMA user_version = {FORMAT}; COMMIT",
                SCHEMA.concat()
            ))?,
            FORMAT => {}
            found => return Err(Error::NewerFormat { found, known: FORMAT }),
        }
        Ok(Self { connection: Mutex::new(connection), log: path.with_extension("db-wal") })
    }

    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        work(&mut &*self.connection())
    }

    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        let mut connection = self.connection();
        let commit = |connection: &mut Connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let outcome = work(&mut &*transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        if durability == Durability::Written {
            return commit(&mut connection);
        }
        connection.execute_batch("PRAGMA synchronous = FULL")?;
        let outcome = commit(&mut connection);
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        outcome
    }

    pub fn scrub(&self) -> Result<()> {
        Ok(self.connection().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn problems(&self) -> Result<Vec<String>> {
        let findings = self.session(|session| session.column::<String>("PRAGMA integrity_check", &[]))?;
        Ok(findings.into_iter().filter(|finding| finding != "ok").map(|finding| format!("ledger: {finding}")).collect())
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection is sound.
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if fs::metadata(&self.log).is_ok_and(|log| log.len() > LOG_WORTH_FOLDING) {
            let _ = self.connection().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

fn wait_for_lock(pauses: i32) -> bool {
    // Most locks are gone within the first few, shorter pauses.
    let pauses = pauses.unsigned_abs();
    std::thread::sleep(LOCK_PAUSE.min(Duration::from_micros(20) * (pauses + 1)));
    LOCK_PAUSE * pauses < LOCK_PATIENCE
}

impl Session for &Connection {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let rows = statement.query_map(params_from_iter(params), |row| {
            (0..width).map(|column| row.get_ref(column).map(owned)).collect::<Result<_, _>>().map(Row::new)
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.prepare_cached(sql)?.execute(params_from_iter(params))? as u64)
    }
}

fn owned(column: ValueRef) -> Value {
    match column {
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => bytes.into(),
    }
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
        Self::Ledger(error.to_string())
    }
}
