//! Messages, one a line, in bounded memory.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use crate::json::ends_in_escape;
use crate::message::MAX_BYTES;

/// One read takes all that a pipe holds.
pub(crate) const READ_BYTES: usize = 1 << 20;

/// The buffer is reused, but one huge message should not set its size for good.
const SPARE_BYTES: usize = 4 << 20;

/// Far longer than any id or method.
const LONGEST_WORD: usize = 1024;

pub(crate) enum Line<'a> {
    /// With its line end, unless the stream ended first.
    Whole(&'a [u8]),
    /// The [`Outline`] of a line over [`MAX_BYTES`].
    TooLong(Vec<u8>),
}

/// Visits each line until the stream ends or fails.
pub(crate) fn for_each(input: impl Read, mut visit: impl FnMut(Line)) {
    let mut input = BufReader::with_capacity(READ_BYTES, input);
    let (mut line, mut outline) = (Vec::new(), None::<Outline>);
    loop {
        let bytes = match input.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            read => read.unwrap_or_default(),
        };
        let end = memchr::memchr(b'\n', bytes);
        let piece = end.map_or(bytes, |end| &bytes[..=end]);
        if outline.is_none() && line.len() + piece.len() <= MAX_BYTES {
            line.extend_from_slice(piece);
        } else {
            let outline = outline.get_or_insert_default();
            outline.feed(&std::mem::take(&mut line));
            outline.feed(piece);
        }
        let len = piece.len();
        input.consume(len);
        if end.is_some() || len == 0 {
            match outline.take() {
                Some(outline) => visit(Line::TooLong(outline.kept)),
                None if line.is_empty() => return,
                None => visit(Line::Whole(&line)),
            }
            line.clear();
            line.shrink_to(SPARE_BYTES);
        }
    }
}

/// A message with its members emptied, which still tells whose it is: the id may come after the payload.
#[derive(Default)]
struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_batch: bool,
    string: Option<OpenString>,
}

#[derive(Default)]
struct OpenString {
    len: usize,
    escaping: bool,
}

impl Outline {
    fn feed(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            let Some(OpenString { len, escaping }) = self.string.take() else {
                self.structure(byte);
                bytes = rest;
                continue;
            };
            let from = usize::from(escaping);
            let end = memchr::memchr(b'"', &bytes[from..]).map_or(bytes.len(), |at| from + at);
            let escaped = ends_in_escape(&bytes[from..end]);
            let closed = end < bytes.len() && !escaped;
            let piece;
            (piece, bytes) = bytes.split_at((end + 1).min(bytes.len()));
            if self.keeps() {
                self.kept
                    .extend_from_slice(&piece[..piece.len().min(LONGEST_WORD.saturating_sub(len))]);
                if closed && len + piece.len() > LONGEST_WORD {
                    self.kept
                        .truncate(self.kept.len().saturating_sub(LONGEST_WORD));
                    self.kept.push(b'"');
                }
            }
            let escaping = escaped && end == piece.len();
            self.string = (!closed).then_some(OpenString {
                len: len + piece.len(),
                escaping,
            });
        }
    }

    fn structure(&mut self, byte: u8) {
        self.in_batch |= self.depth == 0 && byte == b'[';
        self.depth = self
            .depth
            .saturating_sub(usize::from(matches!(byte, b'}' | b']')));
        if self.keeps() && !byte.is_ascii_whitespace() {
            self.kept.push(byte);
        }
        self.depth += usize::from(matches!(byte, b'{' | b'['));
        self.string = (byte == b'"').then(OpenString::default);
    }

    fn keeps(&self) -> bool {
        self.depth <= 1 + usize::from(self.in_batch) && self.kept.len() < SPARE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_keeps_the_id_however_the_line_is_cut() {
        let long = r#"\"\\"#.repeat(LONGEST_WORD);
        let message = format!(
            r#"{{"result": {{"id": 1, "a": ["}}{long}"]}}, "b": "{long}", "id": "x\"\\"}}"#
        );
        let outlined = r#"{"result":{},"b":"","id":"x\"\\"}"#;
        for (line, wanted) in [
            (message.clone(), outlined.to_owned()),
            (format!("[{message}]"), format!("[{outlined}]")),
        ] {
            for size in [1, 2, 3, 7, 1000, line.len()] {
                let mut outline = Outline::default();
                line.as_bytes()
                    .chunks(size)
                    .for_each(|piece| outline.feed(piece));
                assert_eq!(
                    String::from_utf8_lossy(&outline.kept),
                    wanted,
                    "in pieces of {size}"
                );
            }
        }
    }
}
