//! The ways in which starting or following a command can fail.

use std::io;
use std::path::PathBuf;

use toolspool_records::{MalformedId, ResultId, Status};

/// The result of an operation on commands.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on commands failed. A command that fails is not an error: its receipt has its
/// status.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or has no such result.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// The command's output could not be read or shown.
    #[error(transparent)]
    Results(#[from] toolspool_results::Error),
    /// The job is not valid, for the reason given.
    #[error("{0}")]
    Job(String),
    /// The command was not started, or did not take its input, for the reason given.
    #[error("{0}")]
    Refused(String),
    /// The pattern to wait for does not parse.
    #[error("`until` is not a valid regular expression: {0}")]
    Until(regex::Error),
    /// The id names a result that no command produced.
    #[error("result {0} is not a command: read it instead")]
    NotACommand(ResultId),
    /// `last` was given to a call that acts on a command, and may mean somebody else's.
    #[error("`last` may be another agent's command, so give the id of the one that you mean:\n{0}")]
    AmbiguousLast(String),
    /// `last` was given to a call that acts on a command, and has ended while others still run.
    #[error("`last` has ended and these still run, so give the id of the one that you mean:\n{0}")]
    LastHasEnded(String),
    /// Input was sent to a command that has ended.
    #[error("command {0} has ended (status={1}), so it takes no input")]
    Ended(ResultId, Status),
    /// A poll asked for output that does not exist yet.
    #[error("cursor {cursor} is past the end of the output, which is at {end}")]
    PastEnd {
        /// The offset that was asked for.
        cursor: u64,
        /// The length of the output.
        end: u64,
    },
    /// The supervisor could not be started, or stopped answering.
    #[error("the command's supervisor failed: {0}")]
    Supervisor(io::Error),
    /// The supervisor is alive, but this process may not connect to it or signal it, as from inside
    /// a sandbox.
    #[error(
        "command {0} is running, but its supervisor cannot be reached from here, as happens in a \
         sandbox. It can still be polled and read"
    )]
    OutOfReach(ResultId),
    /// A stop was asked for, and the supervisor did not report the end in time.
    #[error("command {0} was told to stop, but its supervisor does not answer")]
    NotStopped(ResultId),
    /// The supervisor program at this path speaks another version of the protocol than this
    /// process, so no command can start.
    #[error(
        "the command was not started: {} is another version of toolspool than the running server, \
         as happens after an upgrade. Restart the server, or install the version that it uses",
        .0.display()
    )]
    SupervisorReplaced(PathBuf),
    /// The command runs under a supervisor that speaks another version of the protocol. It can
    /// still be polled, read and stopped.
    #[error(
        "command {id} was started by another version of toolspool, so this one can poll, read and \
         stop it, but cannot send to it"
    )]
    OtherVersion {
        /// The command's id.
        id: ResultId,
    },
    /// The caller's [`Cancel`](crate::Cancel) fired before the answer was given.
    #[error("the call was cancelled")]
    Cancelled,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Results(error.into())
    }
}

impl From<MalformedId> for Error {
    fn from(error: MalformedId) -> Self {
        Self::Store(error.into())
    }
}
