//! An original as the rows of the page: the lines that the page holds, and the cuts between them.

use std::io;
use std::ops::Range;

use toolspool_view::{Source, bytes_of};

use super::windows::windows;
use crate::ranges::{length, overlapping};
use crate::words::visible;

/// One row in the page's copy of an original.
pub(crate) enum Row {
    Line(Line),
    Cut(Cut),
}

/// A line, or a part of a long one.
pub(crate) struct Line {
    pub number: u64,
    /// The offset of the row's first byte.
    pub start: u64,
    pub pieces: Vec<Piece>,
}

/// A part of a line that is either all shown or all not shown.
pub(crate) struct Piece {
    pub text: String,
    pub is_shown: bool,
}

/// Bytes that are not in the page.
pub(crate) struct Cut {
    pub bytes: u64,
    pub first_line: u64,
    pub last_line: u64,
    /// This is false for the gap of an original that was too large to store whole.
    pub is_stored: bool,
    /// Whether the reader was shown any of the bytes.
    pub is_shown: bool,
}

impl Row {
    /// Whether the reader was shown any of the row's bytes.
    pub fn is_shown(&self) -> bool {
        match self {
            Row::Line(line) => line.is_shown(),
            Row::Cut(cut) => cut.is_shown,
        }
    }

    pub fn first_line(&self) -> u64 {
        match self {
            Row::Line(line) => line.number,
            Row::Cut(cut) => cut.first_line,
        }
    }

    pub fn last_line(&self) -> u64 {
        match self {
            Row::Line(line) => line.number,
            Row::Cut(cut) => cut.last_line,
        }
    }
}

impl Line {
    /// Whether the reader was shown any part of the line.
    pub fn is_shown(&self) -> bool {
        self.pieces.iter().any(|piece| piece.is_shown)
    }
}

/// Returns rows that cover the whole source, in order. Their total size is bounded, however large
/// the source is.
pub(super) fn rows(source: &dyn Source, shown: &[Range<u64>]) -> io::Result<Vec<Row>> {
    let mut excerpt = Excerpt {
        source,
        shown,
        rows: Vec::new(),
    };
    let mut covered_to = 0;
    for window in windows(source, shown)? {
        excerpt.push_cuts(covered_to..window.start)?;
        covered_to = window.end;
        excerpt.push_lines(window)?;
    }
    excerpt.push_cuts(covered_to..source.len())?;
    Ok(excerpt.rows)
}

/// The rows of a source, as far as they have been made.
struct Excerpt<'a> {
    source: &'a dyn Source,
    shown: &'a [Range<u64>],
    rows: Vec<Row>,
}

impl Excerpt<'_> {
    fn push_lines(&mut self, window: Range<u64>) -> io::Result<()> {
        let mut start = window.start;
        let first_number = self.source.line_at(start)?;
        let bytes = bytes_of(self.source, window)?;

        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        for (number, line) in (first_number..).zip(lines) {
            self.rows.push(Row::Line(Line {
                number,
                start,
                pieces: pieces(line, start, self.shown),
            }));
            start += line.len() as u64;
        }
        Ok(())
    }

    /// Adds the rows for a range that the page leaves out. The gap gets a row of its own.
    fn push_cuts(&mut self, range: Range<u64>) -> io::Result<()> {
        match self.source.gap() {
            Some(gap) if range.start <= gap.start && gap.end <= range.end => {
                self.push_cut(range.start..gap.start, true)?;
                self.push_cut(gap.clone(), false)?;
                self.push_cut(gap.end..range.end, true)
            }
            _ => self.push_cut(range, true),
        }
    }

    fn push_cut(&mut self, range: Range<u64>, is_stored: bool) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        // The line of a byte inside the gap is unknown, so the byte after the gap stands in.
        let last_byte = if is_stored { range.end - 1 } else { range.end };
        self.rows.push(Row::Cut(Cut {
            bytes: length(&range),
            first_line: self.source.line_at(range.start)?,
            last_line: self.source.line_at(last_byte)?,
            is_stored,
            is_shown: !overlapping(self.shown, &range).is_empty(),
        }));
        Ok(())
    }
}

/// Splits a line, without its line end, wherever a shown range starts or ends. A blank line that
/// was shown becomes one empty piece.
fn pieces(line: &[u8], start: u64, shown: &[Range<u64>]) -> Vec<Piece> {
    let text = without_line_end(line);
    let index_of = |offset: u64| (offset.saturating_sub(start) as usize).min(text.len());
    let piece = |bytes: &[u8], is_shown| Piece {
        text: visible(bytes),
        is_shown,
    };

    // A shown line end makes a line count as shown only if the line has no text.
    let counted = if text.is_empty() { line } else { text };
    let counted_range = start..start + counted.len() as u64;

    let mut pieces = Vec::new();
    let mut covered_to = 0;
    for range in overlapping(shown, &counted_range) {
        let shown_start = index_of(range.start);
        let shown_end = index_of(range.end);
        if covered_to < shown_start {
            pieces.push(piece(&text[covered_to..shown_start], false));
        }
        pieces.push(piece(&text[shown_start..shown_end], true));
        covered_to = shown_end;
    }
    if covered_to < text.len() {
        pieces.push(piece(&text[covered_to..], false));
    }
    pieces
}

fn without_line_end(line: &[u8]) -> &[u8] {
    match line {
        [text @ .., b'\r', b'\n'] | [text @ .., b'\n'] => text,
        text => text,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::comparison::windows::{MAX_CONTEXT, MAX_SHOWN};
    use crate::ranges::merged;

    fn random_original(random: &mut Rng) -> Vec<u8> {
        let len = 1 << random.usize(4..21);
        let line_width = 1 << random.usize(1..22);
        let mut original = vec![b'x'; len];
        for _ in 0..len / line_width {
            original[random.usize(..len)] = b'\n';
        }
        original
    }

    fn random_ranges(random: &mut Rng, len: u64) -> Vec<Range<u64>> {
        let max_length = 1 << random.u64(1..20);
        let count = random.usize(..30);
        let starts: Vec<u64> = (0..count).map(|_| random.u64(..len)).collect();

        let mut ranges = Vec::new();
        for start in starts {
            let end = start + random.u64(1..max_length);
            ranges.push(start..end.min(len));
        }
        merged(ranges)
    }

    /// Checks a line's text and marks, and returns the offset at which its text ends.
    fn check_pieces(line: &Line, original: &[u8], shown: &[Range<u64>]) -> usize {
        let is_shown = |offset: usize| shown.iter().any(|range| range.contains(&(offset as u64)));
        let mut offset = line.start as usize;
        for piece in &line.pieces {
            let len = piece.text.len();
            assert_eq!(piece.text.as_bytes(), &original[offset..offset + len]);
            assert_eq!(is_shown(offset), piece.is_shown);
            assert_eq!(is_shown(offset + len.saturating_sub(1)), piece.is_shown);
            offset += len;
        }
        offset
    }

    /// Each byte is in one row, under its line's number, and is marked exactly when it was shown.
    #[test]
    fn rows_agree_with_the_original() {
        let mut random = Rng::with_seed(6);
        for _ in 0..40 {
            let original = random_original(&mut random);
            let shown = random_ranges(&mut random, original.len() as u64);
            let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', &original).collect();
            let all_shown_text_fits = MAX_SHOWN.holds(&original, &shown).unwrap();

            let rows = rows(&original, &shown).unwrap();
            assert!(rows.len() as u64 <= 2 * (MAX_CONTEXT.lines + MAX_SHOWN.lines));

            let mut offset = 0;
            for (index, row) in rows.iter().enumerate() {
                let number = line_ends.partition_point(|&end| end < offset) as u64 + 1;
                assert_eq!(row.first_line(), number);
                match row {
                    Row::Cut(cut) => {
                        assert!(!(all_shown_text_fits && cut.is_shown));
                        offset += cut.bytes as usize;
                    }
                    Row::Line(line) => {
                        assert_eq!(line.start, offset as u64);
                        offset = check_pieces(line, &original, &shown);

                        // A row that stops just short of its line end leaves that byte to the cut.
                        let cut_has_line_end = match rows.get(index + 1) {
                            Some(Row::Cut(cut)) => cut.first_line == number,
                            _ => false,
                        };
                        if original.get(offset) == Some(&b'\n') && !cut_has_line_end {
                            offset += 1;
                        }
                    }
                }
            }
            assert_eq!(offset, original.len());
        }
    }
}
