//! An original as the rows of the page: the lines that the page holds, and the cuts between them.

use std::io;
use std::ops::Range;

use toolspool_view::{Source, bytes_of};

use super::marks::{Fate, Marks};
use super::windows::continues_character;
use crate::ranges::overlapping;
use crate::secrets::Masker;
use crate::words::visible;

/// One row in the page's copy of an original.
pub(crate) enum Row {
    Line(Line),
    Cut(Cut),
}

/// A line, or a part of a long one. It has at least one piece.
pub(crate) struct Line {
    pub number: u64,
    pub pieces: Vec<Piece>,
}

/// A part of a line whose bytes share a fate.
pub(crate) struct Piece {
    /// The offset of the piece's first byte.
    pub start: u64,
    pub text: String,
    pub fate: Fate,
    /// Whether the piece belongs to one of the failures that the page lists.
    pub is_failure: bool,
}

/// Bytes that are not in the page.
pub(crate) struct Cut {
    pub range: Range<u64>,
    pub first_line: u64,
    pub last_line: u64,
    pub starts_a_line: bool,
    /// This is false for the gap of an original that was too large to store whole.
    pub is_stored: bool,
    /// Whether the reader was sent any of the bytes.
    pub is_sent: bool,
}

impl Row {
    /// Whether the reader was sent any of the row's bytes, or the row has a failure.
    pub fn stands_out(&self) -> bool {
        match self {
            Row::Line(line) => {
                let mut pieces = line.pieces.iter();
                pieces.any(|piece| piece.fate.is_sent() || piece.is_failure)
            }
            Row::Cut(cut) => cut.is_sent,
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

/// Returns rows that cover the whole source, in order: lines for `windows`, and cuts for the rest.
pub(super) fn rows(
    source: &dyn Source,
    windows: &[Range<u64>],
    marks: &Marks,
    failures: &[Range<u64>],
    masker: &mut Masker,
) -> io::Result<Vec<Row>> {
    let mut excerpt = Excerpt {
        source,
        marks,
        failures,
        rows: Vec::new(),
    };
    let mut covered_to = 0;
    for window in windows {
        excerpt.push_cuts(covered_to..window.start)?;
        excerpt.push_lines(window.start, &masker.read(source, window.clone())?)?;
        covered_to = window.end;
    }
    excerpt.push_cuts(covered_to..source.len())?;
    Ok(excerpt.rows)
}

/// The rows of a source, as far as they have been made.
struct Excerpt<'a> {
    source: &'a dyn Source,
    marks: &'a Marks,
    failures: &'a [Range<u64>],
    rows: Vec<Row>,
}

impl Excerpt<'_> {
    fn push_lines(&mut self, mut start: u64, bytes: &[u8]) -> io::Result<()> {
        let first_number = self.source.line_at(start)?;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        for (number, line) in (first_number..).zip(lines) {
            let pieces = self.pieces(without_line_end(line), start);
            self.rows.push(Row::Line(Line { number, pieces }));
            start += line.len() as u64;
        }
        Ok(())
    }

    /// Splits the text of a line wherever a fate or a failure starts or ends.
    fn pieces(&self, text: &[u8], start: u64) -> Vec<Piece> {
        // A blank line is one empty piece, with the fate of its line end.
        let range = start..start + text.len().max(1) as u64;
        let index_of = |offset: u64| (offset.saturating_sub(start) as usize).min(text.len());

        let mut edges = Vec::new();
        for span in self.marks.within(range.clone()) {
            edges.push(index_of(span.range.start));
        }
        for failure in overlapping(self.failures, &range) {
            edges.extend([index_of(failure.start), index_of(failure.end)]);
        }
        edges.retain(|&edge| 0 < edge && edge < text.len() && !continues_character(text[edge]));
        edges.sort_unstable();
        edges.dedup();
        edges.push(text.len());

        let mut pieces = Vec::new();
        let mut from = 0;
        for to in edges {
            let range = start + from as u64..start + to.max(1) as u64;
            pieces.push(Piece {
                start: range.start,
                text: visible(&text[from..to]),
                fate: self.marks.fate_of(&range),
                is_failure: !overlapping(self.failures, &range).is_empty(),
            });
            from = to;
        }
        pieces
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
        let mut spans = self.marks.within(range.clone());
        self.rows.push(Row::Cut(Cut {
            first_line: self.source.line_at(range.start)?,
            last_line: self.source.line_at(last_byte)?,
            starts_a_line: self.starts_a_line(range.start)?,
            is_stored,
            is_sent: spans.any(|span| span.fate.is_sent()),
            range,
        }));
        Ok(())
    }

    fn starts_a_line(&self, offset: u64) -> io::Result<bool> {
        let follows_gap = self.source.gap().is_some_and(|gap| gap.end == offset);
        if offset == 0 || follows_gap {
            return Ok(offset == 0);
        }
        Ok(bytes_of(self.source, offset - 1..offset)? == b"\n")
    }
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
    use crate::comparison::Detail;
    use crate::comparison::windows::windows;
    use crate::ranges::{length, merged};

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
    fn check_pieces(line: &Line, original: &[u8], fate_at: impl Fn(usize) -> Fate) -> usize {
        let mut offset = line.pieces[0].start as usize;
        for piece in &line.pieces {
            let len = piece.text.len();
            assert_eq!(piece.text.as_bytes(), &original[offset..offset + len]);
            assert_eq!(fate_at(offset), piece.fate);
            assert_eq!(fate_at(offset + len.saturating_sub(1)), piece.fate);
            offset += len;
        }
        offset
    }

    /// Each byte is in one row, under its line's number, and is marked with its own fate.
    #[test]
    fn rows_agree_with_the_original() {
        let mut random = Rng::with_seed(6);
        for _ in 0..40 {
            let original = random_original(&mut random);
            let len = original.len() as u64;
            let shown = random_ranges(&mut random, len);
            let read_back = random_ranges(&mut random, len);
            let fate_at = |offset: usize| {
                let holds = |range: &Range<u64>| range.contains(&(offset as u64));
                if shown.iter().any(holds) {
                    Fate::Shown
                } else if read_back.iter().any(holds) {
                    Fate::ReadBack
                } else {
                    Fate::NeverSent
                }
            };
            let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', &original).collect();

            let detail = Detail::FULL;
            let marks = Marks::new(len, shown.clone(), read_back.clone(), Fate::NeverSent);
            let all_sent_text_fits = detail.max_sent.holds(&original, &marks.sent()).unwrap();
            let windows = windows(&original, &marks.sent(), &[], detail).unwrap();
            let rows = rows(&original, &windows, &marks, &[], &mut Masker::new(false)).unwrap();
            assert!(rows.len() as u64 <= 2 * (detail.max_context.lines + detail.max_sent.lines));

            let mut offset = 0;
            for (index, row) in rows.iter().enumerate() {
                let number = line_ends.partition_point(|&end| end < offset) as u64 + 1;
                assert_eq!(row.first_line(), number);
                match row {
                    Row::Cut(cut) => {
                        assert!(!(all_sent_text_fits && cut.is_sent));
                        offset += length(&cut.range) as usize;
                    }
                    Row::Line(line) => {
                        assert_eq!(line.pieces[0].start, offset as u64);
                        offset = check_pieces(line, &original, fate_at);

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
