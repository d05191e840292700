//! Reads the lines that will be weighed: all of most logs, and of a large one its ends and what a search finds.

use std::io;
use std::ops::Range;

use super::outline::{Entry, Outline};
use super::search::{self, Repeats};
use crate::Source;
use crate::source::{at_most, read, stored_parts};
use crate::text::{Cleaner, LONGEST_LINE, Lines, Piece, line_start};

/// How much is read at one place.
#[derive(Clone, Copy)]
struct Reach {
    lines: usize,
    bytes: u64,
}

/// These bound a view's memory, at some 300 bytes a line. All but one real log in a hundred are read whole.
const WHOLE: Reach = Reach {
    lines: 20_000,
    bytes: 4 << 20,
};
const START: Reach = Reach {
    lines: 2_000,
    bytes: 256 << 10,
};
const END: Reach = Reach {
    lines: 6_000,
    bytes: 1 << 20,
};
/// From a little before a find: enough for a message, its excerpt and the frames that matter.
const AROUND_FIND: Reach = Reach {
    lines: 32,
    bytes: 64 << 10,
};

/// Bytes in a line, as a guess at how much memory to take at the start.
const USUAL_LINE: usize = 28;

/// A line that was read.
#[derive(Clone, Debug)]
pub struct Row {
    pub number: u64,
    pub span: Range<u64>,
    /// The length of its cleaned text.
    pub bytes: u32,
}

pub struct Log {
    /// In order.
    pub rows: Vec<Row>,
    /// The rows that are not blank.
    pub entries: Vec<Entry>,
    pub unread: Repeats,
}

impl Log {
    /// Whether the row at `at`, which is not the first, comes right after the one before it.
    pub fn follows(&self, at: usize) -> bool {
        self.rows[at - 1].span.end == self.rows[at].span.start
    }

    pub fn read(source: &dyn Source, range: Range<u64>) -> io::Result<Log> {
        let start = if range.end - range.start <= WHOLE.bytes {
            WHOLE
        } else {
            START
        };
        let lines = at_most(start.lines * USUAL_LINE, &range) / USUAL_LINE;
        let mut log = Gatherer {
            source,
            rows: Vec::with_capacity(lines),
            outline: Outline::with_capacity(lines),
            reached: range.start,
        };
        log.take(Lines::new(source, range.clone())?, start)?;
        let middle = log.reached..start_of_end(source, log.reached..range.end)?;
        let mut unread = Repeats::default();
        if !middle.is_empty() {
            let finds;
            (finds, unread) =
                search::search(source, range.start, middle.clone(), log.outline.entries())?;
            let known = log.outline.entries().len();
            for (offset, number) in finds {
                log.take(
                    Lines::numbered(source, offset..middle.end, number),
                    AROUND_FIND,
                )?;
            }
            unread.discount(&log.outline.entries()[known..]);
        }
        if middle.end < range.end {
            log.take(
                Lines::new(source, middle.end..range.end)?,
                Reach {
                    lines: usize::MAX,
                    bytes: u64::MAX,
                },
            )?;
        }
        Ok(Log {
            rows: log.rows,
            entries: log.outline.finish(),
            unread,
        })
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
                long.text.as_bytes()
            } else {
                cleaner.bytes(line.raw)
            };
            self.outline.push(
                self.rows.len(),
                text,
                text.len() < line.raw.len() && is_red(line.raw),
            );
            self.rows.push(Row {
                number: line.number,
                span: line.span.clone(),
                bytes: text.len() as u32,
            });
            self.reached = line.span.end;
        }
        Ok(())
    }
}

/// Where the last lines of `range` that are within [`END`] start.
fn start_of_end(source: &dyn Source, range: Range<u64>) -> io::Result<u64> {
    let [before_gap, after_gap] = stored_parts(source, range.clone());
    let last = if after_gap.is_empty() {
        before_gap
    } else {
        after_gap
    };
    let from = last.start.max(last.end.saturating_sub(END.bytes));
    let bytes = read(source, from..last.end)?;
    match memchr::memrchr_iter(b'\n', &bytes).nth(END.lines) {
        Some(at) => Ok(from + at as u64 + 1),
        None => line_start(source, last.start, from),
    }
}

/// Whether a line sets a red colour or background.
fn is_red(raw: &[u8]) -> bool {
    memchr::memchr_iter(0x1b, raw).any(|at| {
        let parameters = raw[at..].get(2..).unwrap_or_default();
        let length = parameters
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || **byte == b';')
            .count();
        let mut codes = parameters[..length].split(|&byte| byte == b';');
        matches!(&parameters[..length], b"38;5;9" | b"38;5;1")
            || codes.any(|code| matches!(code, b"31" | b"91" | b"41" | b"101"))
    })
}
