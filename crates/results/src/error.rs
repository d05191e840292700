use std::fmt::Display;
use std::io;

use toolspool_records::{MalformedId, ResultId};
use toolspool_view::{Budget, PointerError, note};

/// Claude Code cuts an error result at 10,000 characters, and keeps no copy.
pub const MAX_MESSAGE_BYTES: usize = 9_900;

/// A reason inside a note must leave room for the view, even in the least budget.
const MAX_REASON_BYTES: usize = 260;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error(transparent)]
    Pointer(#[from] PointerError),
    #[error("cannot read the original: {0}")]
    Original(io::Error),
    #[error("cannot read the input: {0}")]
    Input(io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error("{0}")]
    Damaged(String),
    #[error("result {0} is kept for an operator, and cannot be read until one restores it")]
    Declined(ResultId),
    #[error("{0:?} is not a range of lines: write it as 120-180, 120- or 120, counting from 1")]
    Lines(String),
    #[error("{unit} {asked} is past the end, which is at {unit} {last}")]
    PastEnd {
        unit: &'static str,
        asked: u64,
        last: u64,
    },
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

/// An error's message within the budget, and within what clients show of an error.
pub fn bounded_message(error: &dyn Display, budget: Budget) -> String {
    let lines: Vec<_> = error.to_string().lines().map(str::to_owned).collect();
    let (first, rest) = lines.split_at(lines.len().min(budget.lines() / 2));
    let message = [
        first,
        rest.last().map(std::slice::from_ref).unwrap_or_default(),
    ]
    .concat()
    .join("\n");
    keep_ends(&message, budget.bytes().min(MAX_MESSAGE_BYTES))
}

pub(crate) fn brief(reason: &str) -> String {
    keep_ends(reason, MAX_REASON_BYTES)
}

/// A message quotes its subject in the middle, and gives the cause at one end or the other.
fn keep_ends(message: &str, bytes: usize) -> String {
    if message.len() <= bytes {
        return message.to_owned();
    }
    let cut = note("cut");
    let half = bytes.saturating_sub(cut.len()) / 2;
    let (start, end) = (
        message.floor_char_boundary(half),
        message.ceil_char_boundary(message.len() - half),
    );
    [&message[..start], cut.trim_end(), &message[end..]].concat()
}
