//! A connection that lasts from call to call, for as long as its files are the store's.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::{busy, open};
use crate::error::{Error, FileContext, Result};
use crate::layout::Layout;
use crate::room::Disk;

/// One call to toolspool makes several writes, and should not wait the full timeout for each. So
/// after a write has timed out, the writes of this period wait only briefly.
const BRIEF_WAIT_PERIOD: Duration = Duration::from_secs(5);

/// A checkpoint moves the write-ahead log into the database, and costs two syncs. Leaving the log
/// costs the next process a scan of it. The last process to close checkpoints a log over this size.
const MIN_CHECKPOINT_BYTES: u64 = 512 << 10;

/// The device and inode of the database and of its write-ahead log, where they exist.
type FileIds = [Option<(u64, u64)>; 2];

pub(super) struct Link {
    connection: Connection,
    layout: Arc<Layout>,
    /// The files that the connection has open.
    files: FileIds,
    /// When a full wait for the write lock timed out. While this is set, waits are brief.
    timed_out_at: Option<Instant>,
}

impl Link {
    pub fn open(layout: &Arc<Layout>) -> Result<Self> {
        Ok(Self {
            connection: open::shared(layout)?,
            layout: layout.clone(),
            files: file_ids(layout),
            timed_out_at: None,
        })
    }

    /// Whether the connection's files have been removed or replaced. SQLite would go on writing to
    /// them, where nobody else could read it.
    pub fn is_stale(&self) -> bool {
        self.files != file_ids(&self.layout)
    }

    /// Runs `work`. This fails if what it wrote went to files that are no longer the store's.
    pub fn run<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let period_is_over = |start: Instant| start.elapsed() >= BRIEF_WAIT_PERIOD;
        if self.timed_out_at.is_some_and(period_is_over) {
            self.wait_in_full()?;
        }

        let changes_before = self.connection.total_changes();
        let outcome = work(&mut self.connection);
        let has_written = outcome.is_ok() && self.connection.total_changes() > changes_before;

        if has_written && self.is_stale() {
            let ledger = self.layout.ledger();
            let problem = format!("{} was removed during a write", ledger.display());
            return Err(Error::Ledger(problem));
        }
        if has_written && Disk::of(self.layout.root()).is_tight() {
            // The write is committed, and the next one tries this again.
            let _ = self.grow_database_file();
        }
        // A successful write proves that the lock is no longer stuck.
        if has_written && self.timed_out_at.is_some() {
            self.wait_in_full()?;
        }
        if matches!(outcome, Err(Error::Locked(_))) && self.timed_out_at.is_none() {
            self.timed_out_at = Some(Instant::now());
            self.connection.busy_handler(Some(busy::wait_briefly))?;
        }
        outcome
    }

    /// Checkpoints the log if it has pages that the database's file has no room for yet.
    ///
    /// A purge must empty the log, and on a full disk it can do that only if the file need not grow.
    fn grow_database_file(&self) -> Result<()> {
        let connection = &self.connection;
        let pages: u32 = connection.pragma_query_value(None, "page_count", |row| row.get(0))?;
        let path = self.layout.ledger();
        let file = fs::metadata(&path).context("open", &path)?;
        if file.len() < u64::from(pages) * open::PAGE_BYTES {
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        Ok(())
    }

    fn wait_in_full(&mut self) -> Result<()> {
        self.timed_out_at = None;
        Ok(self.connection.busy_handler(Some(busy::wait_in_full))?)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let log = fs::metadata(self.layout.ledger_log());
        let log_is_large = log.is_ok_and(|log| log.len() > MIN_CHECKPOINT_BYTES);
        if log_is_large && !self.is_stale() {
            let no_checkpoint = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
            let _ = self.connection.set_db_config(no_checkpoint, false);
        }
    }
}

fn file_ids(layout: &Layout) -> FileIds {
    [file_id(&layout.ledger()), file_id(&layout.ledger_log())]
}

fn file_id(path: &Path) -> Option<(u64, u64)> {
    let file = fs::metadata(path).ok()?;
    Some((file.dev(), file.ino()))
}
