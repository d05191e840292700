//! Finds where values start and end, without validating them.
//!
//! The scanner does not check what a number or a literal spells, that commas are present, or that
//! a closing bracket is of the same kind as its opening one.

use std::ops::Range;

use crate::string;

/// A position in a JSON text. Each step ends at the first byte of the next token.
///
/// The steps that run for every value are always inlined, so that the position stays in a register.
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

    pub fn is_at_container(&self) -> bool {
        matches!(self.peek(), Some(b'{' | b'['))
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
    #[inline(always)]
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
        match self.peek()? {
            b'"' => self.position += string::length(&self.bytes[start..])?,
            b'{' | b'[' => self.position += container_length(&self.bytes[start..])?,
            byte if ends_scalar(byte) => return None,
            _ => self.skip_scalar(),
        }
        Some(start..self.position)
    }

    fn skip_scalar(&mut self) {
        self.position += 1;
        while self.peek().is_some_and(|byte| !ends_scalar(byte)) {
            self.position += 1;
        }
    }

    /// Steps over `separator` and the whitespace around it, and returns whether it was there.
    #[inline(always)]
    fn skip_separator(&mut self, separator: u8) -> bool {
        // The separator usually comes at once, so that case is tried first.
        if self.peek() != Some(separator) {
            self.skip_whitespace();
            if self.peek() != Some(separator) {
                return false;
            }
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

/// Whether `byte` cannot be part of a number or a literal. A table is faster than comparisons here.
fn ends_scalar(byte: u8) -> bool {
    const TABLE: [bool; 256] = table_of(b",:]} \t\r\n");
    TABLE[usize::from(byte)]
}

/// A table that says for each byte whether it is one of `members`.
const fn table_of(mut members: &[u8]) -> [bool; 256] {
    let mut table = [false; 256];
    while let [member, rest @ ..] = members {
        table[*member as usize] = true;
        members = rest;
    }
    table
}
