//! A line, or one end of a long line, made ready to be shown.

use std::io;
use std::ops::Range;

use super::clean::{Cleaned, Cleaner, whole_prefix, without_line_end};
use super::lines::{LONGEST_LINE, Line};
use crate::Source;
use crate::source::{at_most, read};

/// How much of its line a piece is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    Start,
    Middle,
    End,
}

impl Extent {
    pub fn between(starts_line: bool, ends_line: bool) -> Extent {
        match (starts_line, ends_line) {
            (true, true) => Extent::Whole,
            (true, false) => Extent::Start,
            (false, false) => Extent::Middle,
            (false, true) => Extent::End,
        }
    }

    pub fn starts_line(self) -> bool {
        matches!(self, Extent::Whole | Extent::Start)
    }

    pub fn ends_line(self) -> bool {
        matches!(self, Extent::Whole | Extent::End)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub number: u64,
    /// The bytes that `text` stands for.
    pub span: Range<u64>,
    pub extent: Extent,
    /// Cleaned, and without a line end.
    pub text: String,
    pub overwritten: bool,
    /// How many bytes at the start of the span are frames that later ones overwrote.
    pub hidden_bytes: u64,
    pub lossy: bool,
    /// Words for the note after this line.
    pub remark: Option<String>,
}

impl Piece {
    /// A whole line that the caller has cleaned.
    pub fn new(number: u64, span: Range<u64>, cleaned: Cleaned) -> Piece {
        Piece {
            number,
            span,
            extent: Extent::Whole,
            text: cleaned.text.to_owned(),
            overwritten: cleaned.overwritten,
            hidden_bytes: cleaned.hidden_bytes as u64,
            lossy: cleaned.lossy,
            remark: None,
        }
    }

    /// The bytes that can be read in `text`.
    pub fn shown(&self) -> Range<u64> {
        self.span.start + self.hidden_bytes..self.span.end
    }

    /// The whole line if its cleaned text is at most `max_bytes` bytes, or else its start.
    pub fn of(source: &dyn Source, line: &Line, max_bytes: usize) -> io::Result<Piece> {
        let span = line.span.clone();
        if line.is_clipped() {
            return Piece::read(source, line.number, span, max_bytes);
        }
        Ok(Piece::whole_or_start(
            line.number,
            span,
            line.raw,
            max_bytes,
        ))
    }

    /// [`Piece::of`] for a line of which the caller kept only the number and the span.
    pub fn read(
        source: &dyn Source,
        number: u64,
        span: Range<u64>,
        max_bytes: usize,
    ) -> io::Result<Piece> {
        // Colour can make a line several times longer than what it shows.
        let window = at_most(max_bytes.saturating_mul(4).max(LONGEST_LINE), &span) as u64;
        let end = read(source, span.end - window..span.end)?;
        if window == span.end - span.start {
            return Ok(Piece::whole_or_start(number, span, &end, max_bytes));
        }
        // A huge line that is redrawn near its end is a progress bar, and its last frames decide.
        if let Some(at) = memchr::memchr(b'\r', without_line_end(&end)) {
            let mut piece = Piece::new(number, span.clone(), Cleaner::default().line(&end[at..]));
            piece.overwritten = true;
            piece.hidden_bytes += span.end - span.start - window + at as u64;
            if piece.text.len() <= max_bytes {
                return Ok(piece);
            }
        }
        let start = read(source, span.start..span.start + window)?;
        Ok(Piece::start(number, span.start, &start, max_bytes))
    }

    /// At most `max_bytes` bytes from the end of the line, all of them from within `span`.
    pub fn read_end(
        source: &dyn Source,
        number: u64,
        span: Range<u64>,
        max_bytes: usize,
    ) -> io::Result<Piece> {
        // What precedes the cut tells whether it falls inside a character or an escape sequence.
        let start = span.end - at_most(max_bytes.saturating_add(256), &span) as u64;
        let raw = read(source, start..span.end)?;
        Ok(shrink_to(max_bytes, raw.len(), |length| {
            let at = match length {
                0 => raw.len(),
                _ => whole_prefix(&raw[..raw.len() - length]),
            };
            let span = start + at as u64..span.end;
            let mut piece = Piece::new(number, span, Cleaner::default().line(&raw[at..]));
            piece.extent = Extent::End;
            piece
        }))
    }

    fn whole_or_start(number: u64, span: Range<u64>, raw: &[u8], max_bytes: usize) -> Piece {
        let mut cleaner = Cleaner::default();
        let cleaned = cleaner.line(raw);
        if cleaned.text.len() <= max_bytes {
            Piece::new(number, span, cleaned)
        } else {
            Piece::start(number, span.start, raw, max_bytes)
        }
    }

    fn start(number: u64, start: u64, raw: &[u8], max_bytes: usize) -> Piece {
        let raw = without_line_end(raw);
        shrink_to(max_bytes, raw.len(), |length| {
            let raw = &raw[..whole_prefix(&raw[..length])];
            let span = start..start + raw.len() as u64;
            let mut piece = Piece::new(number, span, Cleaner::default().line(raw));
            piece.extent = Extent::Start;
            piece
        })
    }
}

/// Cleaning can lengthen text, so this takes fewer raw bytes until the piece fits.
fn shrink_to(max_bytes: usize, available: usize, piece_of: impl Fn(usize) -> Piece) -> Piece {
    let mut length = max_bytes.min(available);
    loop {
        let piece = piece_of(length);
        if piece.text.len() <= max_bytes {
            return piece;
        }
        length = length * max_bytes / piece.text.len();
    }
}
