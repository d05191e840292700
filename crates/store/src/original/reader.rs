//! Reading an original by offset and by line, as a whole or one stream alone.

use std::io;
use std::ops::{ControlFlow, Range};

use toolspool_view::{Source, Stream, Streams};

use super::part::Stretch;
use super::{Original, scan};

/// Both streams of an original, or one alone. Offsets and line numbers count only what it reads.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    original: &'a Original,
    only: Option<Stream>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(original: &'a Original, only: Option<Stream>) -> Self {
        Self { original, only }
    }

    /// Where a 1-based line starts: the gap's start for a line in the gap, and the length for one past the end.
    pub fn offset_of_line(&self, line: u64) -> io::Result<u64> {
        let line_ends = line.saturating_sub(1);
        if line_ends == 0 {
            return Ok(0);
        }
        let (part, stretch) = self
            .original
            .last_stretch(|mark| mark.at.lines(self.only) < line_ends)?;
        let mut at = stretch.mark.at;
        let found = scan(
            &self.original.parts[part],
            at.offset..stretch.end,
            |bytes| {
                let before = at;
                at.advance(stretch.mark.stream, bytes);
                if at.lines(self.only) < line_ends {
                    return ControlFlow::Continue(());
                }
                let end = memchr::memchr_iter(b'\n', bytes)
                    .nth((line_ends - before.lines(self.only) - 1) as usize);
                ControlFlow::Break(before.bytes(self.only) + end.map_or(0, |end| end as u64 + 1))
            },
        )?;
        Ok(found.unwrap_or(at.bytes(self.only)))
    }

    /// The stretch that holds one of this reader's offsets, and that offset in the whole. For an offset that was not
    /// kept, it is the end of the stretch before.
    fn locate(&self, offset: u64) -> io::Result<(usize, Stretch, u64)> {
        let (part, stretch) = self
            .original
            .last_stretch(|mark| mark.at.bytes(self.only) <= offset)?;
        let into = offset - stretch.mark.at.bytes(self.only);
        let whole = if self.reads(&stretch) {
            stretch.end.min(stretch.mark.at.offset.saturating_add(into))
        } else {
            stretch.end
        };
        Ok((part, stretch, whole))
    }

    fn reads(&self, stretch: &Stretch) -> bool {
        self.only.is_none_or(|stream| stream == stretch.mark.stream)
    }
}

impl Source for Reader<'_> {
    fn len(&self) -> u64 {
        self.original.bytes(self.only)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if self.len() == self.original.bytes(None) {
            let holder = self
                .original
                .parts
                .iter()
                .find(|part| (part.start..part.end).contains(&offset));
            let Some(part) = holder else { return Ok(0) };
            let len = (part.end - offset).min(buffer.len() as u64) as usize;
            return part.read(offset, &mut buffer[..len]).map(|()| len);
        }
        let (part, first, mut from) = self.locate(offset)?;
        let part = &self.original.parts[part];
        let (mut next, mut filled) = (Some(first), 0);
        while let Some(stretch) = next.filter(|_| filled < buffer.len()) {
            if self.reads(&stretch) {
                let len = (stretch.end - from).min((buffer.len() - filled) as u64) as usize;
                part.read(from, &mut buffer[filled..filled + len])?;
                filled += len;
            }
            (from, next) = (stretch.end, part.stretch(stretch.index + 1)?);
        }
        Ok(filled)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        Ok(self
            .original
            .position(self.locate(offset)?.2)?
            .lines(self.only)
            + 1)
    }

    fn gap(&self) -> Option<Range<u64>> {
        let gap = self.original.gap.as_ref()?;
        Some(gap.start.bytes(self.only)..gap.end.bytes(self.only)).filter(|gap| !gap.is_empty())
    }
}

impl Streams for Original {
    fn alone(&self, stream: Stream) -> Box<dyn Source + '_> {
        Box::new(self.reader(Some(stream)))
    }

    fn offset_in(&self, stream: Stream, offset_in_whole: u64) -> io::Result<u64> {
        let (_, Stretch { mark, end, .. }) =
            self.last_stretch(|mark| mark.at.offset <= offset_in_whole)?;
        let into = if mark.stream == stream {
            offset_in_whole.min(end) - mark.at.offset
        } else {
            0
        };
        Ok(mark.at.bytes(Some(stream)) + into)
    }

    fn offset_in_whole(&self, stream: Stream, offset_in_stream: u64) -> io::Result<u64> {
        Ok(self.reader(Some(stream)).locate(offset_in_stream)?.2)
    }
}
