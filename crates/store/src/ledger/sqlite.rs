//! The embedded ledger: one SQLite file in write-ahead mode.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_UNIQUE};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter};

use super::format::{self, Backend};
use super::{Row, Session, Value};
use crate::error::OnFile;
use crate::layout::{self, Layout};
use crate::reserve::Reserve;
use crate::{Durability, Error, Result};

/// Well under the number of parameters that a statement may have.
const LONGEST_LIST: usize = 16_384;

/// Writes take microseconds, so a lock that is held this long is stuck.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// One call makes several writes. For this long after one has waited in vain, the others wait only briefly.
const STUCK_FOR: Duration = Duration::from_secs(5);
const BRIEF_TIMEOUT: Duration = Duration::from_millis(100);

/// SQLite's own back-off grows to 100 ms, which starves the longest waiter. Even pauses keep the queue fair.
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// Folding the log into the database costs two syncs, and leaving it costs the next process a scan. The last process
/// to close folds it once it has this size.
const LOG_WORTH_FOLDING: u64 = 512 << 10;

/// Enough for every statement that the store runs.
const CACHED_STATEMENTS: usize = 96;

pub(crate) struct Database {
    connection: Mutex<Connection>,
    log: PathBuf,
    reserve: Reserve,
    /// When a full wait for the lock last ran out.
    stuck: Mutex<Option<Instant>>,
}

impl Database {
    pub fn open(layout: &Layout) -> Result<Self> {
        let path = layout.ledger();
        // SQLite does not wait for a lock while it changes the journal mode, so openers take turns.
        let turn = File::open(layout.root()).on("open", layout.root())?;
        turn.lock().on("lock", layout.root())?;
        match fs::metadata(&path) {
            Ok(file) if file.len() > 0 => {}
            Ok(_) => may_start_anew(layout)?,
            // SQLite gives its other files the mode of this one.
            Err(_) => may_start_anew(layout).and_then(|()| layout::create_file(&path).map(drop))?,
        }
        // SQLite names no cause. Opening the file to learn it would, on closing, drop this process's locks on it.
        let explain = |error| match rustix::fs::access(&path, rustix::fs::Access::WRITE_OK) {
            Err(cause) => Error::File {
                action: "write",
                path: path.clone(),
                cause: cause.into(),
            },
            Ok(()) => error,
        };
        let connection = Mutex::new(Self::connect(layout).map_err(explain)?);
        Ok(Self {
            connection,
            log: path.with_extension("db-wal"),
            reserve: layout.reserve(),
            stuck: Mutex::default(),
        })
    }

    fn connect(layout: &Layout) -> Result<Connection> {
        let mut connection = Connection::open(layout.ledger())?;
        connection.busy_handler(Some(wait_patiently))?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
        )?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if u64::from(version) != format::CURRENT {
            migrate(&mut connection, version.into(), layout)?;
        }
        Ok(connection)
    }

    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        self.attempt(|connection| work(&mut &*connection))
    }

    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        let commit = |connection: &mut Connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let outcome = work(&mut &*transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        if durability == Durability::Written {
            return self.attempt(commit);
        }
        self.attempt(|connection| {
            connection.execute_batch("PRAGMA synchronous = FULL")?;
            let outcome = commit(connection);
            connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            outcome
        })
    }

    /// Lets the next attempt profit from what this one runs into.
    fn attempt<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection();
        let mut stuck = self.stuck.lock().unwrap_or_else(PoisonError::into_inner);
        let changes = connection.total_changes();
        if stuck
            .take_if(|since| since.elapsed() >= STUCK_FOR)
            .is_some()
        {
            connection.busy_handler(Some(wait_patiently))?;
        }
        let outcome = work(&mut connection);
        match &outcome {
            Err(Error::Locked(_)) if stuck.is_none() => {
                *stuck = Some(Instant::now());
                connection.busy_handler(Some(|pauses| wait_for_lock(pauses, BRIEF_TIMEOUT)))?;
            }
            Err(error) => self.reserve.release_for(error),
            Ok(_)
                if stuck
                    .take_if(|_| connection.total_changes() > changes)
                    .is_some() =>
            {
                connection.busy_handler(Some(wait_patiently))?;
            }
            Ok(_) => {}
        }
        outcome
    }

    pub fn scrub(&self) -> Result<()> {
        Ok(self
            .connection()
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn problems(&self) -> Result<Vec<String>> {
        let findings =
            self.session(|session| session.column::<String>("PRAGMA integrity_check", &[]))?;
        Ok(findings
            .into_iter()
            .filter(|finding| finding != "ok")
            .map(|finding| format!("ledger: {finding}"))
            .collect())
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection is sound.
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if fs::metadata(&self.log).is_ok_and(|log| log.len() > LOG_WORTH_FOLDING) {
            let _ = self
                .connection()
                .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// Brings the ledger from `version` to the current format. The caller holds the lock that openers
/// take in turn, so no other process migrates at the same time.
fn migrate(connection: &mut Connection, version: u64, layout: &Layout) -> Result<()> {
    let scripts = format::upgrade_from(version, Backend::Embedded)?;
    let is_new = version == 0;
    if is_new {
        may_start_anew(layout)?;
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for script in scripts {
        transaction.execute_batch(script)?;
    }
    if is_new {
        transaction.execute_batch("UPDATE upkeep SET name = random()")?;
    }
    transaction.execute_batch(&format!("PRAGMA user_version = {}", format::CURRENT))?;
    Ok(transaction.commit()?)
}

/// A new ledger would take every original for a stray, and remove it.
fn may_start_anew(layout: &Layout) -> Result<()> {
    if !layout.holds_anything() {
        return Ok(());
    }
    let ledger = layout.ledger();
    let remedy = "restore it, or move the store away";
    Err(Error::Ledger(format!(
        "{} is missing or empty, but the store holds originals: {remedy}",
        ledger.display()
    )))
}

fn wait_patiently(pauses: i32) -> bool {
    wait_for_lock(pauses, LOCK_TIMEOUT)
}

fn wait_for_lock(pauses: i32, patience: Duration) -> bool {
    thread_local!(static WAITING_SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if pauses == 0 {
        WAITING_SINCE.set(Instant::now());
    }
    // Most locks are gone within the first few, shorter pauses.
    let pauses = pauses.unsigned_abs();
    std::thread::sleep(LOCK_PAUSE.min(Duration::from_micros(20) * (pauses + 1)));
    WAITING_SINCE.get().elapsed() < patience
}

impl Session for &Connection {
    fn query(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(sql)?;
        let width = statement.column_count();
        let rows = statement.query_map(params_from_iter(params), |row| {
            (0..width)
                .map(|column| row.get_ref(column).map(owned))
                .collect::<Result<_, _>>()
                .map(Row::new)
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self
            .prepare_cached(sql)?
            .execute(params_from_iter(params))? as u64)
    }

    fn query_in(&mut self, sql: &str, params: &[Value], list: Vec<Value>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for some in list.chunks(LONGEST_LIST) {
            // Padded lists have few lengths, so their statements stay prepared.
            let padded = some
                .iter()
                .chain(std::iter::repeat(&some[0]))
                .take(some.len().next_power_of_two());
            let values: Vec<Value> = params.iter().chain(padded).cloned().collect();
            let marks: Vec<String> = (params.len()..values.len())
                .map(|index| format!("?{}", index + 1))
                .collect();
            rows.extend(self.query(&sql.replace("{list}", &marks.join(",")), &values)?);
        }
        Ok(rows)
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
        match error
            .sqlite_error()
            .map(|error| (error.code, error.extended_code.get()))
        {
            Some((_, SQLITE_CONSTRAINT_PRIMARYKEY | SQLITE_CONSTRAINT_UNIQUE)) => Self::Conflict,
            Some((ErrorCode::DatabaseBusy, _)) => Self::Locked(LOCK_TIMEOUT),
            // A quota, or no room for the shared index, is an I/O error to SQLite.
            Some((ErrorCode::SystemIoFailure, _)) => {
                Self::LedgerFull(format!("{error}: the disk is full or failing"))
            }
            Some((ErrorCode::DiskFull, _)) => Self::LedgerFull(error.to_string()),
            _ => Self::Ledger(error.to_string()),
        }
    }
}
