//! The places where an original reports a failure, and whether each reached the reader.

use std::io;
use std::ops::Range;

use toolspool_view::{Source, clean, failures};

use super::marks::{Fate, Marks};
use crate::secrets::Masker;

/// The search of an original, or of one of its ends, stops after this many failures.
const MAX_FOUND: usize = 2000;

/// The page lists this many of the failures that were sent, and this many of the others.
const MAX_LISTED: usize = 5;

/// A line or a JSON member that reports a failure.
pub(crate) struct Failure {
    pub range: Range<u64>,
    pub line: u64,
    pub text: String,
    pub fate: Fate,
}

pub(crate) struct Failures {
    /// The failures that the page lists, in the order of the original.
    pub listed: Vec<Failure>,
    /// Whether more were found.
    pub has_more: bool,
    /// Whether the middle of the original was not searched.
    pub is_partial: bool,
}

impl Failures {
    /// Searches all of `source`, or only its ends if it is longer than `max_bytes`.
    pub(super) fn find(
        source: &dyn Source,
        marks: &Marks,
        max_bytes: u64,
        masker: &mut Masker,
    ) -> io::Result<Self> {
        let len = source.len();
        let is_partial = len > max_bytes;
        let found = if is_partial {
            let at_start = failures(source, 0..max_bytes / 2, MAX_FOUND)?;
            let at_end = failures(source, len - max_bytes / 2..len, MAX_FOUND)?;
            [at_start, at_end].concat()
        } else {
            failures(source, 0..len, MAX_FOUND)?
        };

        let found_count = found.len();
        let (sent, unsent): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|range| marks.fate_of(range).is_sent());
        let mut ranges = [first_and_last(sent), first_and_last(unsent)].concat();
        ranges.sort_by_key(|range| range.start);

        let mut listed = Vec::new();
        for range in ranges {
            listed.push(Failure {
                line: source.line_at(range.start)?,
                text: clean(&masker.read(source, range.clone())?),
                fate: marks.fate_of(&range),
                range,
            });
        }
        Ok(Self {
            has_more: listed.len() < found_count,
            listed,
            is_partial,
        })
    }
}

/// Keeps the first few, which hold the cause, and the last, which often sums up.
fn first_and_last(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    if ranges.len() > MAX_LISTED {
        ranges.drain(MAX_LISTED - 1..ranges.len() - 1);
    }
    ranges
}
