//! The record of one tool result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ResultId, now_ms};

/// A label only has to remind a reader of the call, and a command line can hold a whole script.
pub const MAX_LABEL_BYTES: usize = 400;

/// What the ledger knows of one result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The name of the original.
    pub id: ResultId,
    /// Where the result came from.
    pub origin: Origin,
    /// When the record was made.
    pub created_ms: u64,
    /// Whether `read_result` refuses to serve the original, because the guard withheld it.
    pub declined: bool,
    /// Whether more output may come: the command still runs, or something that it started does.
    pub open: bool,
    /// The sizes. While the result is open, its original may already be longer than they say.
    pub totals: Totals,
    /// The offset at which the last answer about a command ended.
    pub cursor: u64,
    /// The state of the command, if the result is a command's.
    pub run: Option<Run>,
    /// Identifies a command's first process. Only `toolspool-exec` interprets the text.
    pub leader: Option<String>,
}

/// Where a result came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The tool's name. Statistics are grouped by it.
    pub tool: String,
    /// The command line, file name or call id.
    pub label: String,
    /// The working directory. It is empty if the result has none.
    pub directory: String,
}

/// How many bytes a tool produced, and how many of them are on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// The bytes of standard output. A result that is not a command's has only these.
    pub stdout_bytes: u64,
    /// The bytes of standard error.
    pub stderr_bytes: u64,
    /// The size of the original's files.
    pub disk_bytes: u64,
    /// The CRC-32 of the original, if it is stored without a gap.
    pub checksum: Option<u32>,
    /// Why the store stopped taking the bytes, if it did.
    pub unstored: Option<String>,
}

/// The state of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Whether the command runs, or how it ended.
    pub status: Status,
    /// The code that the command exited with.
    pub exit_code: Option<i32>,
    /// The signal that killed the command.
    pub signal: Option<i32>,
    /// How long the command ran.
    pub elapsed_ms: u64,
    /// How long the command may run.
    pub timeout_ms: Option<u64>,
    /// Why the command did not start, did not get all of its input, or could not be ended.
    pub problem: Option<String>,
    /// How many of its processes were still alive when toolspool gave up ending them.
    #[serde(default)]
    pub survivors: u32,
}

/// Whether a command runs, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The command has not ended yet.
    Running,
    /// The command exited by itself.
    Exited,
    /// A signal killed the command.
    Signaled,
    /// toolspool ended the command at its timeout.
    TimedOut,
    /// toolspool ended the command on request, or because its owner went away.
    Stopped,
    /// The command's supervisor died, so the outcome is unknown.
    Lost,
    /// The program could not be started.
    FailedToStart,
}

impl Record {
    /// The record of a closed result that was made just now. A long label is shortened.
    pub fn new(id: ResultId, mut origin: Origin, totals: Totals) -> Self {
        let label_end = origin.label.floor_char_boundary(MAX_LABEL_BYTES);
        origin.label.truncate(label_end);
        Self {
            id,
            origin,
            created_ms: now_ms(),
            declined: false,
            open: false,
            totals,
            cursor: 0,
            run: None,
            leader: None,
        }
    }
}

impl Totals {
    /// The bytes of both streams.
    pub fn bytes(&self) -> u64 {
        self.stdout_bytes + self.stderr_bytes
    }
}

impl Run {
    /// Whether the command has ended in any way but success.
    pub fn failed(&self) -> bool {
        let succeeded = self.status == Status::Exited && self.exit_code == Some(0);
        self.status != Status::Running && !succeeded
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
