//! Choosing the bytes of an original that a request to read it asks for.

use std::io::{self, BufRead};
use std::ops::Range;
use std::str::FromStr;

use toolspool_store::Reader;
use toolspool_view::{Source, Stream, as_utf8, is_utf16, plain_text, pointed};

use super::source_range::SourceRange;
use crate::{Error, Result};

/// What to read of an original. Each field narrows what the fields before it chose, and the default
/// reads from the start.
#[derive(Clone, Debug, Default)]
pub struct Read {
    /// Reads one stream alone, in its own offsets and line numbers.
    pub stream: Option<Stream>,
    /// Reads the value at this JSON pointer, in stdout unless `stream` says otherwise. A step such
    /// as `10-29` takes a slice of an array.
    pub pointer: Option<String>,
    /// Reads the text as a view shows it: without escape codes, redrawn lines or a page's markup.
    pub plain: bool,
    /// Reads only these lines.
    pub lines: Option<LineRange>,
    /// Reads only this many lines from the end.
    pub tail: Option<u64>,
    /// Starts at this byte. An answer's `next_offset` goes here to get the next page.
    pub offset: Option<u64>,
    /// Shows only the lines that match this regular expression.
    pub pattern: Option<String>,
    /// How many lines are shown on each side of a match.
    pub context: Option<usize>,
}

impl Read {
    /// The stream that is read alone, or `None` if both are read together.
    pub(super) fn chosen_stream(&self) -> Option<Stream> {
        if self.stream.is_none() && self.pointer.is_some() {
            return Some(Stream::Stdout);
        }
        self.stream
    }
}

/// A range of lines, counted from 1. It is parsed from `120-180`, `120-` or `120`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRange {
    /// The first line of the range.
    pub first: u64,
    /// The last line of the range. [`u64::MAX`] stands for the end of the text.
    pub last: u64,
}

impl FromStr for LineRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::Lines(text.to_owned());
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));

        let first = first.trim().parse().map_err(|_| malformed())?;
        let last = match last.trim() {
            "" => u64::MAX,
            number => number.parse().map_err(|_| malformed())?,
        };
        if first == 0 || last < first {
            return Err(malformed());
        }
        Ok(Self { first, last })
    }
}

/// The bytes that a [`Read`] chose.
pub(crate) struct Selection<'a> {
    /// The original, one of its streams, or a text that was made from either.
    pub source: Box<dyn Source + 'a>,
    pub range: Range<u64>,
    /// The same bytes as `source`, with the store's index of their lines. A text that was made
    /// from the original has no such index.
    pub indexed: Option<Reader<'a>>,
}

impl<'a> Selection<'a> {
    /// Narrows the stream that `read` chose by each of its other fields. UTF-16 is decoded first.
    pub fn of(reader: &'a Reader, read: &Read) -> Result<Self> {
        let mut source = as_utf8(reader)?;
        if let Some(pointer) = &read.pointer {
            source = pointed(source, pointer)?;
        }
        if read.plain {
            source = plain_text(source)?;
        }
        let lines = chosen_lines(&source, read)?;

        if read.pointer.is_some() || read.plain || is_utf16(reader)? {
            return Ok(Self {
                range: range_of(&source, lines, read.offset)?,
                source,
                indexed: None,
            });
        }
        let locate = |lines| look_up_lines(reader, lines);
        Ok(Self {
            range: narrow(reader, lines, read.offset, locate)?,
            source,
            indexed: Some(*reader),
        })
    }
}

/// The lines that `read.lines` and then `read.tail` choose.
fn chosen_lines(source: &dyn Source, read: &Read) -> Result<Option<LineRange>> {
    let Some(count) = read.tail else {
        return Ok(read.lines);
    };
    if count == 0 {
        return Err(Error::EmptyTail);
    }
    let mut lines = read.lines.unwrap_or(LineRange {
        first: 1,
        last: u64::MAX,
    });
    let last = source
        .line_at(source.len().saturating_sub(1))?
        .min(lines.last);
    lines.first = lines.first.max(last.saturating_sub(count - 1));
    Ok(Some(lines))
}

/// Returns the bytes that `lines` and then `offset` choose, in a source that has no index of its
/// lines. It is an error if either starts past the end.
pub fn range_of(
    source: &dyn Source,
    lines: Option<LineRange>,
    offset: Option<u64>,
) -> Result<Range<u64>> {
    narrow(source, lines, offset, |lines| scan_for_lines(source, lines))
}

/// Narrows a source to `lines`, whose bytes `locate` finds, and then to what follows `offset`.
fn narrow(
    source: &dyn Source,
    lines: Option<LineRange>,
    offset: Option<u64>,
    locate: impl FnOnce(LineRange) -> io::Result<Range<u64>>,
) -> Result<Range<u64>> {
    let len = source.len();
    let mut range = 0..len;

    if let Some(lines) = lines {
        range = locate(lines)?;
        // Even an empty source has a first line.
        if range.start == len && lines.first > 1 {
            return Err(Error::PastEnd {
                unit: "line",
                asked: lines.first,
                last: source.line_at(len.saturating_sub(1))?,
            });
        }
    }

    let offset = offset.unwrap_or(0);
    if offset > len {
        return Err(Error::PastEnd {
            unit: "offset",
            asked: offset,
            last: len,
        });
    }
    range.start = offset.clamp(range.start, range.end);
    Ok(range)
}

/// Finds the bytes of `lines` with the store's index.
fn look_up_lines(reader: &Reader, lines: LineRange) -> io::Result<Range<u64>> {
    let start = reader.offset_of_line(lines.first)?;
    let end = reader.offset_of_line(lines.last.saturating_add(1))?;
    Ok(start..end)
}

/// Finds the bytes of `lines` by reading the source.
fn scan_for_lines(source: &dyn Source, lines: LineRange) -> io::Result<Range<u64>> {
    let start = scan_for_line(source, lines.first)?;
    if lines.last == u64::MAX {
        return Ok(start..source.len());
    }
    Ok(start..scan_for_line(source, lines.last + 1)?)
}

/// Finds the start of a line. For a line in the gap, this is the start of the gap.
fn scan_for_line(source: &dyn Source, line: u64) -> io::Result<u64> {
    let mut start = 0;
    if let Some(gap) = source.gap()
        && line > source.line_at(gap.end)?
    {
        start = gap.end;
    }
    let count = line.saturating_sub(source.line_at(start)?);
    let mut text = SourceRange::buffered(source, start..source.len());
    Ok(start + skip_lines(&mut text, count)?)
}

/// Skips up to `count` lines, and returns how many bytes they had.
fn skip_lines(text: &mut impl BufRead, count: u64) -> io::Result<u64> {
    let mut skipped_bytes = 0;
    for _ in 0..count {
        let line_bytes = text.skip_until(b'\n')?;
        if line_bytes == 0 {
            break;
        }
        skipped_bytes += line_bytes as u64;
    }
    Ok(skipped_bytes)
}
