//! The embedded ledger: one SQLite file in write-ahead mode.

mod busy;
mod fork;
mod link;
mod open;
mod statements;

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use rusqlite::{Connection, TransactionBehavior};
use toolspool_records::Durability;

pub use self::fork::ForkPause;
use self::link::Link;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::ledger::session::Session;

/// One connection, which the threads of a process take turns on.
pub(crate) struct Database {
    layout: Arc<Layout>,
    /// This is `None` after a fork, or if the last attempt to connect failed. The next call then
    /// connects.
    link: Arc<Mutex<Option<Link>>>,
}

impl Database {
    pub fn open(layout: Arc<Layout>) -> Result<Self> {
        let database = Self {
            layout,
            link: fork::new_slot(),
        };
        database.with_connection(|_| Ok(()))?;
        Ok(database)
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

    /// Runs `work` on the ledger that is in the store's directory now. If the store has been
    /// removed, a new one is created.
    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let _no_fork = fork::hold_off();
        // A panic rolls its transaction back, so a connection behind a poisoned lock is sound.
        let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
        link.take_if(|link| link.is_stale());
        if let Some(link) = &mut *link {
            return link.run(work);
        }
        match Link::open(&self.layout) {
            Ok(opened) => link.insert(opened).run(work),
            Err(error) if error.is_full_disk() => open::alone(&self.layout, work),
            Err(error) => Err(error),
        }
    }

    /// Empties the write-ahead log, which holds old copies of deleted rows. In the database file
    /// itself, `secure_delete` overwrites them.
    pub fn scrub(&self) -> Result<()> {
        let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
        let started = Instant::now();
        // SQLite waits for readers and writers, but gives up at once during another checkpoint.
        loop {
            let was_blocked = self.session(|session| session.value(sql, &[]))?;
            if was_blocked != Some(true) {
                return Ok(());
            }
            if started.elapsed() >= busy::LOCK_TIMEOUT {
                return Err(Error::Locked(busy::LOCK_TIMEOUT));
            }
            thread::sleep(busy::MAX_PAUSE);
        }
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
        let _no_fork = fork::hold_off();
        *self.link.lock().unwrap_or_else(PoisonError::into_inner) = None;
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
