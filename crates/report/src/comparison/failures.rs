//! The places where an original reports a failure, and whether each reached the reader.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use toolspool_view::{Source, bytes_of, clean, failures};

use super::Detail;
use super::marks::{Fate, Marks};
use crate::secrets::Masker;

/// A search that has found too many failures still reads this much of the end, which has the outcome.
const END_BYTES: u64 = 64 << 10;

/// The page lists this many failures that differ only in their numbers and signs.
const MAX_ALIKE: usize = 2;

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
    /// Whether a part of the original was not searched.
    pub is_partial: bool,
}

impl Failures {
    /// Searches as much of `source` as `detail` allows.
    pub(super) fn find(
        source: &dyn Source,
        marks: &Marks,
        detail: Detail,
        masker: &mut Masker,
    ) -> io::Result<Self> {
        let mut search = Search {
            source,
            max_failures: detail.max_failures,
            found: Vec::new(),
            is_partial: false,
        };
        let len = source.len();
        if len > detail.max_searched_bytes {
            let end_bytes = detail.max_searched_bytes / 2;
            search.add(0..end_bytes)?;
            search.add(len - end_bytes..len)?;
            search.is_partial = true;
        } else {
            search.add(0..len)?;
        }
        let Search {
            found, is_partial, ..
        } = search;

        let found_count = found.len();
        let (sent, unsent): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|range| marks.fate_of(range).is_sent());
        let mut ranges = first_and_last(varied(source, sent)?);
        ranges.extend(first_and_last(varied(source, unsent)?));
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

/// The failures that have been found so far, in order.
struct Search<'a> {
    source: &'a dyn Source,
    max_failures: usize,
    found: Vec<Range<u64>>,
    is_partial: bool,
}

impl Search<'_> {
    fn add(&mut self, range: Range<u64>) -> io::Result<()> {
        let found = failures(self.source, range.clone(), self.max_failures)?;
        let last_allowed = found.get(self.max_failures - 1).cloned();
        self.found.extend(found);

        if let Some(last) = last_allowed {
            let resume_at = range.end.saturating_sub(END_BYTES).max(last.end);
            let end = resume_at.min(range.end)..range.end;
            self.found.extend(failures(self.source, end, usize::MAX)?);
            self.is_partial |= resume_at > last.end;
        }
        Ok(())
    }
}

/// Drops the repeats of each wording, so that a noisy line does not crowd out the other failures.
fn varied(source: &dyn Source, ranges: Vec<Range<u64>>) -> io::Result<Vec<Range<u64>>> {
    let mut counts: HashMap<Vec<u8>, usize> = HashMap::new();
    let mut kept = Vec::new();
    for range in ranges {
        let mut letters = bytes_of(source, range.clone())?;
        letters.retain(u8::is_ascii_alphabetic);
        let count = counts.entry(letters).or_default();
        *count += 1;
        if *count <= MAX_ALIKE {
            kept.push(range);
        }
    }
    Ok(kept)
}

/// Keeps the first few, which hold the cause, and the last, which often sums up.
fn first_and_last(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    if ranges.len() > MAX_LISTED {
        ranges.drain(MAX_LISTED - 1..ranges.len() - 1);
    }
    ranges
}
