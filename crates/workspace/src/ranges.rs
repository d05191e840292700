//! Going from the bytes that an answer showed to those that it left out, and back.

use std::ops::Range;

/// The parts of `len` bytes that lie in none of `ranges`, which ascend and do not overlap.
pub(crate) fn outside(ranges: impl IntoIterator<Item = Range<u64>>, len: u64) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for range in ranges {
        parts.push(start..range.start);
        start = range.end;
    }
    parts.push(start..len);
    parts.retain(|part| !part.is_empty());
    parts
}
