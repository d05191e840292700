//! A validating JSON reader over a range, in flat memory whatever the size of a value.

use std::io;
use std::ops::Range;

use super::skim;
use super::syntax::{Stop, atom_length, string_stop};
use crate::Source;
use crate::source::{BLOCK, at_most, fill};
use crate::standout::Scout;

/// Deeper JSON is treated as text. This also bounds the recursion of every walk of a document.
pub(crate) const MAX_DEPTH: usize = 128;

/// A token's text is given up to this length, and a longer number is refused.
pub(crate) const MAX_TOKEN_BYTES: usize = 4096;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    /// The byte at this offset is the first that is not JSON.
    Syntax(u64),
    TooDeep,
}

pub(crate) type Parsed<T> = Result<T, Fault>;

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Io(error)
    }
}

/// A string with its quotes, a number, `true`, `false` or `null`.
pub(crate) struct Token<'a> {
    pub span: Range<u64>,
    /// The token as it is written, up to [`MAX_TOKEN_BYTES`] bytes.
    pub text: &'a [u8],
}

impl<'a> Token<'a> {
    /// The text without a string's quotes. Its escapes are not decoded.
    #[inline]
    pub fn inside(&self) -> &'a [u8] {
        match self.text {
            [b'"', inside @ .., _] => inside,
            other => other,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.text.len() as u64 == self.span.end - self.span.start
    }
}

pub(crate) struct Reader<'a> {
    source: &'a dyn Source,
    /// The bytes from `base`. Those before `at` have been read.
    buf: Vec<u8>,
    base: u64,
    at: usize,
    end: u64,
    /// The start of a string that outlasted the buffer.
    long_start: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a dyn Source, range: Range<u64>) -> io::Result<Reader<'a>> {
        let mut reader = Reader {
            source,
            buf: Vec::new(),
            base: range.start,
            at: 0,
            end: range.end,
            long_start: Vec::new(),
        };
        reader.refill()?;
        if reader.buf.starts_with(BYTE_ORDER_MARK) {
            reader.at = BYTE_ORDER_MARK.len();
        }
        Ok(reader)
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.base + self.at as u64
    }

    pub fn seek(&mut self, offset: u64) {
        if !(self.base..=self.base + self.buf.len() as u64).contains(&offset) {
            self.buf.clear();
            self.base = offset;
        }
        self.at = (offset - self.base) as usize;
    }

    /// The next byte that is not white space, or `None` at the end.
    #[inline]
    pub fn peek(&mut self) -> Parsed<Option<u8>> {
        match self.buf.get(self.at) {
            Some(&byte) if byte > b' ' => Ok(Some(byte)),
            _ => self.peek_past_space(),
        }
    }

    fn peek_past_space(&mut self) -> Parsed<Option<u8>> {
        loop {
            let rest = &self.buf[self.at..];
            let is_token = |byte: &u8| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t');
            if let Some(spaces) = rest.iter().position(is_token) {
                self.at += spaces;
                return Ok(Some(rest[spaces]));
            }
            self.at = self.buf.len();
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    /// Steps into the array or object that [`Reader::peek`] saw, which lies in `depth` others.
    /// Returns whether it has a first member. If it has none, the reader steps out of it again.
    #[inline]
    pub fn enter(&mut self, depth: usize) -> Parsed<bool> {
        if depth >= MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        // In ASCII, each closing bracket comes two after its opening one.
        let close = self.buf[self.at].wrapping_add(2);
        self.at += 1;
        Ok(!self.eat(close)?)
    }

    /// Returns whether another member follows the one just read, and steps over its comma or else
    /// over `close`. A trailing comma is accepted.
    #[inline]
    pub fn more(&mut self, close: u8) -> Parsed<bool> {
        if self.eat(b',')? {
            return Ok(!self.eat(close)?);
        }
        self.expect(close)?;
        Ok(false)
    }

    /// Reads a member's key and its colon, and returns what `look` makes of the key.
    #[inline]
    pub fn key<T>(&mut self, look: impl FnOnce(Token) -> T) -> Parsed<T> {
        if self.peek()? != Some(b'"') {
            return Err(Fault::Syntax(self.offset()));
        }
        let seen = look(self.token()?);
        self.expect(b':')?;
        Ok(seen)
    }

    /// Reads the value that [`Reader::peek`] saw, which is neither an array nor an object.
    #[inline]
    pub fn token(&mut self) -> Parsed<Token<'_>> {
        if self.buf.len() - self.at < MAX_TOKEN_BYTES {
            self.refill()?;
        }
        let start = self.offset();
        let rest = &self.buf[self.at..];
        let length = match rest.first() {
            Some(b'"') => match string_stop(rest, 1) {
                Stop::Closed(length) => Some(length),
                Stop::Open(_) => return self.long_string(),
                Stop::Invalid => None,
            },
            _ => atom_length(rest).filter(|&length| length < MAX_TOKEN_BYTES),
        };
        let length = length.ok_or(Fault::Syntax(start))?;
        self.at += length;
        Ok(Token {
            span: start..self.offset(),
            text: &self.buf[self.at - length..][..length.min(MAX_TOKEN_BYTES)],
        })
    }

    /// Steps over the members that are next, up to the first with a word of failure or the end of
    /// the buffer. Returns how many there were. They are counted, but not validated.
    pub fn skim_members(&mut self, scout: &mut Scout) -> u64 {
        let rest = &self.buf[self.at..];
        let quiet = &rest[..scout.quiet_length(rest)];
        let skimmed = skim::members(quiet);
        self.at += skimmed.length;
        skimmed.members
    }

    /// Steps over the next value, which lies in `depth` arrays and objects, and returns its span.
    pub fn skip(&mut self, depth: usize) -> Parsed<Range<u64>> {
        let first = self.peek()?;
        let start = self.offset();
        let close = match first {
            Some(b'[') => b']',
            Some(b'{') => b'}',
            _ => return Ok(self.token()?.span),
        };
        let mut more = self.enter(depth)?;
        while more {
            if close == b'}' {
                self.key(|_| ())?;
            }
            self.skip(depth + 1)?;
            more = self.more(close)?;
        }
        Ok(start..self.offset())
    }

    #[cold]
    fn long_string(&mut self) -> Parsed<Token<'_>> {
        let start = self.offset();
        let end = self.buf.len().min(self.at + MAX_TOKEN_BYTES);
        self.long_start = self.buf[self.at..end].to_vec();
        self.at += 1;
        loop {
            match string_stop(&self.buf, self.at) {
                Stop::Closed(end) => {
                    self.at = end;
                    return Ok(Token {
                        span: start..self.offset(),
                        text: &self.long_start,
                    });
                }
                Stop::Open(scanned) => self.at = scanned,
                Stop::Invalid => return Err(Fault::Syntax(start)),
            }
            if !self.refill()? {
                return Err(Fault::Syntax(self.base + self.buf.len() as u64));
            }
        }
    }

    /// Steps over `byte` if it is next, and returns whether it was.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> Parsed<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Parsed<()> {
        if self.eat(byte)? {
            Ok(())
        } else {
            Err(Fault::Syntax(self.offset()))
        }
    }

    /// Drops what has been read, and returns whether more came.
    #[cold]
    fn refill(&mut self) -> io::Result<bool> {
        let next = self.base + self.buf.len() as u64;
        if next >= self.end {
            return Ok(false);
        }
        let carried = self.buf.len() - self.at;
        self.buf.copy_within(self.at.., 0);
        self.base = self.offset();
        self.at = 0;
        // Reads start small again after a seek, which is often for one value.
        let size = (self.buf.len() * 2).clamp(2 * MAX_TOKEN_BYTES, BLOCK);
        self.buf.resize(at_most(size, &(self.base..self.end)), 0);
        let filled = fill(self.source, next, &mut self.buf[carried..])?;
        self.buf.truncate(carried + filled);
        Ok(filled > 0)
    }
}
