//! What a supervisor and its peers say to each other.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolspool_records::{Origin, Record, Status};
use toolspool_store::{Retention, Unstored};

use crate::Input;

/// A peer has one request outstanding at most: a new one replaces a [`Request::Watch`] that is still unanswered.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Only from the owner, to an idle supervisor.
    Start(Box<Start>),
    State,
    Watch(Until),
    /// The last request on its link, answered once the bytes are taken or `patience` has run out.
    Send {
        bytes: Vec<u8>,
        eof: bool,
        patience: Duration,
    },
    Signal(i32),
    Stop,
    /// From the owner: no other command will follow. Unless `detach` is set, this one still ends with the owner.
    Retire {
        detach: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    State(Box<State>),
    Refused(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    /// The store's directory and limits, or why the owner has no store.
    pub store: Result<(OsString, Retention), String>,
    pub origin: Origin,
    pub launch: Launch,
    pub timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub argv: Vec<OsString>,
    pub cwd: Option<OsString>,
    pub env: Vec<(String, String)>,
    pub input: Input,
    pub pty: bool,
}

/// When a watch is answered. It always is once the record is closed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Until {
    /// Once the output is longer than this.
    pub beyond: u64,
    /// Once the command itself has ended, whatever it left in the background.
    pub ended: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    pub record: Record,
    /// Whether the ledger has the record. If not, `unstored` has all that there is of the output.
    pub listed: bool,
    pub unstored: Option<Unstored>,
    /// Recent input that the terminal may repeat. It is never stored.
    pub echoes: Vec<Echo>,
    /// The supervisor has no child left, and can take another command.
    pub idle: bool,
}

/// One line of input, and the length of the output when it was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Echo {
    pub offset: u64,
    pub text: String,
}

impl State {
    /// The state as the ledger has it.
    pub fn of(record: Record) -> Self {
        Self {
            record,
            listed: true,
            unstored: None,
            echoes: Vec::new(),
            idle: false,
        }
    }
}

impl Until {
    pub fn holds(self, record: &Record) -> bool {
        !record.open || record.totals.bytes() > self.beyond || self.ended && !is_running(record)
    }
}

pub(crate) fn is_running(record: &Record) -> bool {
    record
        .run
        .as_ref()
        .is_some_and(|run| run.status == Status::Running)
}
