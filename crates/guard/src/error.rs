//! The ways in which a call to the guard can fail.

use toolspool_records::batches::{BatchId, State};

/// The outcome of a call to the guard or to its ledger.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to the guard failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// toolspool's store failed.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// A host's own ledger failed. [`Error::ledger`] makes this variant.
    #[error(transparent)]
    Ledger(Box<dyn std::error::Error + Send + Sync>),
    /// The view of a large result could not be made.
    #[error("cannot make a view: {0}")]
    View(std::io::Error),
    /// No batch has an id that starts with this text.
    #[error("unknown batch {0:?}: `toolspool guard log` lists them")]
    UnknownBatch(String),
    /// Several batches have an id that starts with this text.
    #[error("{0:?} is the start of several batches' ids: give more of it")]
    AmbiguousBatch(String),
    /// The batch cannot be restored, because it is in this other state.
    #[error("batch {0} is {1}, not withheld")]
    NotWithheld(BatchId, State),
    /// The batch cannot be unstuck, because no part of its results is sent any more.
    #[error("batch {0} is withheld already, and has no kept fields to drop")]
    FullyWithheld(BatchId),
    /// The batch cannot be resumed, because its host said that it keeps the results itself.
    #[error("the results of batch {0} were not stored, because its host keeps them")]
    NotStored(BatchId),
    /// No batch was named for unsticking, and the guard found none to choose.
    #[error(
        "no stuck conversation has a batch left to withhold: name a batch, or look for the cause in the messages"
    )]
    NothingToUnstick,
}

impl Error {
    /// Wraps the error, or the message, of a host's own [`Ledger`](crate::Ledger).
    pub fn ledger(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Ledger(cause.into())
    }
}
