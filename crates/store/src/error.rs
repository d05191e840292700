use std::io;
use std::path::{Path, PathBuf};

use toolspool_records::{MalformedId, ResultId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete, cause included, since it may be all that a model is told.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown id {0:?}: this store has no such result")]
    Unknown(String),
    #[error("result {0} has expired: retention removed it")]
    Expired(ResultId),
    #[error("result {0} was purged by an operator")]
    Purged(ResultId),
    #[error("{0:?} is the start of several ids: give more of it")]
    Ambiguous(String),
    #[error("there is no result from this directory yet")]
    NoLast,
    #[error("command {0} is still running: stop it first")]
    StillRunning(ResultId),
    #[error("{0} commands are already running, which is the limit")]
    TooManyCommands(usize),
    #[error(
        "the store has format version {found}, and this toolspool reads up to {known}: use a newer toolspool"
    )]
    NewerFormat { found: u64, known: u64 },
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("the store's ledger failed: {0}")]
    Ledger(String),
    #[error("the store's ledger failed: {0}")]
    LedgerFull(String),
    #[error("the store's ledger is locked: another process has held its lock for {0:?}")]
    Locked(std::time::Duration),
    /// A unique key is taken, as when another writer came first.
    #[error("the store's ledger already has that record")]
    Conflict,
    #[error("the store's object storage failed: {0}")]
    Objects(String),
    #[error("cannot read the original of {0}: {1}")]
    Unreadable(ResultId, io::Error),
    #[error(
        "{0} stay on their own machine, and cannot use a shared store: give --store a directory"
    )]
    NotEmbedded(&'static str),
    #[error("{0}")]
    Setting(String),
    /// Stands for an earlier failure to open the store.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn is_full_disk(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self {
            Self::File { cause, .. } => matches!(cause.kind(), StorageFull | QuotaExceeded),
            other => matches!(other, Self::LedgerFull(_)),
        }
    }
}

impl From<MalformedId> for Error {
    fn from(MalformedId(text): MalformedId) -> Self {
        Self::Unknown(text)
    }
}

/// Names the file in an I/O error.
pub(crate) trait OnFile<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> OnFile<T> for io::Result<T> {
    fn on(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
