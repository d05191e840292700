//! The decoded text of a JSON string of any size.

use std::io;
use std::ops::Range;

use crate::Source;
use crate::source::{at_most, newlines, read};

/// How much is decoded to serve one read. 200 MB of string need 3,200 marks.
const STRETCH: usize = 64 * 1024;

/// A surrogate pair: `\ud83d\ude00`.
const LONGEST_ESCAPE: usize = 12;

/// The length in `raw` of the escape that starts it, and its character. Half a surrogate pair is U+FFFD.
pub(crate) fn escape(raw: &[u8]) -> (usize, char) {
    let unit = |at: usize| {
        let digits = raw.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let character = match raw.get(1) {
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let decoded = char::decode_utf16(unit(0).into_iter().chain(unit(6)))
                .next()
                .and_then(Result::ok);
            let length = decoded.map_or(6, |character| 6 * character.len_utf16());
            return (
                length.min(raw.len()),
                decoded.unwrap_or(char::REPLACEMENT_CHARACTER),
            );
        }
        other => other.map_or('\\', |&byte| char::from(byte)),
    };
    (raw.len().min(2), character)
}

/// Decodes the inside of a string, as far as the escapes that start before `limit`. Also returns how much that took.
pub(crate) fn decode(raw: &[u8], limit: usize) -> (Vec<u8>, usize) {
    let limit = limit.min(raw.len());
    let (mut text, mut at) = (Vec::with_capacity(limit), 0);
    while at < limit {
        let plain = memchr::memchr(b'\\', &raw[at..limit]).unwrap_or(limit - at);
        text.extend_from_slice(&raw[at..at + plain]);
        at += plain;
        if at < limit {
            let (length, character) = escape(&raw[at..]);
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            at += length;
        }
    }
    (text, at)
}

/// A place where decoding can start.
#[derive(Clone, Copy)]
struct Mark {
    raw: u64,
    decoded: u64,
    line: u64,
}

pub(crate) struct Decoded<'a> {
    source: &'a dyn Source,
    raw_end: u64,
    /// Never empty; the last is the end.
    marks: Vec<Mark>,
}

impl<'a> Decoded<'a> {
    /// `inside` is what lies between the quotes.
    pub fn new(source: &'a dyn Source, inside: Range<u64>) -> io::Result<Decoded<'a>> {
        let mut mark = Mark {
            raw: inside.start,
            decoded: 0,
            line: 1,
        };
        let mut string = Decoded {
            source,
            raw_end: inside.end,
            marks: vec![mark],
        };
        while let (text, used @ 1..) = string.stretch(mark)? {
            mark.raw += used as u64;
            mark.decoded += text.len() as u64;
            mark.line += newlines(&text);
            string.marks.push(mark);
        }
        Ok(string)
    }

    fn stretch(&self, from: Mark) -> io::Result<(Vec<u8>, usize)> {
        let length = at_most(STRETCH + LONGEST_ESCAPE, &(from.raw..self.raw_end));
        Ok(decode(
            &read(self.source, from.raw..from.raw + length as u64)?,
            STRETCH,
        ))
    }

    fn mark_before(&self, offset: u64) -> Mark {
        self.marks[self.marks.partition_point(|mark| mark.decoded <= offset) - 1]
    }
}

impl Source for Decoded<'_> {
    fn len(&self) -> u64 {
        self.mark_before(u64::MAX).decoded
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        let mark = self.mark_before(offset);
        self.stretch(mark)?.0.read_at(offset - mark.decoded, buf)
    }

    fn offset_in_parent(&self, offset: u64) -> io::Result<u64> {
        let mark = self.mark_before(offset);
        let mut missing = (offset - mark.decoded) as usize;
        let length = at_most(STRETCH + LONGEST_ESCAPE, &(mark.raw..self.raw_end));
        let raw = read(self.source, mark.raw..mark.raw + length as u64)?;
        let mut used = 0;
        // Text never grows when it is decoded, so decoding `missing` raw bytes cannot overshoot by
        // more than the one escape that they end in.
        while missing > 0 && used < raw.len() {
            let (text, taken) = decode(&raw[used..], missing);
            missing = missing.saturating_sub(text.len());
            used += taken;
        }
        Ok(mark.raw + used as u64)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let mark = self.mark_before(offset);
        Ok(mark.line + self.stretch(mark)?.0.line_at(offset - mark.decoded)? - 1)
    }
}
