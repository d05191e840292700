use std::io;
use std::path::PathBuf;

use crate::plan::Mismatch;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete, cause included, since it may be all that a model is told. A call that fails with one of
/// these has changed no file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error(transparent)]
    Results(#[from] toolspool_results::Error),
    #[error("{0:?} is not a mount: write NAME=DIR, NAME=DIR:ro or NAME=DIR:auto")]
    MountSyntax(String),
    #[error("{0:?} is not a name: use up to 64 letters, digits, '.', '_' and '-'")]
    Name(String),
    #[error("the mounts {0} and {1} have the same name or the same directory")]
    MountedTwice(String, String),
    #[error("there is no mount: give one with --mount NAME=DIR, or in the settings file")]
    NoMount,
    #[error("{path:?} is in no mount: a path is NAME/relative, and the mounts are {mounts}")]
    UnknownMount { path: String, mounts: String },
    #[error("the mount {mount} is unavailable: cannot open {}: {cause}", directory.display())]
    RootMissing {
        mount: String,
        directory: PathBuf,
        cause: io::Error,
    },
    #[error(
        "the mount {mount} is unavailable: {} was replaced by another directory; if that was meant, sync with accept_root",
        directory.display()
    )]
    RootReplaced { mount: String, directory: PathBuf },
    #[error("{path} is refused: {reason}")]
    Refused { path: String, reason: &'static str },
    #[error("{0} does not exist")]
    NotFound(String),
    #[error("{0} has a pending deletion: sync with this path and discard to take it back")]
    PendingDeletion(String),
    #[error("cannot see {path}: {cause}")]
    Unseen { path: String, cause: io::Error },
    #[error("{path} was not edited: {mismatch}")]
    Edit { path: String, mismatch: Mismatch },
    #[error("{0} is in conflict: read it to see both sides, then write the whole file")]
    InConflict(String),
    #[error(
        "{0} has a draft with changes that you have not read and that this call would erase: read it, then try again"
    )]
    UnreadDraft(String),
    #[error(
        "nothing was changed: this call is for the branch {named}, and the mount {mount} is on {current}"
    )]
    LeftBranch {
        mount: String,
        named: String,
        current: String,
    },
    #[error("the branch {0} exists already")]
    BranchExists(String),
    #[error("there is no branch {name}: the branches are {branches}")]
    UnknownBranch { name: String, branches: String },
    #[error("there is nothing to undo")]
    NothingToUndo,
    #[error("call {call} was not undone (to undo another, give its id from the log): {reasons}")]
    NotUndone { call: String, reasons: String },
    #[error("the glob is not valid: {0}")]
    Glob(#[from] globset::Error),
}

impl Error {
    /// Whether the whole mount could not be seen, which a call over the mount reports and does not fail for.
    pub(crate) fn is_unavailable(&self) -> bool {
        matches!(self, Self::RootMissing { .. } | Self::RootReplaced { .. })
    }
}
