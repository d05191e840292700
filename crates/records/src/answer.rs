//! The records of what toolspool said about its results.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use toolspool_view::Stream;

/// What an answer was for. Statistics count the two kinds apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The answer stood for a tool's output.
    View {
        /// How many bytes of that output no earlier answer had covered.
        produced: u64,
    },
    /// The answer was a deliberate read of the original.
    Page,
}

/// The bytes of an original that one answer showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// The stream whose own offsets `ranges` are in. With `None` they count both streams.
    pub stream: Option<Stream>,
    /// The ranges are in ascending order, and do not overlap.
    pub ranges: Vec<Range<u64>>,
}

impl Shown {
    /// Ranges in the offsets of the whole original.
    pub fn of(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self {
            stream: None,
            ranges: ranges.into_iter().collect(),
        }
    }
}

/// One answer that toolspool gave.
///
/// The length and the digest are a fingerprint of its text, by which the guard recognises the
/// answer inside a later request. Both leave out trailing white space, because clients trim it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AnswerRecord {
    /// The length of the text.
    pub bytes: usize,
    /// The BLAKE3 hash of the text.
    pub digest: [u8; 32],
    /// Whether the answer was a deliberate read of the original.
    pub page: bool,
    /// The budget that the answer was made for, in bytes.
    pub budget: usize,
    /// The answer's kept fields, as a JSON object.
    pub kept_fields: Option<String>,
    /// What the answer showed. Format 1 of the store did not record this.
    pub shown: Option<Shown>,
}

impl AnswerRecord {
    /// Whether `text` starts with this answer.
    pub fn starts(&self, text: &str) -> bool {
        let Some(start) = text.as_bytes().get(..self.bytes) else {
            return false;
        };
        blake3::hash(start) == self.digest
    }
}

/// The tool of the results with which a set-up is tried. No model gets them, so they count in no
/// [`Usage`].
pub const TRIAL_TOOL: &str = "toolspool setup";

/// The bytes that one tool moved on one day.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Days since the Unix epoch, in UTC.
    pub day: u64,
    /// The tool's name.
    pub tool: String,
    /// How many answers were given.
    pub answers: u64,
    /// The bytes that the tool produced.
    pub produced: u64,
    /// The bytes that were sent in their place.
    pub shown: u64,
    /// The bytes of the pages that were read afterwards.
    pub read_back: u64,
    /// How many results got a view in place of a known cut by the client.
    pub client_cuts: u64,
    /// The bytes that those cuts would have left out.
    pub client_cut_bytes: u64,
    /// How many of those views showed a failure that the cut would have left out.
    pub failures_shown: u64,
}
