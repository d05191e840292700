//! The ways in which the store can fail.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolspool_records::{MalformedId, ResultId};

/// The outcome of a call to the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store. Each message includes its cause, since the message may be all that a
/// model is told.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store does not know this id.
    #[error("unknown id {0:?}: this store has no such result")]
    Unknown(String),
    /// Retention has removed the result.
    #[error("result {0} has expired: retention removed it")]
    Expired(ResultId),
    /// An operator has removed the result.
    #[error("result {0} was purged by an operator")]
    Purged(ResultId),
    /// More than one id starts with this prefix.
    #[error("{0:?} is the start of several ids: give more of it")]
    Ambiguous(String),
    /// No result was made in the directory that was asked about.
    #[error("there is no result from this directory yet")]
    NoLast,
    /// The result cannot be purged while its command runs.
    #[error("command {0} is still running: stop it first")]
    StillRunning(ResultId),
    /// A newer toolspool wrote the store.
    #[error(
        "the store has format version {found}, and this toolspool reads up to {known}: use a newer toolspool"
    )]
    NewerFormat {
        /// The version of the store's format.
        found: u64,
        /// The newest version that this build reads.
        known: u64,
    },
    /// An operation on a file or a directory failed.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was attempted, as a verb.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The database failed, or holds something that cannot be read.
    #[error("the store's ledger failed: {0}")]
    Ledger(String),
    /// The embedded database could not write, probably because its disk is full.
    #[error("the store's ledger failed: {0}")]
    LedgerFull(String),
    /// The wait for the embedded database's write lock timed out.
    #[error("the store's ledger is locked: another process has held its lock for {0:?}")]
    Locked(Duration),
    /// A unique key is taken, usually because another writer came first.
    #[error("the store's ledger already has that record")]
    Conflict,
    /// The object store failed.
    #[error("the store's object storage failed: {0}")]
    Objects(String),
    /// An original could not be read to its end, for an upload or for the guard.
    #[error("cannot read the original of {0}: {1}")]
    Unreadable(ResultId, io::Error),
    /// The named feature needs an embedded store, but the store is shared.
    #[error(
        "{0} stay on their own machine, and cannot use a shared store: give --store a directory"
    )]
    NotEmbedded(&'static str),
    /// A setting is wrong. The text says which one.
    #[error("{0}")]
    Setting(String),
    /// The store could not be opened earlier. The text is the message of that failure.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn is_full_disk(&self) -> bool {
        match self {
            Self::File { cause, .. } => matches!(
                cause.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            ),
            Self::LedgerFull(_) => true,
            _ => false,
        }
    }
}

impl From<MalformedId> for Error {
    fn from(MalformedId(text): MalformedId) -> Self {
        Self::Unknown(text)
    }
}

/// Adds context to an I/O error.
pub(crate) trait FileContext<T> {
    /// Turns an error into one that reads "cannot `action` `path`: cause".
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> FileContext<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
