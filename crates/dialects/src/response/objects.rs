//! Cuts the outermost JSON objects out of a response that arrives in pieces.

use std::mem;

/// Collects one object at a time, and skips the bytes between objects.
pub(crate) struct ObjectSplitter {
    /// A larger object is cut short, so that it is no longer valid JSON and is not read.
    max_bytes: usize,
    /// The object that has not ended yet.
    bytes: Vec<u8>,
    /// The number of objects that are open.
    depth: usize,
    in_string: bool,
    /// Whether the next byte is escaped.
    in_escape: bool,
}

impl ObjectSplitter {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            bytes: Vec::new(),
            depth: 0,
            in_string: false,
            in_escape: false,
        }
    }

    /// Takes the next byte, and returns the object that this byte ends, if it ends one.
    pub fn push(&mut self, byte: u8) -> Option<Vec<u8>> {
        if self.depth == 0 && byte != b'{' {
            return None;
        }
        if self.bytes.len() < self.max_bytes {
            self.bytes.push(byte);
        }

        match byte {
            _ if self.in_escape => self.in_escape = false,
            b'\\' => self.in_escape = true,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        if self.depth > 0 {
            return None;
        }
        Some(mem::take(&mut self.bytes))
    }
}
