//! Finds where values start and end, without validating them.
//!
//! The scanner does not check what a number or a literal spells, that commas are present, or that
//! a closing bracket is of the same kind as its opening one.

use std::ops::Range;

use crate::string;

/// A position in a JSON text. Each step ends at the first byte of the next token.
pub(crate) struct Scanner<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    pub fn peek(&self) -> Option<u8> {
        self.bytes.get(self.position).copied()
    }

    /// Steps over the opening bracket at the current position, and returns its span.
    pub fn opening_bracket(&mut self) -> Range<usize> {
        let start = self.position;
        self.position += 1;
        self.skip_whitespace();
        start..start + 1
    }

    /// Steps over a closing bracket and any comma after it, and returns where the bracket ends.
    /// Returns `None` and does not move if the next token is something else.
    pub fn closing_bracket(&mut self) -> Option<usize> {
        if !matches!(self.peek()?, b'}' | b']') {
            return None;
        }
        self.position += 1;
        let end = self.position;
        self.skip_separator(b',');
        Some(end)
    }

    /// Steps over a member's name and its colon, and returns the span of the name.
    #[inline(always)]
    pub fn name(&mut self) -> Option<Range<usize>> {
        let span = self.skip_value()?;
        if self.skip_separator(b':') {
            Some(span)
        } else {
            None
        }
    }

    /// Steps over a whole value and any comma after it, and returns the span of the value.
    #[inline(always)]
    pub fn value(&mut self) -> Option<Range<usize>> {
        let span = self.skip_value()?;
        self.skip_separator(b',');
        Some(span)
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Option<Range<usize>> {
        let start = self.position;
        let rest = &self.bytes[start..];
        self.position += match rest.first()? {
            b'"' => string::length(rest)?,
            b'{' | b'[' => container_length(rest)?,
            _ => scalar_length(rest)?,
        };
        Some(start..self.position)
    }

    /// Steps over `separator` and the whitespace around it, and returns whether it was there.
    fn skip_separator(&mut self, separator: u8) -> bool {
        self.skip_whitespace();
        if self.peek() != Some(separator) {
            return false;
        }
        self.position += 1;
        self.skip_whitespace();
        true
    }

    fn skip_whitespace(&mut self) {
        while self.peek().is_some_and(|byte| byte.is_ascii_whitespace()) {
            self.position += 1;
        }
    }
}

/// The length of the array or object that starts `bytes`, or `None` if it does not end.
fn container_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 0;
    let mut depth = 0_usize;
    loop {
        match bytes.get(length)? {
            b'"' => length += string::length(&bytes[length..])?,
            b'{' | b'[' => {
                length += 1;
                depth += 1;
            }
            b'}' | b']' => {
                length += 1;
                depth -= 1;
                if depth == 0 {
                    return Some(length);
                }
            }
            _ => length += 1,
        }
    }
}

/// The length of the number or literal that starts `bytes`, or `None` if a delimiter comes first.
fn scalar_length(bytes: &[u8]) -> Option<usize> {
    match bytes.iter().position(|&byte| ends_scalar(byte)) {
        Some(0) => None,
        Some(length) => Some(length),
        None => Some(bytes.len()),
    }
}

fn ends_scalar(byte: u8) -> bool {
    let is_punctuation = matches!(byte, b',' | b':' | b']' | b'}');
    is_punctuation || matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}
