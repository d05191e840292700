//! Splits a stream of JSON messages into lines, in bounded memory.

mod outline;

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::mem;

use outline::Outline;

/// The size of one read, which is enough to empty a pipe.
pub const READ_BYTES: usize = 1 << 20;

/// The line buffer is reused, but shrinks to this size after a larger line.
const MAX_IDLE_BUFFER_BYTES: usize = 4 << 20;

/// One line of a stream.
pub enum Line<'a> {
    /// The line's bytes. They end in a line feed, unless the stream ended first.
    Whole(&'a [u8]),
    /// A line that is over the maximum, with every array, object and long string inside its
    /// messages emptied.
    TooLong(Vec<u8>),
}

/// Calls `handle` with each line until the stream ends or fails.
pub fn for_each(input: impl Read, max_bytes: usize, mut handle: impl FnMut(Line)) {
    let mut input = BufReader::with_capacity(READ_BYTES, input);
    let mut line = Vec::new();
    let mut outline: Option<Outline> = None;
    loop {
        let available = match input.fill_buf() {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            // A stream that fails is treated as one that has ended.
            Err(_) => &[],
        };
        let piece = match memchr::memchr(b'\n', available) {
            Some(line_feed) => &available[..=line_feed],
            None => available,
        };

        if outline.is_none() && line.len() + piece.len() <= max_bytes {
            line.extend_from_slice(piece);
        } else {
            let outline = outline.get_or_insert_default();
            outline.feed(&mem::take(&mut line));
            outline.feed(piece);
        }

        let is_line_complete = piece.is_empty() || piece.ends_with(b"\n");
        let length = piece.len();
        input.consume(length);
        if !is_line_complete {
            continue;
        }

        match outline.take() {
            Some(outline) => handle(Line::TooLong(outline.into_bytes())),
            None if line.is_empty() => return,
            None => handle(Line::Whole(&line)),
        }
        line.clear();
        line.shrink_to(MAX_IDLE_BUFFER_BYTES);
    }
}
