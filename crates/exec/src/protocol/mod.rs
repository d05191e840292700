//! The messages between a supervisor and its peers.
//!
//! Messages are encoded with postcard, which does not describe itself: bytes of another layout
//! can decode to a wrong message. So every [`frame`] carries [`VERSION`].

pub(crate) mod frame;
#[cfg(test)]
mod golden;

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolspool_records::{Origin, Record, Status};
use toolspool_store::{Retention, Unstored};

use crate::Input;

/// Raise this whenever the encoding or the meaning of a message changes, also through a type of
/// another crate such as [`Record`]. The test in `golden.rs` notices a change of encoding.
const VERSION: u32 = 3;

/// What a peer asks of a supervisor.
///
/// A peer has at most one request outstanding. A new request replaces a [`Request::Watch`] that is
/// still unanswered.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Starts a command. Only the owner sends this, and only to an idle supervisor.
    Start(Box<Start>),
    /// Asks for the state now.
    State,
    /// Asks for the state once a condition holds.
    Watch(Until),
    /// Writes to the command's standard input. This is the last request on its link. It is
    /// answered once the command has taken the bytes, or after `timeout`.
    Send {
        bytes: Vec<u8>,
        eof: bool,
        timeout: Duration,
    },
    /// Sends a signal to the command's process group.
    Signal(i32),
    /// Begins to end the command's tree.
    Stop,
    /// The owner says that no other command will follow. The current command still ends when the
    /// owner does, unless `detach` is set.
    Retire { detach: bool },
    /// The owner adds a link, whose socket follows this frame. This has no reply, and does not
    /// replace an outstanding request.
    Connect,
}

/// What a supervisor answers.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    State(Box<State>),
    /// The request was not carried out, for the reason given.
    Refused(String),
}

/// All that a supervisor needs to run one command.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    /// The store's directory and retention, or the reason why the owner has no store.
    pub store: Result<(OsString, Retention), String>,
    pub origin: Origin,
    pub launch: Launch,
    pub timeout: Option<Duration>,
}

/// How to spawn a command's first process.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub argv: Vec<OsString>,
    pub cwd: Option<OsString>,
    pub env: Vec<(String, String)>,
    pub input: Input,
    pub pty: bool,
    pub merge_streams: bool,
}

/// When a watch is answered. Every watch is also answered when the command's record closes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Until {
    /// The watch is answered once the output is longer than this.
    pub longer_than: u64,
    /// Whether the watch is answered once the command itself has ended, even if something that it
    /// started runs on.
    pub ended: bool,
    /// Whether the watch is answered once the command is at a prompt.
    pub prompt: bool,
}

/// What is known of a command at one moment.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    pub record: Record,
    /// Whether the ledger has the record. If not, `unstored` is all that there is of the output.
    pub in_ledger: bool,
    /// What the supervisor holds in memory of the output that the store could not take.
    pub unstored: Option<Unstored>,
    /// Recent input that the terminal may repeat. This list is never stored.
    pub echoes: Vec<Echo>,
    /// Whether the command has printed a prompt, and waits for input.
    pub at_prompt: bool,
    /// Whether the supervisor has no child left, and so can take another command.
    pub idle: bool,
}

/// One line of input to a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Echo {
    /// The length of the output when the line was sent.
    pub offset: u64,
    pub text: String,
}

impl State {
    /// The state of a command as far as the ledger knows it.
    pub fn from_ledger(record: Record) -> Self {
        Self {
            record,
            in_ledger: true,
            unstored: None,
            echoes: Vec::new(),
            at_prompt: false,
            idle: false,
        }
    }
}

impl Until {
    /// Only the closing of the record meets this condition.
    pub const CLOSED: Self = Self {
        longer_than: u64::MAX,
        ended: false,
        prompt: false,
    };

    pub fn is_met_by(self, record: &Record, at_prompt: bool) -> bool {
        let has_grown = record.totals.bytes() > self.longer_than;
        let has_ended = self.ended && !is_running(record);
        let has_prompted = self.prompt && at_prompt;
        !record.open || has_grown || has_ended || has_prompted
    }
}

/// Whether the command itself still runs. Its record can stay open for longer.
pub(crate) fn is_running(record: &Record) -> bool {
    record
        .run
        .as_ref()
        .is_some_and(|run| run.status == Status::Running)
}
