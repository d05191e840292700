//! What the ledger knows of one result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ledger::{FromValue, Row, Value};
use crate::{Original, Result, ResultId, now_ms};

/// A label only has to remind a reader of the call, and a command can hold a whole script.
const LABEL_BYTES: usize = 400;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: ResultId,
    pub origin: Origin,
    pub created_ms: u64,
    /// The guard withheld a page of it, so `read_result` does not serve it.
    pub declined: bool,
    /// A supervisor may still append: the command runs, or something that it started does.
    pub open: bool,
    /// While the result is open, its original is ahead of these.
    pub totals: Totals,
    /// Where the last answer ended.
    pub cursor: u64,
    /// Present for a command.
    pub run: Option<Run>,
    /// Identifies a command's first process, in a form that only its supervisor's kind reads.
    pub leader: Option<String>,
}

/// Where a result came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub tool: String,
    /// The command line, file name or call id.
    pub label: String,
    /// The working directory, or nothing.
    pub directory: String,
}

/// What was produced, and how much of it is on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub stdout_bytes: u64,
    pub stderr_bytes: u64,
    pub disk_bytes: u64,
    /// CRC-32 of an original that has no gap.
    pub checksum: Option<u32>,
    /// Why the store stopped taking the bytes.
    pub unstored: Option<String>,
}

/// The state of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub status: Status,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub elapsed_ms: u64,
    pub timeout_ms: Option<u64>,
    /// Why it did not start, or did not get all of its input.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Exited,
    Signaled,
    TimedOut,
    Stopped,
    Lost,
    FailedToStart,
}

impl Record {
    pub(crate) const COLUMNS: &str = "id, tool, label, directory, created_ms, declined, open, \
        stdout_bytes, stderr_bytes, disk_bytes, checksum, unkept, cursor, run, leader";

    pub fn new(id: ResultId, mut origin: Origin, totals: Totals) -> Self {
        origin
            .label
            .truncate(origin.label.floor_char_boundary(LABEL_BYTES));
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

    /// Brings the byte counts of an open result up to its original.
    pub fn catch_up_with(&mut self, original: &Original) {
        if self.open && self.totals.unstored.is_none() {
            self.totals = original.totals();
        }
    }

    /// Reads [`Self::COLUMNS`].
    pub(crate) fn from_row(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            origin: Origin {
                tool: row.take()?,
                label: row.take()?,
                directory: row.take()?,
            },
            created_ms: row.take()?,
            declined: row.take()?,
            open: row.take()?,
            totals: Totals {
                stdout_bytes: row.take()?,
                stderr_bytes: row.take()?,
                disk_bytes: row.take()?,
                checksum: row.take()?,
                unstored: row.take()?,
            },
            cursor: row.take()?,
            run: row.take()?,
            leader: row.take()?,
        })
    }
}

impl Totals {
    pub fn bytes(&self) -> u64 {
        self.stdout_bytes + self.stderr_bytes
    }
}

impl Run {
    /// Whether the command has ended in any way but success.
    pub fn failed(&self) -> bool {
        self.status != Status::Running && (self.status, self.exit_code) != (Status::Exited, Some(0))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl From<&Run> for Value {
    fn from(run: &Run) -> Self {
        Self::Text(serde_json::to_string(run).expect("a run is plain data"))
    }
}

impl FromValue for Run {
    fn from_value(value: Value) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?).ok()
    }
}
