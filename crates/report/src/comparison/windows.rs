//! Choosing the parts of an original that the page holds: what was sent, the failures, and the
//! text around those.

use std::ops::Range;
use std::{io, slice};

use memchr::{memchr_iter, memrchr_iter};
use toolspool_view::{Source, bytes_of, stored_parts, whole_prefix};

use super::Detail;
use crate::ranges::{merged, total_length};

/// Nobody who looks at a shown range reads further than this on either side of it.
const MAX_SIDE_BYTES: u64 = 4 << 10;

/// In UTF-8, at most this many bytes follow the first byte of a character.
const MAX_CONTINUATION_BYTES: usize = 3;

/// An amount of text.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub bytes: u64,
    pub lines: u64,
}

impl Size {
    pub const fn new(bytes: u64, lines: u64) -> Self {
        Self { bytes, lines }
    }

    /// Whether these ranges of `source` fit, taken together.
    pub fn holds(self, source: &dyn Source, ranges: &[Range<u64>]) -> io::Result<bool> {
        if total_length(ranges) > self.bytes {
            return Ok(false);
        }
        let mut lines = 0;
        for range in ranges {
            lines += source.line_at(range.end)? - source.line_at(range.start)?;
        }
        Ok(lines <= self.lines)
    }
}

/// Returns the ranges that the page holds. They are in order, apart from each other, and clear of
/// the gap.
pub(super) fn windows(
    source: &dyn Source,
    sent: &[Range<u64>],
    failures: &[Range<u64>],
    detail: Detail,
) -> io::Result<Vec<Range<u64>>> {
    // An anchor is a range that the page must hold. An empty anchor only brings the text around it.
    let len = source.len();
    let all = 0..len;
    let mut anchors = vec![0..0, len..len];
    anchors.extend_from_slice(failures);
    let mut context = detail.max_context;

    if detail.max_context.holds(source, slice::from_ref(&all))? {
        anchors.push(all);
    } else if detail.max_sent.holds(source, sent)? {
        anchors.extend_from_slice(sent);
        context.bytes = context.bytes.min(MAX_SIDE_BYTES * 2 * anchors.len() as u64);
    } else {
        for range in sent {
            anchors.push(range.start..range.start);
            anchors.push(range.end..range.end);
        }
        context = detail.max_sent;
    }

    let anchors = merged(anchors);
    let sides = 2 * anchors.len() as u64;
    let per_side = Size {
        bytes: context.bytes / sides,
        lines: context.lines.div_ceil(sides),
    };
    let mut windows = Vec::new();
    for anchor in anchors {
        windows.extend(windows_around(source, &anchor, per_side)?);
    }
    Ok(merged(windows))
}

/// Returns an anchor with the text on each side of it. The gap may split that into two windows.
fn windows_around(
    source: &dyn Source,
    anchor: &Range<u64>,
    per_side: Size,
) -> io::Result<Vec<Range<u64>>> {
    let min_start = anchor.start.saturating_sub(per_side.bytes);
    let max_end = source.len().min(anchor.end + per_side.bytes);
    let max_lines = per_side.lines as usize;

    let mut windows = Vec::new();
    for part in stored_parts(source, min_start..max_end) {
        if part.is_empty() {
            continue;
        }
        let anchor_start = anchor.start.clamp(part.start, part.end);
        let anchor_end = anchor.end.clamp(part.start, part.end);
        let before = bytes_of(source, part.start..anchor_start)?;
        let after = bytes_of(source, anchor_end..part.end)?;

        let start = part.start + context_start(&before, max_lines, part.start == 0) as u64;
        let end = anchor_end + context_end(&after, max_lines, part.end == source.len()) as u64;
        if start < end {
            windows.push(start..end);
        }
    }
    Ok(windows)
}

/// Returns where the context starts in `before`: up to `max_lines` whole lines before the line in
/// which `before` ends. If `before` lies inside one line, the context starts at its first whole
/// character.
fn context_start(before: &[u8], max_lines: usize, starts_the_source: bool) -> usize {
    if let Some(line_end) = memrchr_iter(b'\n', before).nth(max_lines) {
        return line_end + 1;
    }
    if starts_the_source {
        return 0;
    }
    if let Some(first_line_end) = memchr::memchr(b'\n', before) {
        return first_line_end + 1;
    }
    before
        .iter()
        .take(MAX_CONTINUATION_BYTES)
        .take_while(|&&byte| continues_character(byte))
        .count()
}

/// Returns where the context ends in `after`: at the end of its first line, plus up to `max_lines`
/// whole lines. If `after` lies inside one line, the context ends after its last whole character.
fn context_end(after: &[u8], max_lines: usize, ends_the_source: bool) -> usize {
    if let Some(line_end) = memchr_iter(b'\n', after).nth(max_lines) {
        return line_end + 1;
    }
    if ends_the_source {
        return after.len();
    }
    match memchr::memrchr(b'\n', after) {
        Some(last_line_end) => last_line_end + 1,
        None => whole_prefix(after),
    }
}

pub(super) fn continues_character(byte: u8) -> bool {
    (0x80..0xc0).contains(&byte)
}
