//! Reading an original back.

use std::io::{self, Write};
use std::ops::Range;
use std::str::FromStr;

use toolspool_records::{Record, ResultId, Role};
use toolspool_store::{Original, Reader};
use toolspool_view::{Source, Stream, lost, pointed, stored_parts};

use crate::{Answer, Door, Error, Receipt, Result, Results, search, show};

const BLOCK_BYTES: usize = 256 << 10;

/// What to read. Each field narrows what the one before it chose.
#[derive(Clone, Debug, Default)]
pub struct Read {
    /// One stream alone, in its own offsets and line numbers.
    pub stream: Option<Stream>,
    /// The value at this JSON pointer, in stdout unless `stream` says otherwise.
    pub pointer: Option<String>,
    pub lines: Option<LineRange>,
    pub offset: Option<u64>,
    /// Only the lines that match this regular expression.
    pub pattern: Option<String>,
    /// Lines shown on each side of a match.
    pub context: Option<usize>,
}

impl Read {
    fn only(&self) -> Option<Stream> {
        self.stream
            .or(self.pointer.as_ref().map(|_| Stream::Stdout))
    }
}

/// Lines counted from 1, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRange {
    pub first: u64,
    pub last: u64,
}

impl FromStr for LineRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        let last = if last.trim().is_empty() {
            Ok(u64::MAX)
        } else {
            last.trim().parse()
        };
        match (first.trim().parse(), last) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(Error::Lines(text.to_owned())),
        }
    }
}

/// The bytes that a [`Read`] chose.
pub(crate) struct Selection<'a> {
    pub source: Box<dyn Source + 'a>,
    pub range: Range<u64>,
    /// The same as `source`, unless a pointer chose that.
    pub indexed: Option<Reader<'a>>,
}

impl Results {
    /// A page of an original, or a search of it.
    pub fn read(&self, id: &ResultId, read: &Read) -> Result<Answer> {
        let (record, original) = self.open(id)?;
        let unstored = record.totals.bytes().saturating_sub(original.bytes(None));
        if record.totals.unstored.is_none() {
            original
                .check_against(&record.totals)
                .map_err(Error::Damaged)?;
        }
        let reader = original.reader(read.only());
        let selection = select(&reader, read)?;
        let receipt = Receipt::of(&record).with_count("unkept_bytes", unstored);
        let mut answer = match &read.pattern {
            Some(pattern) => {
                search::answer(&selection, pattern, read.context, receipt, self.budget)?
            }
            None => show::page(&selection.source, selection.range, receipt, "", self.budget)?,
        };
        answer.shown.stream = read.only();
        for range in &mut answer.shown.ranges {
            range.start = selection.source.offset_in_parent(range.start)?;
            range.end = selection.source.offset_in_parent(range.end)?;
        }
        Ok(self.deliver(&record, answer, Role::Page, None))
    }

    /// Writes the exact bytes that `read` selects, with no budget. Returns what is missing from them, if anything.
    pub fn read_raw(
        &self,
        id: &ResultId,
        read: &Read,
        output: &mut dyn Write,
    ) -> Result<Option<String>> {
        let (record, original) = self.open(id)?;
        let reader = original.reader(read.only());
        let Selection { source, range, .. } = select(&reader, read)?;
        let gap = lost(&source, &range);
        for part in stored_parts(&source, range) {
            let mut bytes = io::BufReader::with_capacity(
                BLOCK_BYTES,
                SourceRange {
                    source: &source,
                    range: part,
                },
            );
            while let block @ [_, ..] = io::BufRead::fill_buf(&mut bytes)? {
                let len = block.len();
                output.write_all(block).map_err(Error::Output)?;
                io::BufRead::consume(&mut bytes, len);
            }
        }
        original
            .check_against(&record.totals)
            .map_err(Error::Damaged)?;
        Ok(gap.map(|gap| {
            format!(
                "{} bytes at offset {} were past --max-result, and not kept",
                gap.end - gap.start,
                gap.start
            )
        }))
    }

    fn open(&self, id: &ResultId) -> Result<(Record, Original)> {
        let store = self.store()?;
        let mut record = store.record(id)?;
        if record.declined && matches!(self.door, Door::Tool { .. }) {
            return Err(Error::Declined(id.clone()));
        }
        let original = store.original(id)?;
        original.refresh(&mut record);
        Ok((record, original))
    }
}

fn select<'a>(reader: &'a Reader, read: &Read) -> Result<Selection<'a>> {
    let Read { lines, offset, .. } = *read;
    if let Some(pointer) = &read.pointer {
        let source = pointed(reader, pointer)?;
        return Ok(Selection {
            range: range_of(&source, lines, offset)?,
            source,
            indexed: None,
        });
    }
    let locate = |LineRange { first, last }| {
        Ok(reader.offset_of_line(first)?..reader.offset_of_line(last.saturating_add(1))?)
    };
    Ok(Selection {
        range: narrow(reader, lines, offset, locate)?,
        source: Box::new(reader),
        indexed: Some(*reader),
    })
}

/// The bytes that `lines` and then `offset` choose, in a source that has no index.
pub fn range_of(
    source: &dyn Source,
    lines: Option<LineRange>,
    offset: Option<u64>,
) -> Result<Range<u64>> {
    narrow(source, lines, offset, |lines| scan_for(source, lines))
}

fn narrow(
    source: &dyn Source,
    lines: Option<LineRange>,
    offset: Option<u64>,
    locate: impl FnOnce(LineRange) -> io::Result<Range<u64>>,
) -> Result<Range<u64>> {
    let len = source.len();
    let mut range = lines.map(locate).transpose()?.unwrap_or(0..len);
    if let Some(LineRange {
        first: asked @ 2.., ..
    }) = lines.filter(|_| range.start == len)
    {
        return Err(Error::PastEnd {
            unit: "line",
            asked,
            last: source.line_at(len.saturating_sub(1))?,
        });
    }
    if let Some(asked) = offset.filter(|&offset| offset > len) {
        return Err(Error::PastEnd {
            unit: "offset",
            asked,
            last: len,
        });
    }
    range.start = offset.unwrap_or(0).clamp(range.start, range.end);
    Ok(range)
}

fn scan_for(source: &dyn Source, LineRange { first, last }: LineRange) -> io::Result<Range<u64>> {
    let mut text = io::BufReader::with_capacity(
        BLOCK_BYTES,
        SourceRange {
            source,
            range: 0..source.len(),
        },
    );
    let mut offset = 0;
    let mut skip = |count: u64| {
        for _ in 0..count {
            match io::BufRead::skip_until(&mut text, b'\n')? {
                0 => break,
                len => offset += len as u64,
            }
        }
        io::Result::Ok(offset)
    };
    Ok(skip(first.saturating_sub(1))?..if last == u64::MAX {
        source.len()
    } else {
        skip(last - first + 1)?
    })
}

/// Reads a range of a source, and ends early at its gap.
pub(crate) struct SourceRange<'a> {
    pub source: &'a dyn Source,
    pub range: Range<u64>,
}

impl io::Read for SourceRange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self
            .range
            .end
            .saturating_sub(self.range.start)
            .min(buffer.len() as u64) as usize;
        let read = self
            .source
            .read_at(self.range.start, &mut buffer[..wanted])?;
        self.range.start += read as u64;
        Ok(read)
    }
}
