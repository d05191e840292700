//! As much of an original as a page can hold: all that its view showed, and the text around that.

use std::io;
use std::ops::Range;

use toolspool_results::bytes_of;
use toolspool_view::Source;

use super::length;
use crate::kept_parts;
use crate::words::visible;

/// The text around what was shown, in all. A browser lays this much out at once.
const CONTEXT_BYTES: u64 = 192 << 10;
const CONTEXT_LINES: u64 = 3000;

/// More than this on one side of a shown span is not read by anyone who is looking at the span.
const SIDE_BYTES: u64 = 4 << 10;

/// A view of coloured or overwritten text stands for more bytes than it has. Past this, a span keeps only its ends.
const SHOWN_BYTES_PER_VIEW_BYTE: u64 = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Row {
    /// A line, or a part of a long one.
    Line { number: u64, start: u64, pieces: Vec<Piece> },
    /// Bytes that are not in the report, and the lines that they touch.
    Cut { bytes: u64, lines: [u64; 2], kept: bool, shown: bool },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Piece {
    pub text: String,
    pub shown: bool,
}

impl Row {
    pub fn is_shown(&self) -> bool {
        match self {
            Row::Line { pieces, .. } => pieces.iter().any(|piece| piece.shown),
            Row::Cut { shown, .. } => *shown,
        }
    }
}

/// The rows cover the whole source, in order. Their size depends on the view's, and not on the source's.
pub fn rows(source: &dyn Source, shown: &[Range<u64>], view_bytes: u64) -> io::Result<Vec<Row>> {
    let (mut rows, mut at) = (Vec::new(), 0);
    for window in windows(source, shown, view_bytes)? {
        push_cut(&mut rows, source, at..window.start, shown)?;
        let mut start = window.start;
        let bytes = bytes_of(source, window.clone())?;
        for (line, number) in bytes.split_inclusive(|&byte| byte == b'\n').zip(source.line_at(start)?..) {
            rows.push(Row::Line { number, start, pieces: pieces(line, start, shown) });
            start += line.len() as u64;
        }
        at = window.end;
    }
    push_cut(&mut rows, source, at..source.len(), shown)?;
    Ok(rows)
}

/// The ranges to show: in order, apart from each other, and clear of the gap.
fn windows(source: &dyn Source, shown: &[Range<u64>], view_bytes: u64) -> io::Result<Vec<Range<u64>>> {
    let len = source.len();
    let mut anchors = vec![0..0, len..len];
    if len <= CONTEXT_BYTES && source.line_at(len)? <= CONTEXT_LINES {
        anchors.push(0..len);
    }
    let room = view_bytes * SHOWN_BYTES_PER_VIEW_BYTE;
    let longest = if shown.iter().map(length).sum::<u64>() <= room { len } else { room / shown.len() as u64 };
    for span in shown {
        let half = length(span).min(longest).div_ceil(2);
        anchors.extend([span.start..span.start + half, span.end - half..span.end]);
    }
    anchors.sort_by_key(|anchor| anchor.start);
    let anchors = merged(anchors);

    let sides = 2 * anchors.len() as u64;
    let (bytes, lines) = ((CONTEXT_BYTES / sides).min(SIDE_BYTES), (CONTEXT_LINES / sides).max(1) as usize);
    let mut windows = Vec::new();
    for anchor in anchors {
        for reach in kept_parts(source, anchor.start.saturating_sub(bytes)..len.min(anchor.end + bytes)) {
            let core = anchor.start.clamp(reach.start, reach.end)..anchor.end.clamp(reach.start, reach.end);
            let (before, after) = (bytes_of(source, reach.start..core.start)?, bytes_of(source, core.end..reach.end)?);
            windows.push(
                reach.start + first_taken(&before, lines, reach.start == 0) as u64
                    ..core.end + last_taken(&after, lines, reach.end == len) as u64,
            );
        }
    }
    windows.retain(|window| !window.is_empty());
    windows.sort_by_key(|window| window.start);
    Ok(merged(windows))
}

fn merged(sorted: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in sorted {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// Where the last `lines` whole lines of `before` start, or failing any its first whole character.
fn first_taken(before: &[u8], lines: usize, from_the_start: bool) -> usize {
    let ends = || memchr::memrchr_iter(b'\n', before).map(|end| end + 1);
    let character = || before.iter().take(3).take_while(|&&byte| continues_character(byte)).count();
    ends().nth(lines).or(from_the_start.then_some(0)).or_else(|| ends().next_back()).unwrap_or_else(character)
}

/// Where the first `lines` whole lines of `after` end, or failing any its last whole character.
fn last_taken(after: &[u8], lines: usize, to_the_end: bool) -> usize {
    let ends = || memchr::memchr_iter(b'\n', after).map(|end| end + 1);
    let character = || toolspool_view::whole_prefix(after);
    ends().nth(lines).or(to_the_end.then_some(after.len())).or_else(|| ends().next_back()).unwrap_or_else(character)
}

fn continues_character(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

fn overlapping<'a>(shown: &'a [Range<u64>], range: &Range<u64>) -> &'a [Range<u64>] {
    let from = &shown[shown.partition_point(|span| span.end <= range.start)..];
    &from[..from.partition_point(|span| span.start < range.end)]
}

/// A line without its end, split where showing starts and stops. A shown blank line is one empty piece.
fn pieces(line: &[u8], start: u64, shown: &[Range<u64>]) -> Vec<Piece> {
    let text = line.strip_suffix(b"\n").map_or(line, |text| text.strip_suffix(b"\r").unwrap_or(text));
    let within = |offset: u64| (offset.saturating_sub(start) as usize).min(text.len());
    let judged = if text.is_empty() { line } else { text };
    let (mut pieces, mut at) = (Vec::new(), 0);
    for span in overlapping(shown, &(start..start + judged.len() as u64)) {
        pieces.push(Piece { text: visible(&text[at..within(span.start)]), shown: false });
        at = within(span.end);
        pieces.push(Piece { text: visible(&text[within(span.start)..at]), shown: true });
    }
    pieces.push(Piece { text: visible(&text[at..]), shown: false });
    pieces.retain(|piece| piece.shown || !piece.text.is_empty());
    pieces
}

fn push_cut(rows: &mut Vec<Row>, source: &dyn Source, range: Range<u64>, shown: &[Range<u64>]) -> io::Result<()> {
    let gap = source.gap().filter(|gap| range.start <= gap.start && gap.end <= range.end);
    let gap = gap.unwrap_or(range.end..range.end);
    for (part, kept) in [(range.start..gap.start, true), (gap.clone(), false), (gap.end..range.end, true)] {
        if !part.is_empty() {
            let lines = [source.line_at(part.start)?, source.line_at(if kept { part.end - 1 } else { part.end })?];
            rows.push(Row::Cut { bytes: length(&part), lines, kept, shown: !overlapping(shown, &part).is_empty() });
        }
    }
    Ok(())
}
