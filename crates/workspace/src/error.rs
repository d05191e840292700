//! Why a call on the workspace fails.

use std::io;
use std::path::PathBuf;

use crate::plan::Mismatch;

/// The result of a call on the workspace.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A call that returns an error has changed no file.
///
/// Each message includes its cause, because the message may be all that a model is told.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store could not be read or written.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// No answer could be made, for example because a line range or a pattern is not valid.
    #[error(transparent)]
    Results(#[from] toolspool_results::Error),
    /// This text is not in the form of a [`MountSpec`](crate::MountSpec).
    #[error("{0:?} is not a mount: write NAME=DIR, NAME=DIR:ro or NAME=DIR:auto")]
    MountSyntax(String),
    /// This text cannot be the name of a mount or a branch.
    #[error("{0:?} is not a name: use up to 64 letters, digits, '.', '_' and '-'")]
    Name(String),
    /// The two mounts with these names have the same name or the same directory.
    #[error("the mounts {0} and {1} have the same name or the same directory")]
    MountedTwice(String, String),
    /// The settings have no mount.
    #[error("there is no mount: give one with --mount NAME=DIR, or in the settings file")]
    NoMount,
    /// A path starts with neither the name nor the directory of a mount.
    #[error("{path:?} is in no mount: a path is NAME/relative, and the mounts are {mounts}")]
    UnknownMount {
        /// The path as it was given.
        path: String,
        /// The names of the mounts, separated by commas.
        mounts: String,
    },
    /// A mount's directory cannot be opened.
    #[error("the mount {mount} is unavailable: cannot open {}: {cause}", directory.display())]
    RootMissing {
        /// The mount's name.
        mount: String,
        /// The mount's directory.
        directory: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// Another directory has taken the place of a mount's directory.
    #[error(
        "the mount {mount} is unavailable: {} was replaced by another directory; if that was meant, sync with accept_root",
        directory.display()
    )]
    RootReplaced {
        /// The mount's name.
        mount: String,
        /// The mount's directory.
        directory: PathBuf,
    },
    /// The call may not use this path, for example because it leads out of its mount.
    #[error("{path} is refused: {reason}")]
    Refused {
        /// The refused path.
        path: String,
        /// Why the path is refused.
        reason: &'static str,
    },
    /// This path has neither a file nor a draft.
    #[error("{0} does not exist")]
    NotFound(String),
    /// The deletion of this file has been drafted.
    #[error("{0} has a pending deletion: sync with this path and discard to take it back")]
    PendingDeletion(String),
    /// A file or a directory could not be read.
    #[error("cannot see {path}: {cause}")]
    Unseen {
        /// The path that could not be read.
        path: String,
        /// The operating system's error.
        cause: io::Error,
    },
    /// An edit does not apply to its file.
    #[error("{path} was not edited: {mismatch}")]
    Edit {
        /// The file's path.
        path: String,
        /// Why the edit does not apply.
        mismatch: Mismatch,
    },
    /// This file cannot be edited, because its draft is in conflict.
    #[error("{0} is in conflict: read it to see both sides, then write the whole file")]
    InConflict(String),
    /// The call would erase changes in this file's draft that the reader has not seen.
    #[error(
        "{0} has a draft with changes that you have not read and that this call would erase: read it, then try again with based_on set to that read's id"
    )]
    UnreadDraft(String),
    /// The call names no read, and would erase work if it is built on the oldest.
    #[error(
        "{0} was not changed: it has been read more than once, perhaps by other agents, and this call would erase what an earlier read did not show. Try again with based_on set to the id of your own last read or write of it"
    )]
    AmbiguousRead(String),
    /// The id that a call is said to be built on is not that of a read or a write of its file.
    #[error(
        "{path} was not changed: based_on={id} is not a recent read or write of it. Read it, then try again with that read's id"
    )]
    UnknownRead {
        /// The file's path.
        path: String,
        /// The id that was given.
        id: String,
    },
    /// A whole write would erase a part of the file that its read did not show.
    #[error(
        "{path} was not written: you have not been shown all of it, and this would erase the rest. Edit it, or read on from offset={offset}, or set replace_unread"
    )]
    PartlyRead {
        /// The file's path.
        path: String,
        /// The first byte that was not shown.
        offset: u64,
    },
    /// A whole write drops most of what a read of a part did not show, and names no whole read.
    #[error(
        "{0} was not written: a read showed only a part of it, and this would erase most of the rest. If you have read all of it, try again with based_on set to the id of that read, or of its last page; if not, edit it"
    )]
    DropsUnshown(String),
    /// A whole write would put text in place of this file's bytes that are not UTF-8.
    #[error(
        "{0} was not written: it has bytes that are not UTF-8, which you were shown as \\xNN and which this would replace. Edit it, or set replace_unread to change its encoding"
    )]
    NotUtf8(String),
    /// A write that is to end this file's conflict still has the conflict's markers.
    #[error(
        "{0} was not written: the text still has the conflict's markers. Keep what is right of both sides, without them"
    )]
    HasMarkers(String),
    /// A mount is not on the branch that the call was made for.
    #[error(
        "nothing was changed: this call is for the branch {named}, and the mount {mount} is on {current}"
    )]
    LeftBranch {
        /// The mount's name.
        mount: String,
        /// The branch that the call was made for.
        named: String,
        /// The branch that the mount is on.
        current: String,
    },
    /// A branch with this name exists already.
    #[error("the branch {0} exists already")]
    BranchExists(String),
    /// No mount has the branch that was asked for.
    #[error("there is no branch {name}: the branches are {branches}")]
    UnknownBranch {
        /// The name that was asked for.
        name: String,
        /// The names of the branches, separated by commas.
        branches: String,
    },
    /// The journal has no call that can be undone.
    #[error("there is nothing to undo")]
    NothingToUndo,
    /// No step of a call could be undone.
    #[error("call {call} was not undone (to undo another, give its id from the log): {reasons}")]
    NotUndone {
        /// The call's id.
        call: String,
        /// Why each step was skipped, separated by semicolons.
        reasons: String,
    },
    /// A glob is not valid.
    #[error("the glob is not valid: {0}")]
    Glob(#[from] globset::Error),
}

impl Error {
    /// Whether a whole mount is unavailable. A call over all mounts reports that in its answer, and
    /// goes on with the other mounts.
    pub(crate) fn is_unavailable(&self) -> bool {
        matches!(self, Self::RootMissing { .. } | Self::RootReplaced { .. })
    }
}
