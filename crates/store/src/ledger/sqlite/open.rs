//! Opening the SQLite file, and creating or upgrading its tables.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};
use rustix::fs::{Access, access};

use super::busy;
use crate::error::{Error, FileContext, Result};
use crate::files::{self, if_present};
use crate::layout::Layout;
use crate::ledger::format::{self, Backend};
use crate::room::Disk;

/// This is enough for every statement that the store runs.
const MAX_CACHED_STATEMENTS: usize = 96;

/// The size of a page, which is SQLite's default.
pub(super) const PAGE_BYTES: u64 = 4096;

/// Returns a connection to a ledger of the current format. Other processes may have one too.
pub(super) fn shared(layout: &Layout) -> Result<Connection> {
    let _turn = prepare(layout)?;
    connect(layout, "NORMAL").map_err(|error| explain(error, &layout.ledger()))
}

/// Runs `work` on a connection that takes no disk space, while other processes wait.
///
/// Connections share an index of the write-ahead log in a file, which the first of them must
/// create. A connection that has the ledger to itself keeps that index in memory.
pub(super) fn alone<T>(
    layout: &Layout,
    work: impl FnOnce(&mut Connection) -> Result<T>,
) -> Result<T> {
    let _turn = prepare(layout)?;
    let reserve = layout.reserve();
    let mut connection = reserve.retry_if_full(|| connect(layout, "EXCLUSIVE"))?;
    work(&mut connection)
}

/// Creates the store's directories and the ledger's file, if they are missing.
///
/// SQLite does not wait for a lock while it changes the journal mode, so processes take turns to
/// open the ledger. The caller's turn lasts until it drops the returned directory.
fn prepare(layout: &Layout) -> Result<File> {
    layout.create()?;
    let root = layout.root();
    let directory = File::open(root).context("open", root)?;
    directory.lock().context("lock", root)?;

    let path = layout.ledger();
    match if_present(fs::metadata(&path)).context("open", &path)? {
        Some(file) if file.len() > 0 => {}
        Some(_) => check_store_is_empty(layout)?,
        None => {
            check_store_is_empty(layout)?;
            // The file is created here to make it private. SQLite gives its other files that mode.
            files::create_file(&path)?;
        }
    }
    Ok(directory)
}

fn connect(layout: &Layout, locking_mode: &str) -> Result<Connection> {
    let mut connection = Connection::open(layout.ledger())?;
    connection.busy_handler(Some(busy::wait_in_full))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);

    // The locking mode must be set before anything is read. Without `fullfsync`, a sync on macOS
    // stops at the drive's cache, and does not survive a power cut.
    let log_pages = (Disk::of(layout.root()).log_bytes() / PAGE_BYTES).max(1);
    connection.execute_batch(&format!(
        "PRAGMA locking_mode = {locking_mode}; PRAGMA wal_autocheckpoint = {log_pages};
         PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
    ))?;

    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if u64::from(version) != format::CURRENT {
        upgrade(&mut connection, version.into(), layout)?;
    }
    Ok(connection)
}

/// Replaces SQLite's error, which names no cause, if the ledger's file is not writable.
fn explain(error: Error, path: &Path) -> Error {
    // The file is not opened to find out, because closing it would release every lock that this
    // process holds on it.
    match access(path, Access::WRITE_OK) {
        Ok(()) => error,
        Err(cause) => Error::File {
            action: "write",
            path: path.to_owned(),
            cause: cause.into(),
        },
    }
}

/// Brings the ledger from `version` to the current format. The caller holds the lock on the
/// store's directory, so no other process upgrades the ledger at the same time.
fn upgrade(connection: &mut Connection, version: u64, layout: &Layout) -> Result<()> {
    let scripts = format::upgrade_from(version, Backend::Embedded)?;
    let is_new = version == 0;
    if is_new {
        check_store_is_empty(layout)?;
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
    transaction.commit()?;
    Ok(())
}

/// Refuses to start a new ledger beside existing originals. They would have no records, so
/// retention would remove them all as orphans.
fn check_store_is_empty(layout: &Layout) -> Result<()> {
    if !layout.holds_anything()? {
        return Ok(());
    }
    Err(Error::Ledger(format!(
        "{} is missing or empty, but the store holds originals: restore it, or move the store away",
        layout.ledger().display()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_reaches_the_drive_on_every_system() {
        let directory = tempfile::tempdir().unwrap();
        let connection = shared(&Layout::at(directory.path()).unwrap()).unwrap();
        let is_on = connection.pragma_query_value(None, "fullfsync", |row| row.get::<_, bool>(0));
        assert!(is_on.unwrap());
    }

    #[test]
    fn a_connection_that_is_alone_needs_no_index_file() {
        let directory = tempfile::tempdir().unwrap();
        let layout = Layout::at(directory.path()).unwrap();
        drop(shared(&layout).unwrap());
        let index = layout.ledger().with_extension("db-shm");
        fs::remove_file(&index).unwrap();

        let write = "UPDATE upkeep SET swept_ms = 7";
        alone(&layout, |connection| Ok(connection.execute_batch(write)?)).unwrap();
        assert!(!index.exists());

        let connection = shared(&layout).unwrap();
        let read = connection.query_row("SELECT swept_ms FROM upkeep", [], |row| row.get(0));
        assert_eq!(read.ok(), Some(7));
    }
}
