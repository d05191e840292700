//! The lines of a range, through one reused buffer.

use std::io;
use std::ops::Range;

use super::clean::without_line_end;
use crate::Source;
use crate::source::{BLOCK, at_most, fill, line_near, stored_parts};

/// A reader gives only this much of a line, which keeps memory flat. Half a block, so that a refill always gains.
pub(crate) const LONGEST_LINE: usize = BLOCK / 2;

/// One line. The edges of the range and of the gap also end a line.
#[derive(Clone, Debug)]
pub(crate) struct Line<'a> {
    pub number: u64,
    /// All of the line in the source, with its end.
    pub span: Range<u64>,
    /// Uncleaned and without the line's end; only the start of a clipped line.
    pub raw: &'a [u8],
}

impl<'a> Line<'a> {
    fn new(number: u64, span: Range<u64>, bytes: &'a [u8]) -> Line<'a> {
        Line {
            number,
            span,
            raw: without_line_end(&bytes[..bytes.len().min(LONGEST_LINE)]),
        }
    }

    pub fn is_clipped(&self) -> bool {
        self.span.end - self.span.start > LONGEST_LINE as u64
    }
}

pub(crate) struct Lines<'a> {
    source: &'a dyn Source,
    /// What is yet to be returned on this side of the gap. `buf[unread]` is its start.
    rest: Range<u64>,
    after_gap: Range<u64>,
    buf: Vec<u8>,
    unread: Range<usize>,
    number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a dyn Source, range: Range<u64>) -> io::Result<Lines<'a>> {
        let number = line_near(source, range.start)?;
        Ok(Lines::numbered(source, range, number))
    }

    /// For a caller that knows the first line's number.
    pub fn numbered(source: &'a dyn Source, range: Range<u64>, number: u64) -> Lines<'a> {
        let buf = vec![0; at_most(BLOCK, &range)];
        let [rest, after_gap] = stored_parts(source, range);
        Lines {
            source,
            rest,
            after_gap,
            buf,
            unread: 0..0,
            number,
        }
    }

    /// The offset of the next line, and the bytes from there that have been read already.
    pub fn buffered(&self) -> (u64, &[u8]) {
        (self.rest.start, &self.buf[self.unread.clone()])
    }

    #[inline]
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        match memchr::memchr(b'\n', &self.buf[self.unread.clone()]) {
            Some(at) => Ok(Some(self.take(at + 1))),
            None => self.refill_and_next(),
        }
    }

    #[inline]
    fn take(&mut self, length: usize) -> Line<'_> {
        let (start, at) = (self.rest.start, self.unread.start);
        self.rest.start += length as u64;
        self.unread.start += length;
        self.number += 1;
        let bytes = &self.buf[at..at + length];
        Line::new(self.number - 1, start..self.rest.start, bytes)
    }

    #[cold]
    fn refill_and_next(&mut self) -> io::Result<Option<Line<'_>>> {
        if self.rest.is_empty() && !self.after_gap.is_empty() {
            self.rest = std::mem::take(&mut self.after_gap);
            self.number = self.source.line_at(self.rest.start)?;
        }
        let carried = self.unread.len();
        self.buf.copy_within(self.unread.clone(), 0);
        let wanted = at_most(self.buf.len(), &self.rest);
        let offset = self.rest.start + carried as u64;
        let filled = carried + fill(self.source, offset, &mut self.buf[carried..wanted])?;
        self.unread = 0..filled;
        match memchr::memchr(b'\n', &self.buf[..filled]) {
            Some(at) => Ok(Some(self.take(at + 1))),
            None if filled == 0 => Ok(None),
            None if filled < BLOCK => Ok(Some(self.take(filled))),
            None => self.take_clipped().map(Some),
        }
    }

    /// The line fills the buffer. Its start stays in the first half while the second half looks for its end.
    fn take_clipped(&mut self) -> io::Result<Line<'_>> {
        let start = self.rest.start;
        self.rest.start += BLOCK as u64;
        loop {
            let spare = &mut self.buf[LONGEST_LINE..][..at_most(BLOCK - LONGEST_LINE, &self.rest)];
            let filled = fill(self.source, self.rest.start, spare)?;
            let end = memchr::memchr(b'\n', &spare[..filled]).map(|at| at + 1);
            self.rest.start += end.unwrap_or(filled) as u64;
            self.unread = LONGEST_LINE + end.unwrap_or(filled)..LONGEST_LINE + filled;
            if end.is_some() || filled == 0 {
                self.number += 1;
                let span = start..self.rest.start;
                return Ok(Line::new(self.number - 1, span, &self.buf));
            }
        }
    }
}

/// Where the line that holds `offset` starts, looking no further back than `floor` or the gap.
pub(crate) fn line_start(source: &dyn Source, floor: u64, offset: u64) -> io::Result<u64> {
    let floor = source
        .gap()
        .filter(|gap| gap.end <= offset)
        .map_or(floor, |gap| gap.end.max(floor));
    let (mut end, mut buf) = (offset, Vec::new());
    while end > floor {
        // Most lines are short, so the reads start small.
        buf.resize(at_most((buf.len() * 4).clamp(512, BLOCK), &(floor..end)), 0);
        end -= buf.len() as u64;
        let filled = fill(source, end, &mut buf)?;
        if let Some(at) = memchr::memrchr(b'\n', &buf[..filled]) {
            return Ok(end + at as u64 + 1);
        }
    }
    Ok(end)
}
