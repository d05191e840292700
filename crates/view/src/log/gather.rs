//! Reads the lines that will be weighed: all of most logs, and of a large one its ends and what a search finds.

use std::io;
use std::ops::Range;

use super::outline::{Entry, Outline};
use super::search::{self, Repeats};
use crate::Source;
use crate::source::{kept, read};
use crate::text::{Cleaner, LONGEST_LINE, Lines, Piece};

/// How much is read at one place.
#[derive(Clone, Copy)]
struct Reach {
    lines: usize,
    bytes: u64,
}

/// Together these bound a view's memory, at some 250 bytes a line, and cover nineteen real logs in twenty whole.
const START: Reach = Reach { lines: 4_000, bytes: 1 << 20 };
const END: Reach = Reach { lines: 8_000, bytes: 1 << 20 };
/// From a little before a find: enough for a message, its excerpt and the frames that matter.
const AROUND_FIND: Reach = Reach { lines: 32, bytes: 64 << 10 };

/// A line that was read.
#[derive(Clone, Debug)]
pub struct Row {
    pub number: u64,
    pub span: Range<u64>,
    /// The length of its cleaned text.
    pub bytes: u32,
}

pub struct Log {
    /// In order. Where one does not start at the end of the one before, lines between them were not read.
    pub rows: Vec<Row>,
    /// The rows that are not blank.
    pub entries: Vec<Entry>,
    pub unread: Repeats,
}

impl Log {
    pub fn read(source: &dyn Source, range: Range<u64>) -> io::Result<Log> {
        let mut log = Gatherer { source, rows: Vec::new(), outline: Outline::default(), reached: range.start };
        log.take(Lines::new(source, range.clone())?, START)?;
        let middle = log.reached..start_of_end(source, log.reached..range.end)?;
        let mut unread = Repeats::default();
        if !middle.is_empty() {
            let finds;
            (finds, unread) = search::search(source, range.start, middle.clone(), log.outline.entries())?;
            let known = log.outline.entries().len();
            for (offset, number) in finds {
                let end = middle.end.min(offset + AROUND_FIND.bytes);
                let end = if end < middle.end { crate::text::line_start(source, offset, end)? } else { end };
                // A line longer than the reach is still read, alone.
                let (end, reach) =
                    if end > offset { (end, AROUND_FIND) } else { (middle.end, Reach { lines: 1, ..AROUND_FIND }) };
                log.take(Lines::numbered(source, offset..end, number), reach)?;
            }
            unread.discount(&log.outline.entries()[known..]);
        }
        if middle.end < range.end {
            log.take(Lines::new(source, middle.end..range.end)?, Reach { lines: usize::MAX, bytes: u64::MAX })?;
        }
        Ok(Log { rows: log.rows, entries: log.outline.finish(), unread })
    }
}

struct Gatherer<'a> {
    source: &'a dyn Source,
    rows: Vec<Row>,
    outline: Outline,
    reached: u64,
}

impl Gatherer<'_> {
    /// Adds those of the lines within `reach` that it does not have yet.
    fn take(&mut self, mut lines: Lines, reach: Reach) -> io::Result<()> {
        let mut cleaner = Cleaner::default();
        let (mut count, mut bytes) = (0, 0);
        while count < reach.lines
            && bytes < reach.bytes
            && let Some(line) = lines.next()?
        {
            (count, bytes) = (count + 1, bytes + (line.span.end - line.span.start));
            if line.span.start < self.reached {
                continue;
            }
            let long;
            let text = if line.is_clipped() {
                long = Piece::of(self.source, &line, LONGEST_LINE)?;
                &long.text
            } else {
                cleaner.line(line.raw).text
            };
            self.outline.push(self.rows.len(), text.as_bytes(), text.len() < line.raw.len() && is_red(line.raw));
            self.rows.push(Row { number: line.number, span: line.span.clone(), bytes: text.len() as u32 });
            self.reached = line.span.end;
        }
        Ok(())
    }
}

/// Where the last lines of `range` that are within [`END`] start.
fn start_of_end(source: &dyn Source, range: Range<u64>) -> io::Result<u64> {
    let [before_gap, after_gap] = kept(source, range.clone());
    let last = if after_gap.is_empty() { before_gap } else { after_gap };
    let from = last.start.max(last.end.saturating_sub(END.bytes));
    let bytes = read(source, from..last.end)?;
    let line_ends = memchr::memrchr_iter(b'\n', &bytes);
    match line_ends.take(END.lines + 1).enumerate().last() {
        Some((END_LINES, at)) => Ok(from + at as u64 + 1),
        _ => crate::text::line_start(source, last.start, from),
    }
}

const END_LINES: usize = END.lines;

/// Whether a line sets a red colour or background.
fn is_red(raw: &[u8]) -> bool {
    memchr::memchr_iter(0x1b, raw).any(|at| {
        let parameters = raw[at..].get(2..).unwrap_or_default();
        let length = parameters.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        let mut codes = parameters[..length].split(|&byte| byte == b';');
        matches!(&parameters[..length], b"38;5;9" | b"38;5;1")
            || codes.any(|code| matches!(code, b"31" | b"91" | b"41" | b"101"))
    })
}
