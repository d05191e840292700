//! Where the bytes come from. The store implements these traits over files.

use std::ops::Range;
use std::{fmt, io, str::FromStr};

use serde::{Deserialize, Serialize};

/// The size of one read. It hides the cost of a system call, and still fits in the cache.
pub(crate) const BLOCK: usize = 128 * 1024;

/// An original, read by offset.
pub trait Source {
    /// The length in bytes, including the gap.
    fn len(&self) -> u64;

    /// Whether the source has no bytes.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads from `offset` into `buf`, and returns how many bytes it read. The read may be short,
    /// and it returns 0 at the end and inside the gap.
    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize>;

    /// The 1-based number of the line that holds `offset`, which may be the length. This may scan,
    /// so a reader calls it once and counts on from there.
    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let mut line = 1;
        for_each_block(&self, 0..offset, |_, block| line += newlines(block))?;
        Ok(line)
    }

    /// The bytes that were produced but not stored. They count in offsets and line numbers, and may
    /// reach the end.
    fn gap(&self) -> Option<Range<u64>> {
        None
    }

    /// The bytes of the original that `range` stands for. They differ from `range` only in a source
    /// that was made from another, such as the value at a JSON pointer or decoded UTF-16.
    fn origin(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        Ok(vec![range])
    }
}

impl Source for [u8] {
    fn len(&self) -> u64 {
        <[u8]>::len(self) as u64
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        io::Read::read(&mut self.get(offset as usize..).unwrap_or_default(), buf)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        Ok(1 + newlines(self.get(..offset as usize).unwrap_or(self)))
    }
}

/// Implements [`Source`] for a type that dereferences to one.
macro_rules! source_by_deref {
    ($($header:tt)*) => {
        $($header)* {
            fn len(&self) -> u64 {
                Source::len(&**self)
            }
            fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
                (**self).read_at(offset, buf)
            }
            fn line_at(&self, offset: u64) -> io::Result<u64> {
                (**self).line_at(offset)
            }
            fn gap(&self) -> Option<Range<u64>> {
                (**self).gap()
            }
            fn origin(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
                (**self).origin(range)
            }
        }
    };
}
source_by_deref!(impl Source for Vec<u8>);
source_by_deref!(impl<S: Source + ?Sized> Source for &S);
source_by_deref!(impl<S: Source + ?Sized> Source for Box<S>);

/// One of a command's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// The text that was parsed as a [`Stream`] is neither `stdout` nor `stderr`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no stream is called {0:?}: use stdout or stderr")]
pub struct UnknownStream(String);

impl fmt::Display for Stream {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl FromStr for Stream {
    type Err = UnknownStream;

    fn from_str(name: &str) -> Result<Stream, UnknownStream> {
        match name.to_ascii_lowercase().as_str() {
            "stdout" => Ok(Stream::Stdout),
            "stderr" => Ok(Stream::Stderr),
            _ => Err(UnknownStream(name.to_owned())),
        }
    }
}

/// A command's two streams alone, each in its own offsets and line numbers.
pub trait Streams {
    /// Returns a source that has only the bytes of `stream`.
    fn alone(&self, stream: Stream) -> Box<dyn Source + '_>;

    /// How many bytes of `stream` come before this offset.
    fn offset_in(&self, stream: Stream, offset_in_whole: u64) -> io::Result<u64>;

    /// Where the byte at this offset of `stream` lies among the bytes of both streams.
    fn offset_in_whole(&self, stream: Stream, offset_in_stream: u64) -> io::Result<u64>;
}

pub(crate) fn newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Fills `buf`, and stops short only at the end or the gap. Callers therefore never see how reads
/// were chunked.
pub fn fill(source: &dyn Source, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buf.len() {
        match source.read_at(offset + filled as u64, &mut buf[filled..])? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// The bytes of `range`, up to the gap.
pub(crate) fn read(source: &dyn Source, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
    let filled = fill(source, range.start, &mut bytes)?;
    bytes.truncate(filled);
    Ok(bytes)
}

/// Fills all of `buffer`. It is an error if the source ends, or its gap starts, before that.
pub fn fill_exactly(source: &dyn Source, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    if fill(source, offset, buffer)? < buffer.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// All the bytes of `range`, which must lie within the source and outside its gap.
pub fn bytes_of(source: &dyn Source, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
    fill_exactly(source, range.start, &mut bytes)?;
    Ok(bytes)
}

/// The parts of `range` before and after the gap. Either may be empty.
pub fn stored_parts(source: &dyn Source, range: Range<u64>) -> [Range<u64>; 2] {
    let gap = lost(source, &range).unwrap_or(range.end..range.end);
    [range.start..gap.start, gap.end..range.end]
}

/// The part of `range` that was not stored.
pub fn lost(source: &dyn Source, range: &Range<u64>) -> Option<Range<u64>> {
    let gap = source.gap()?;
    let lost = gap.start.max(range.start)..gap.end.min(range.end);
    if lost.is_empty() { None } else { Some(lost) }
}

/// Visits what was stored of `range`, block by block, with each block's offset.
pub(crate) fn for_each_block(
    source: &dyn Source,
    range: Range<u64>,
    mut visit: impl FnMut(u64, &[u8]),
) -> io::Result<()> {
    let mut buf = vec![0; at_most(BLOCK, &range)];
    for part in stored_parts(source, range) {
        for offset in part.clone().step_by(BLOCK) {
            let length = at_most(BLOCK, &(offset..part.end));
            let filled = fill(source, offset, &mut buf[..length])?;
            visit(offset, &buf[..filled]);
        }
    }
    Ok(())
}

/// The length of `range`, or `max` if that is less.
pub(crate) fn at_most(max: usize, range: &Range<u64>) -> usize {
    range.end.saturating_sub(range.start).min(max as u64) as usize
}

/// The number of the line that holds `offset`. That is unknown inside the gap, where the line of
/// the gap's end stands in.
pub(crate) fn line_near(source: &dyn Source, offset: u64) -> io::Result<u64> {
    match source.gap() {
        Some(gap) if gap.start < offset && offset < gap.end => source.line_at(gap.end),
        _ => source.line_at(offset),
    }
}
