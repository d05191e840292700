use std::io;

use toolspool_records::{ResultId, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error(transparent)]
    Results(#[from] toolspool_results::Error),
    #[error("{0}")]
    Job(String),
    #[error("{0}")]
    Refused(String),
    #[error("`until` is not a valid regular expression: {0}")]
    Until(regex::Error),
    #[error("result {0} is not a command: read it instead")]
    NotACommand(ResultId),
    #[error("command {0} has ended (status={1}), so it takes no input")]
    Ended(ResultId, Status),
    #[error("cursor {cursor} is past the end of the output, which is at {end}")]
    PastEnd { cursor: u64, end: u64 },
    #[error("the command's supervisor failed: {0}")]
    Supervisor(io::Error),
    #[error("command {0} is running, but its supervisor cannot be reached from here")]
    OutOfReach(ResultId),
    #[error("the call was cancelled")]
    Cancelled,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Results(error.into())
    }
}
