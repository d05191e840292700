//! Arithmetic on ranges of an original's bytes.

use std::ops::Range;

pub(crate) fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

pub(crate) fn total_length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(length).sum()
}

/// Sorts ranges, and joins those that overlap or touch.
pub(crate) fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);

    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// Returns those of the `sorted` ranges that overlap `range`.
pub(crate) fn overlapping<'a>(sorted: &'a [Range<u64>], range: &Range<u64>) -> &'a [Range<u64>] {
    let first = sorted.partition_point(|other| other.end <= range.start);
    let rest = &sorted[first..];
    let count = rest.partition_point(|other| other.start < range.end);
    &rest[..count]
}
