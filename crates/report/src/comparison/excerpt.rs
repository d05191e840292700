//! As much of an original as a page can hold: all that its view showed, and the text around that.

use std::ops::Range;
use std::{io, slice};

use toolspool_view::Source;
use toolspool_view::bytes_of;

use super::length;
use crate::words::visible;
use toolspool_view::stored_parts;

/// An original this small is in the report whole. Of a larger one, this much goes around what was shown.
const CONTEXT: Room = Room {
    bytes: 192 << 10,
    lines: 3000,
};

/// A view of overwritten text, or a result that was passed on whole, can show more than a browser lays out at once.
/// Past this, each shown span keeps only its ends.
const SHOWN: Room = Room {
    bytes: 512 << 10,
    lines: 5000,
};

/// More than this on one side of a shown span is not read by anyone who is looking at the span.
const SIDE_BYTES: u64 = 4 << 10;

#[derive(Clone, Copy)]
struct Room {
    bytes: u64,
    lines: u64,
}

impl Room {
    fn holds(self, source: &dyn Source, spans: &[Range<u64>]) -> io::Result<bool> {
        let line_ends =
            |span: &Range<u64>| Ok(source.line_at(span.end)? - source.line_at(span.start)?);
        Ok(spans.iter().map(length).sum::<u64>() <= self.bytes
            && spans.iter().map(line_ends).sum::<io::Result<u64>>()? <= self.lines)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Row {
    /// A line, or a part of a long one.
    Line {
        number: u64,
        start: u64,
        pieces: Vec<Piece>,
    },
    /// Bytes that are not in the report, and the lines that they touch.
    Cut {
        bytes: u64,
        lines: [u64; 2],
        kept: bool,
        shown: bool,
    },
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

/// The rows cover the whole source, in order. Their size does not depend on the source's.
pub fn rows(source: &dyn Source, shown: &[Range<u64>]) -> io::Result<Vec<Row>> {
    let (mut rows, mut at) = (Vec::new(), 0);
    for window in windows(source, shown)? {
        push_cut(&mut rows, source, at..window.start, shown)?;
        let mut start = window.start;
        let bytes = bytes_of(source, window.clone())?;
        for (line, number) in bytes
            .split_inclusive(|&byte| byte == b'\n')
            .zip(source.line_at(start)?..)
        {
            rows.push(Row::Line {
                number,
                start,
                pieces: pieces(line, start, shown),
            });
            start += line.len() as u64;
        }
        at = window.end;
    }
    push_cut(&mut rows, source, at..source.len(), shown)?;
    Ok(rows)
}

/// The ranges to show: in order, apart from each other, and clear of the gap.
fn windows(source: &dyn Source, shown: &[Range<u64>]) -> io::Result<Vec<Range<u64>>> {
    let len = source.len();
    let all = 0..len;
    let (mut anchors, mut around) = (vec![0..0, len..len], CONTEXT);
    if CONTEXT.holds(source, slice::from_ref(&all))? {
        anchors.push(all);
    } else if SHOWN.holds(source, shown)? {
        anchors.extend_from_slice(shown);
        around.bytes = around.bytes.min(SIDE_BYTES * 2 * anchors.len() as u64);
    } else {
        anchors.extend(
            shown
                .iter()
                .flat_map(|span| [span.start..span.start, span.end..span.end]),
        );
        around = SHOWN;
    }
    let anchors = merged(anchors);
    let sides = 2 * anchors.len() as u64;
    let (bytes, lines) = (around.bytes / sides, around.lines.div_ceil(sides) as usize);

    let mut windows = Vec::new();
    for anchor in anchors {
        let around_anchor = anchor.start.saturating_sub(bytes)..len.min(anchor.end + bytes);
        for reach in stored_parts(source, around_anchor) {
            if reach.is_empty() {
                continue;
            }
            let core = anchor.start.clamp(reach.start, reach.end)
                ..anchor.end.clamp(reach.start, reach.end);
            let (before, after) = (
                bytes_of(source, reach.start..core.start)?,
                bytes_of(source, core.end..reach.end)?,
            );
            let start = reach.start + first_taken(&before, lines, reach.start == 0) as u64;
            windows.push(start..core.end + last_taken(&after, lines, reach.end == len) as u64);
        }
    }
    windows.retain(|window| !window.is_empty());
    Ok(merged(windows))
}

fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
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

/// Where the last `lines` whole lines of `before` start, or failing any its first whole character.
fn first_taken(before: &[u8], lines: usize, from_the_start: bool) -> usize {
    let ends = || memchr::memrchr_iter(b'\n', before).map(|end| end + 1);
    let character = || {
        before
            .iter()
            .take(3)
            .take_while(|&&byte| continues_character(byte))
            .count()
    };
    ends()
        .nth(lines)
        .or(from_the_start.then_some(0))
        .or_else(|| ends().next_back())
        .unwrap_or_else(character)
}

/// Where the first `lines` whole lines of `after` end, or failing any its last whole character.
fn last_taken(after: &[u8], lines: usize, to_the_end: bool) -> usize {
    let ends = || memchr::memchr_iter(b'\n', after).map(|end| end + 1);
    let character = || toolspool_view::whole_prefix(after);
    ends()
        .nth(lines)
        .or(to_the_end.then_some(after.len()))
        .or_else(|| ends().next_back())
        .unwrap_or_else(character)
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
    let text = line
        .strip_suffix(b"\n")
        .map_or(line, |text| text.strip_suffix(b"\r").unwrap_or(text));
    let within = |offset: u64| (offset.saturating_sub(start) as usize).min(text.len());
    let judged = if text.is_empty() { line } else { text };
    let (mut pieces, mut at) = (Vec::new(), 0);
    for span in overlapping(shown, &(start..start + judged.len() as u64)) {
        pieces.push(Piece {
            text: visible(&text[at..within(span.start)]),
            shown: false,
        });
        at = within(span.end);
        pieces.push(Piece {
            text: visible(&text[within(span.start)..at]),
            shown: true,
        });
    }
    pieces.push(Piece {
        text: visible(&text[at..]),
        shown: false,
    });
    pieces.retain(|piece| piece.shown || !piece.text.is_empty());
    pieces
}

fn push_cut(
    rows: &mut Vec<Row>,
    source: &dyn Source,
    range: Range<u64>,
    shown: &[Range<u64>],
) -> io::Result<()> {
    let gap = source
        .gap()
        .filter(|gap| range.start <= gap.start && gap.end <= range.end);
    let gap = gap.unwrap_or(range.end..range.end);
    for (part, kept) in [
        (range.start..gap.start, true),
        (gap.clone(), false),
        (gap.end..range.end, true),
    ] {
        if !part.is_empty() {
            let lines = [
                source.line_at(part.start)?,
                source.line_at(if kept { part.end - 1 } else { part.end })?,
            ];
            rows.push(Row::Cut {
                bytes: length(&part),
                lines,
                kept,
                shown: !overlapping(shown, &part).is_empty(),
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each byte is in one row, under its line's number, and is marked exactly when it was shown.
    #[test]
    fn rows_agree_with_the_original() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..40 {
            let (len, width) = (1 << random.usize(4..21), 1 << random.usize(1..22));
            let mut original = vec![b'x'; len];
            (0..len / width).for_each(|_| original[random.usize(..len)] = b'\n');
            let longest = 1 << random.u64(1..20);
            let starts: Vec<u64> = (0..random.usize(..30))
                .map(|_| random.u64(..len as u64))
                .collect();
            let shown = merged(
                starts
                    .iter()
                    .map(|&at| at..(len as u64).min(at + random.u64(1..longest)))
                    .collect(),
            );
            let is_shown = |offset: usize| shown.iter().any(|span| span.contains(&(offset as u64)));
            let ends: Vec<usize> = memchr::memchr_iter(b'\n', &original).collect();

            let rows = rows(&original, &shown).unwrap();
            assert!(rows.len() as u64 <= 2 * (CONTEXT.lines + SHOWN.lines));
            let all_fits = SHOWN.holds(&original, &shown).unwrap();
            let mut at = 0;
            for (index, row) in rows.iter().enumerate() {
                let line = ends.partition_point(|&end| end < at) as u64 + 1;
                match row {
                    Row::Cut {
                        bytes,
                        lines,
                        shown,
                        ..
                    } => {
                        assert!(lines[0] == line && !(all_fits && *shown));
                        at += *bytes as usize;
                    }
                    Row::Line {
                        number,
                        start,
                        pieces,
                    } => {
                        assert_eq!((*number, *start), (line, at as u64));
                        for Piece { text, shown } in pieces {
                            assert_eq!(text.as_bytes(), &original[at..at + text.len()]);
                            assert_eq!(
                                [is_shown(at), is_shown(at + text.len().saturating_sub(1))],
                                [*shown; 2]
                            );
                            at += text.len();
                        }
                        // A row that stops just short of its line's end leaves that end to the cut.
                        let cut_holds_end = matches!(rows.get(index + 1), Some(Row::Cut { lines, .. }) if lines[0] == line);
                        at += usize::from(original.get(at) == Some(&b'\n') && !cut_holds_end);
                    }
                }
            }
            assert_eq!(at, len);
        }
    }
}
