//! The embedded ledger: one SQLite file in write-ahead mode.

mod busy;
mod open;
mod statements;

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};
use toolspool_records::Durability;

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::ledger::session::Session;
use crate::reserve::Reserve;

/// One call to toolspool makes several writes, and should not wait the full timeout for each. So
/// after a write has timed out, the writes of this period wait only briefly.
const BRIEF_WAIT_PERIOD: Duration = Duration::from_secs(5);

/// A checkpoint moves the write-ahead log into the database, and costs two syncs. Leaving the log
/// costs the next process a scan of it. The last process to close checkpoints a log over this size.
const MIN_CHECKPOINT_BYTES: u64 = 512 << 10;

/// One connection, which the threads of a process take turns on.
pub(crate) struct Database {
    connection: Mutex<Connection>,
    /// The path of the write-ahead log.
    log: PathBuf,
    reserve: Reserve,
    /// When a full wait for the write lock timed out. While this is set, waits are brief.
    timed_out_at: Mutex<Option<Instant>>,
}

impl Database {
    pub fn open(layout: &Layout) -> Result<Self> {
        Ok(Self {
            connection: Mutex::new(open::open(layout)?),
            log: layout.ledger().with_extension("db-wal"),
            reserve: layout.reserve(),
            timed_out_at: Mutex::default(),
        })
    }

    pub fn session<T>(&self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        self.with_connection(|connection| work(&mut &*connection))
    }

    pub fn transaction<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut dyn Session) -> Result<T>,
    ) -> Result<T> {
        self.with_connection(|connection| {
            if durability == Durability::Written {
                return run_transaction(connection, work);
            }
            connection.execute_batch("PRAGMA synchronous = FULL")?;
            let outcome = run_transaction(connection, work);
            connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            outcome
        })
    }

    /// Runs `work`, and prepares the next call for any trouble that it met. A lock timeout makes
    /// later waits brief, and a full disk releases the reserve.
    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = lock(&self.connection);
        let mut timed_out_at = lock(&self.timed_out_at);
        if timed_out_at.is_some_and(|time| time.elapsed() >= BRIEF_WAIT_PERIOD) {
            *timed_out_at = None;
            connection.busy_handler(Some(busy::wait_in_full))?;
        }

        let changes_before = connection.total_changes();
        let outcome = work(&mut connection);
        match &outcome {
            Err(Error::Locked(_)) if timed_out_at.is_none() => {
                *timed_out_at = Some(Instant::now());
                connection.busy_handler(Some(busy::wait_briefly))?;
            }
            Err(error) => self.reserve.release_if_full(error),
            Ok(_) => {
                // A successful write proves that the lock is no longer stuck.
                if timed_out_at.is_some() && connection.total_changes() > changes_before {
                    *timed_out_at = None;
                    connection.busy_handler(Some(busy::wait_in_full))?;
                }
            }
        }
        outcome
    }

    /// Empties the write-ahead log, which holds old copies of deleted rows. In the database file
    /// itself, `secure_delete` overwrites them.
    pub fn scrub(&self) -> Result<()> {
        lock(&self.connection).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(())
    }

    pub fn problems(&self) -> Result<Vec<String>> {
        let findings: Vec<String> =
            self.session(|session| session.column("PRAGMA integrity_check", &[]))?;
        let problems = findings.iter().filter(|finding| *finding != "ok");
        Ok(problems
            .map(|problem| format!("ledger: {problem}"))
            .collect())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let log_is_large =
            fs::metadata(&self.log).is_ok_and(|log| log.len() > MIN_CHECKPOINT_BYTES);
        if log_is_large {
            let connection = lock(&self.connection);
            let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

fn run_transaction<T>(
    connection: &mut Connection,
    work: impl FnOnce(&mut dyn Session) -> Result<T>,
) -> Result<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let outcome = work(&mut &*transaction)?;
    transaction.commit()?;
    Ok(outcome)
}

/// Locks a mutex even if it is poisoned. A panic rolls its transaction back, so the connection is
/// still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
