//! Why a result could not be stored or read, and how to fit the reason into an answer.

use std::fmt::Display;
use std::io;

use toolspool_records::{MalformedId, ResultId};
use toolspool_view::{Budget, PointerError, note};

/// The maximum length of an error's message. Claude Code cuts an error result at 10,000 characters,
/// and keeps no copy of the rest.
pub const MAX_MESSAGE_BYTES: usize = 9_900;

/// A reason inside a note must leave room for the view, even in the minimum budget.
const MAX_REASON_BYTES: usize = 260;

/// A `Result` whose error is this crate's [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a result could not be viewed, read or listed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or it does not have the result.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// The JSON pointer leads to no value.
    #[error(transparent)]
    Pointer(#[from] PointerError),
    /// Reading the stored bytes failed.
    #[error("cannot read the original: {0}")]
    Original(io::Error),
    /// Reading the stream that was to be viewed failed.
    #[error("cannot read the input: {0}")]
    Input(io::Error),
    /// Writing the bytes of a raw read failed.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    /// The original differs from its record. The text says how.
    #[error("{0}")]
    Damaged(String),
    /// The guard withheld the result, and an agent may not read it back.
    #[error("result {0} is kept for an operator, and cannot be read until one restores it")]
    Declined(ResultId),
    /// The text is not a range of lines.
    #[error("{0:?} is not a range of lines: write it as 120-180, 120- or 120, counting from 1")]
    Lines(String),
    /// A read asked for the last 0 lines.
    #[error("tail must be at least 1")]
    EmptyTail,
    /// A read would start past the end of the text.
    #[error("{unit} {asked} is past the end, which is at {unit} {last}")]
    PastEnd {
        /// What the two numbers count: `line` or `offset`.
        unit: &'static str,
        /// Where the read was to start.
        asked: u64,
        /// Where the text ends.
        last: u64,
    },
    /// The pattern of a search does not compile. The text says why.
    #[error("the pattern is not a valid regular expression: {0}")]
    Pattern(String),
}

impl From<MalformedId> for Error {
    fn from(error: MalformedId) -> Self {
        Self::Store(error.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Original(error)
    }
}

/// Returns an error's message, shortened to fit both the budget and [`MAX_MESSAGE_BYTES`].
pub fn bounded_message(error: &dyn Display, budget: Budget) -> String {
    let message = error.to_string();
    let mut lines: Vec<&str> = message.lines().collect();

    // A message with too many lines is cut to its first lines and its last one.
    let max_first_lines = budget.lines() / 2;
    if lines.len() > max_first_lines {
        lines.drain(max_first_lines..lines.len() - 1);
    }
    cut_middle(&lines.join("\n"), budget.bytes().min(MAX_MESSAGE_BYTES))
}

/// Shortens a reason so that it can stand inside a note.
pub(crate) fn brief(reason: &str) -> String {
    cut_middle(reason, MAX_REASON_BYTES)
}

/// Shortens a message to `max_bytes`. The middle goes, because a long message quotes its subject
/// there, and gives the cause at one end or the other.
fn cut_middle(message: &str, max_bytes: usize) -> String {
    if message.len() <= max_bytes {
        return message.to_owned();
    }
    let cut_note = note("cut");
    let bytes_per_end = max_bytes.saturating_sub(cut_note.len()) / 2;

    let cut_start = message.floor_char_boundary(bytes_per_end);
    let cut_end = message.ceil_char_boundary(message.len() - bytes_per_end);
    let before = &message[..cut_start];
    let after = &message[cut_end..];
    [before, cut_note.trim_end(), after].concat()
}
