//! The one adapter from a [`Source`] to [`io::Read`].

use std::io::{self, BufReader};
use std::ops::Range;

use toolspool_view::Source;

/// The size of one read from the source.
const BLOCK_BYTES: usize = 256 << 10;

/// Reads a range of a source in order. If the range reaches the source's gap, reading ends there.
pub(super) struct SourceRange<'a> {
    source: &'a dyn Source,
    unread: Range<u64>,
}

impl<'a> SourceRange<'a> {
    pub fn buffered(source: &'a dyn Source, range: Range<u64>) -> BufReader<Self> {
        let reader = Self {
            source,
            unread: range,
        };
        BufReader::with_capacity(BLOCK_BYTES, reader)
    }
}

impl io::Read for SourceRange<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let unread_bytes = self.unread.end.saturating_sub(self.unread.start);
        let wanted = unread_bytes.min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..wanted];

        let count = self.source.read_at(self.unread.start, buffer)?;
        self.unread.start += count as u64;
        Ok(count)
    }
}
