//! Reading an original by offset and by line, as a whole or one stream alone.

use std::io;
use std::ops::{ControlFlow, Range};

use toolspool_view::{Source, Stream, Streams};

use super::part::{Part, Stretch};
use super::snapshot::Original;

/// Both streams of an original, or one alone. Offsets and line numbers count only the streams that
/// the reader reads.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    original: &'a Original,
    only: Option<Stream>,
}

/// Where one of a reader's offsets lies in the original.
struct Location<'a> {
    part: &'a Part,
    stretch: Stretch,
    offset_in_whole: u64,
}

impl Original {
    /// A reader of both streams, or of one alone in its own offsets and line numbers.
    pub fn reader(&self, only: Option<Stream>) -> Reader<'_> {
        Reader {
            original: self,
            only,
        }
    }
}

impl<'a> Reader<'a> {
    /// The offset at which a line starts. Lines are numbered from 1. For a line in the gap this is
    /// the start of the gap, and for a line past the end it is the length.
    pub fn offset_of_line(&self, line: u64) -> io::Result<u64> {
        let lines_before = line.saturating_sub(1);
        if lines_before == 0 {
            return Ok(0);
        }
        let (part, stretch) = self
            .original
            .last_stretch(|mark| mark.at.lines(self.only) < lines_before)?;

        let mut position = stretch.mark.at;
        let found = part.scan(position.offset..stretch.end, |piece| {
            let piece_start = position;
            position.advance(stretch.mark.stream, piece);
            if position.lines(self.only) < lines_before {
                return ControlFlow::Continue(());
            }
            let lines_to_skip = lines_before - piece_start.lines(self.only);
            ControlFlow::Break(piece_start.bytes(self.only) + len_of_lines(piece, lines_to_skip))
        })?;
        Ok(found.unwrap_or(position.bytes(self.only)))
    }

    /// Finds one of this reader's offsets. An offset that is not stored is located at the end of
    /// the stretch before it.
    fn locate(&self, offset: u64) -> io::Result<Location<'a>> {
        let (part, stretch) = self
            .original
            .last_stretch(|mark| mark.at.bytes(self.only) <= offset)?;

        let mut offset_in_whole = stretch.end;
        if self.includes(&stretch) {
            let start = stretch.mark.at;
            let offset_in_stretch = offset - start.bytes(self.only);
            offset_in_whole = stretch
                .end
                .min(start.offset.saturating_add(offset_in_stretch));
        }
        Ok(Location {
            part,
            stretch,
            offset_in_whole,
        })
    }

    /// Whether `stretch` belongs to a stream that this reader reads.
    fn includes(&self, stretch: &Stretch) -> bool {
        self.only.is_none_or(|stream| stream == stretch.mark.stream)
    }

    /// Reads at an offset of the whole original, which needs no marks.
    fn read_whole_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let holds_offset = |part: &&Part| (part.start..part.end).contains(&offset);
        let Some(part) = self.original.parts.iter().find(holds_offset) else {
            return Ok(0);
        };
        let len = (part.end - offset).min(buffer.len() as u64) as usize;
        part.read(offset, &mut buffer[..len])?;
        Ok(len)
    }

    /// Reads at an offset of one stream, and skips the stretches of the other stream.
    fn read_stream_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let location = self.locate(offset)?;
        let mut from = location.offset_in_whole;
        let mut next = Some(location.stretch);
        let mut filled = 0;
        while filled < buffer.len()
            && let Some(stretch) = next
        {
            if self.includes(&stretch) {
                let room = buffer.len() - filled;
                let len = (stretch.end - from).min(room as u64) as usize;
                location
                    .part
                    .read(from, &mut buffer[filled..filled + len])?;
                filled += len;
            }
            from = stretch.end;
            next = location.part.stretch(stretch.index + 1)?;
        }
        Ok(filled)
    }
}

/// The length of the first `count` lines of `bytes`, which has at least that many line ends.
fn len_of_lines(bytes: &[u8], count: u64) -> u64 {
    match memchr::memchr_iter(b'\n', bytes).nth((count - 1) as usize) {
        Some(line_end) => line_end as u64 + 1,
        None => 0,
    }
}

impl Source for Reader<'_> {
    fn len(&self) -> u64 {
        self.original.bytes(self.only)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let reads_every_byte = self.len() == self.original.bytes(None);
        if reads_every_byte {
            self.read_whole_at(offset, buffer)
        } else {
            self.read_stream_at(offset, buffer)
        }
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let location = self.locate(offset)?;
        let position = self.original.position(location.offset_in_whole)?;
        Ok(position.lines(self.only) + 1)
    }

    fn gap(&self) -> Option<Range<u64>> {
        let gap = self.original.gap.as_ref()?;
        let own_gap = gap.start.bytes(self.only)..gap.end.bytes(self.only);
        if own_gap.is_empty() {
            return None;
        }
        Some(own_gap)
    }
}

impl Streams for Original {
    fn alone(&self, stream: Stream) -> Box<dyn Source + '_> {
        Box::new(self.reader(Some(stream)))
    }

    fn offset_in(&self, stream: Stream, offset_in_whole: u64) -> io::Result<u64> {
        let (_, stretch) = self.last_stretch(|mark| mark.at.offset <= offset_in_whole)?;
        let start = stretch.mark.at;
        let mut offset = start.bytes(Some(stream));
        if stretch.mark.stream == stream {
            offset += offset_in_whole.min(stretch.end) - start.offset;
        }
        Ok(offset)
    }

    fn offset_in_whole(&self, stream: Stream, offset_in_stream: u64) -> io::Result<u64> {
        let location = self.reader(Some(stream)).locate(offset_in_stream)?;
        Ok(location.offset_in_whole)
    }
}
