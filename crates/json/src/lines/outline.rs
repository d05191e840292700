//! Makes the outline of a line that is too long to hold in memory. An outline has only the
//! top-level members of the line's messages.
//!
//! A server needs the id of such a message in order to fail its request. The id may come after
//! the payload, so the start of the line is not enough.

use crate::ends_in_escape;

/// A longer string becomes an empty one. This is far longer than any id or method.
const MAX_STRING_BYTES: usize = 1024;

/// An outline stops growing at this size.
const MAX_OUTLINE_BYTES: usize = 4 << 20;

/// A line in which every array, object and long string inside a message has been emptied.
#[derive(Default)]
pub(super) struct Outline {
    bytes: Vec<u8>,
    /// The number of arrays and objects that are open.
    depth: usize,
    is_batch: bool,
    open_string: Option<OpenString>,
}

/// A string whose closing quote has not arrived yet.
#[derive(Default)]
struct OpenString {
    /// The number of bytes that have followed the opening quote.
    length: usize,
    /// Whether the next byte is escaped.
    in_escape: bool,
}

impl Outline {
    /// Takes the next bytes of the line, which may be cut anywhere.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let consumed = match self.open_string.take() {
                Some(string) => self.feed_string(string, bytes),
                None => {
                    self.feed_outside_string(byte);
                    1
                }
            };
            bytes = &bytes[consumed..];
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Consumes `bytes` up to and including the next quote, and returns how many that is.
    fn feed_string(&mut self, string: OpenString, bytes: &[u8]) -> usize {
        let start = if string.in_escape { 1 } else { 0 };
        let quote = memchr::memchr(b'"', &bytes[start..]).map(|offset| start + offset);
        let piece = match quote {
            Some(quote) => &bytes[..=quote],
            None => bytes,
        };
        let in_escape = ends_in_escape(&bytes[start..quote.unwrap_or(bytes.len())]);
        let is_closed = quote.is_some() && !in_escape;
        let length = string.length + piece.len();

        if self.is_copying() {
            let room = MAX_STRING_BYTES.saturating_sub(string.length);
            let copied = &piece[..piece.len().min(room)];
            self.bytes.extend_from_slice(copied);

            if is_closed && length > MAX_STRING_BYTES {
                let content_start = self.bytes.len().saturating_sub(MAX_STRING_BYTES);
                self.bytes.truncate(content_start);
                self.bytes.push(b'"');
            }
        }

        if !is_closed {
            self.open_string = Some(OpenString {
                length,
                // If the piece ends in an escaped quote, that escape is complete.
                in_escape: in_escape && quote.is_none(),
            });
        }
        piece.len()
    }

    fn feed_outside_string(&mut self, byte: u8) {
        if self.depth == 0 && byte == b'[' {
            self.is_batch = true;
        }

        // A bracket counts as lying outside its container, so an emptied container keeps both.
        if matches!(byte, b'}' | b']') {
            self.depth = self.depth.saturating_sub(1);
        }
        if self.is_copying() && !byte.is_ascii_whitespace() {
            self.bytes.push(byte);
        }
        match byte {
            b'{' | b'[' => self.depth += 1,
            b'"' => self.open_string = Some(OpenString::default()),
            _ => {}
        }
    }

    /// Whether the bytes at the current position belong in the outline.
    fn is_copying(&self) -> bool {
        let message_depth = if self.is_batch { 2 } else { 1 };
        self.depth <= message_depth && self.bytes.len() < MAX_OUTLINE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_keeps_the_id_however_the_line_is_cut() {
        let long = r#"\"\\"#.repeat(MAX_STRING_BYTES);
        let message = format!(
            r#"{{"result": {{"id": 1, "a": ["}}{long}"]}}, "b": "{long}", "id": "x\"\\"}}"#
        );
        let outlined = r#"{"result":{},"b":"","id":"x\"\\"}"#;

        for (line, expected) in [
            (message.clone(), outlined.to_owned()),
            (format!("[{message}]"), format!("[{outlined}]")),
        ] {
            for size in [1, 2, 3, 7, 1000, line.len()] {
                let mut outline = Outline::default();
                for piece in line.as_bytes().chunks(size) {
                    outline.feed(piece);
                }
                assert_eq!(
                    String::from_utf8_lossy(&outline.into_bytes()),
                    expected,
                    "in pieces of {size}"
                );
            }
        }
    }
}
