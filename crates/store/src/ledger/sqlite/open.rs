//! Opening the SQLite file, and creating or upgrading its tables.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};
use rustix::fs::{Access, access};

use super::busy;
use crate::error::{Error, FileContext, Result};
use crate::files;
use crate::layout::Layout;
use crate::ledger::format::{self, Backend};

/// This is enough for every statement that the store runs.
const MAX_CACHED_STATEMENTS: usize = 96;

/// Returns a connection to a ledger of the current format.
pub(super) fn open(layout: &Layout) -> Result<Connection> {
    // SQLite does not wait for a lock while it changes the journal mode, so processes take turns
    // to open the ledger. The lock on the store's directory lasts until this function returns.
    let root = layout.root();
    let directory = File::open(root).context("open", root)?;
    directory.lock().context("lock", root)?;

    let path = layout.ledger();
    match fs::metadata(&path) {
        Ok(file) if file.len() > 0 => {}
        Ok(_) => check_store_is_empty(layout)?,
        Err(_) => {
            check_store_is_empty(layout)?;
            // The file is created here to make it private. SQLite gives its other files that mode.
            files::create_file(&path)?;
        }
    }
    connect(layout).map_err(|error| explain(error, &path))
}

fn connect(layout: &Layout) -> Result<Connection> {
    let mut connection = Connection::open(layout.ledger())?;
    connection.busy_handler(Some(busy::wait_in_full))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
    )?;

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
    if !layout.holds_anything() {
        return Ok(());
    }
    Err(Error::Ledger(format!(
        "{} is missing or empty, but the store holds originals: restore it, or move the store away",
        layout.ledger().display()
    )))
}
