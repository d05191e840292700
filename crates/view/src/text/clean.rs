//! What a terminal would finally show of one line.

use bstr::ByteSlice;

use super::lanes::length_before;
use crate::json::BYTE_ORDER_MARK;

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
const BELL: u8 = 0x07;

/// An escape sequence that has not ended after this many bytes is taken for text. A hyperlink's address fits.
const LONGEST_ESCAPE: usize = 4096;

/// Moving right pads a line only to this column, so that a few bytes cannot become many.
const WIDEST_PADDING: usize = 200;

/// One line without its end, colour or controls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cleaned<'a> {
    pub text: &'a str,
    /// Some text was overwritten or erased.
    pub overwritten: bool,
    /// Invalid bytes became U+FFFD.
    pub lossy: bool,
}

/// A terminal of one line, reused from line to line.
#[derive(Default)]
pub(crate) struct Cleaner {
    text: String,
    /// A character boundary of `text`.
    cursor: usize,
    overwritten: bool,
    lossy: bool,
}

impl Cleaner {
    /// `raw` is one line, with or without its end. Printable ASCII is returned as it is, with no copy.
    pub fn line<'a>(&'a mut self, raw: &'a [u8]) -> Cleaned<'a> {
        let line = without_line_end(raw);
        if is_printable_ascii(line)
            && let Ok(text) = str::from_utf8(line)
        {
            return Cleaned {
                text,
                overwritten: false,
                lossy: false,
            };
        }
        self.play(line)
    }

    /// The text of [`Cleaner::line`], for a caller that can do without the cost of a `str`.
    #[inline]
    pub fn bytes<'a>(&'a mut self, raw: &'a [u8]) -> &'a [u8] {
        let line = without_line_end(raw);
        if is_printable_ascii(line) {
            line
        } else {
            self.play(line).text.as_bytes()
        }
    }

    /// What gives a line its place in a diff or a search. Git and grep colour a line from its start or not at all, and
    /// an editor may put a byte order mark before the first.
    #[inline]
    pub fn undressed<'a>(&'a mut self, raw: &'a [u8]) -> &'a [u8] {
        match raw.strip_prefix(BYTE_ORDER_MARK).unwrap_or(raw) {
            coloured @ [ESCAPE, ..] => self.bytes(coloured),
            plain => plain,
        }
    }

    fn play(&mut self, mut rest: &[u8]) -> Cleaned<'_> {
        let valid = str::from_utf8(rest)
            .ok()
            .filter(|text| text.is_ascii() || !text.contains(is_high_control));
        self.text.clear();
        (self.cursor, self.overwritten, self.lossy) = (0, false, false);
        while !rest.is_empty() {
            let run = printable_length(rest);
            match valid.and_then(|text| text.get(text.len() - rest.len()..)?.get(..run)) {
                _ if run == 0 => {}
                Some(text) => self.write(text),
                None => self.print(&rest[..run]),
            }
            rest = &rest[run..];
            if !rest.is_empty() {
                rest = &rest[self.control(rest)..];
            }
        }
        Cleaned {
            text: &self.text,
            overwritten: self.overwritten,
            lossy: self.lossy,
        }
    }

    fn print(&mut self, run: &[u8]) {
        for chunk in <[u8]>::utf8_chunks(run) {
            chunk
                .valid()
                .split(is_high_control)
                .for_each(|text| self.write(text));
            if !chunk.invalid().is_empty() {
                self.lossy = true;
                self.write("\u{fffd}");
            }
        }
    }

    fn write(&mut self, text: &str) {
        if self.cursor == self.text.len() {
            self.text.push_str(text);
        } else {
            let end = self.right_of(
                self.cursor,
                if text.is_ascii() {
                    text.len()
                } else {
                    text.chars().count()
                },
            );
            let old = &self.text[self.cursor..end];
            self.overwritten =
                self.overwritten || !(text.starts_with(old) || old.trim().is_empty());
            self.text.replace_range(self.cursor..end, text);
        }
        self.cursor += text.len();
    }

    /// Obeys or drops the control at the start of `bytes`, and returns its length.
    fn control(&mut self, bytes: &[u8]) -> usize {
        match bytes[0] {
            b'\r' => self.cursor = 0,
            BACKSPACE => self.move_left(1),
            ESCAPE => {
                // Of a title or a link that never ends, the text is shown: it may be the rest of the line.
                let unended = if bytes.get(1) == Some(&b'[') {
                    bytes.len()
                } else {
                    bytes.len().min(2)
                };
                let length = escape_length(bytes).unwrap_or(unended);
                if let [
                    _,
                    b'[',
                    parameter @ ..,
                    action @ (b'K' | b'G' | b'C' | b'D'),
                ] = &bytes[..length]
                {
                    self.edit(
                        *action,
                        parameter
                            .to_str()
                            .ok()
                            .and_then(|digits| digits.parse().ok())
                            .unwrap_or(0),
                    );
                }
                return length;
            }
            _ => {}
        }
        1
    }

    fn edit(&mut self, action: u8, parameter: usize) {
        match (action, parameter) {
            (b'K', 0) => self.erase_from(self.cursor),
            (b'K', 1) if self.cursor < self.text.len() => {
                let columns = self.text[..self.cursor].chars().count();
                self.cursor = 0;
                self.write(&" ".repeat(columns));
            }
            (b'K', _) => {
                self.cursor = 0;
                self.erase_from(0);
            }
            (b'G', column) => {
                self.cursor = 0;
                self.move_right(column.saturating_sub(1));
            }
            (b'C', columns) => self.move_right(columns.max(1)),
            (_, columns) => self.move_left(columns.max(1)),
        }
    }

    fn erase_from(&mut self, start: usize) {
        self.overwritten |= !self.text[start..].trim().is_empty();
        self.text.truncate(start);
    }

    fn move_left(&mut self, columns: usize) {
        self.cursor = self.text[..self.cursor]
            .char_indices()
            .nth_back(columns - 1)
            .map_or(0, |(at, _)| at);
    }

    fn move_right(&mut self, columns: usize) {
        let missing = columns - self.text[self.cursor..].chars().take(columns).count();
        let padding = missing.min(WIDEST_PADDING.saturating_sub(self.text.len()));
        self.text.extend(std::iter::repeat_n(' ', padding));
        self.cursor = self.right_of(self.cursor, columns);
    }

    fn right_of(&self, start: usize, columns: usize) -> usize {
        let end = self.text.len().min(start.saturating_add(columns));
        if self.text.as_bytes()[start..end].is_ascii() {
            return end;
        }
        self.text[start..]
            .char_indices()
            .nth(columns)
            .map_or(self.text.len(), |(at, _)| start + at)
    }
}

/// Terminal clean-up of some lines, of which the last may be unfinished.
pub fn clean(bytes: &[u8]) -> String {
    let mut cleaner = Cleaner::default();
    let mut text = String::with_capacity(bytes.len());
    for line in bytes.lines_with_terminator() {
        text.push_str(cleaner.line(line).text);
        if line.ends_with(b"\n") {
            text.push('\n');
        }
    }
    text
}

/// The length of the longest prefix that does not end inside a character or an escape sequence.
pub fn whole_prefix(bytes: &[u8]) -> usize {
    let mut at = bytes.len().saturating_sub(LONGEST_ESCAPE - 1);
    while let Some(found) = memchr::memchr(ESCAPE, &bytes[at..]) {
        at += found;
        match escape_length(&bytes[at..]) {
            Some(length) => at += length,
            None => return at,
        }
    }
    whole_characters(bytes)
}

/// The length of the longest prefix that does not end inside a character.
pub(crate) fn whole_characters(bytes: &[u8]) -> usize {
    let unfinished = |&at: &usize| {
        str::from_utf8(&bytes[at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len())
        .find(unfinished)
        .unwrap_or(bytes.len())
}

/// The length of the escape sequence that starts `bytes`, or `None` if it may yet go on.
fn escape_length(bytes: &[u8]) -> Option<usize> {
    let bytes = &bytes[..bytes.len().min(LONGEST_ESCAPE)];
    // A sequence that meets a byte that cannot belong to it ends before that byte.
    let ended_after = |start: usize, last_inner: u8| {
        let end = start
            + bytes[start..]
                .iter()
                .position(|byte| !(b' '..=last_inner).contains(byte))?;
        Some(end + usize::from(bytes[end].is_ascii_graphic()))
    };
    let length = match bytes.get(1)? {
        b'[' => ended_after(2, b'?'),
        b']' | b'P' | b'X' | b'^' | b'_' => memchr::memchr3(BELL, ESCAPE, b'\n', &bytes[2..])
            .and_then(|inner| match bytes[2 + inner..] {
                [BELL, ..] => Some(inner + 3),
                [ESCAPE, b'\\', ..] => Some(inner + 4),
                [ESCAPE] => None,
                _ => Some(2),
            }),
        _ => ended_after(1, b'/'),
    };
    length.or((bytes.len() == LONGEST_ESCAPE).then_some(2))
}

/// The text of `bytes`, if cleaning would change nothing but CRLF.
pub(crate) fn as_plain(bytes: &[u8]) -> Option<&str> {
    let controls = bytes.iter().fold(false, |any, &byte| {
        any | (is_control(byte) & (byte != b'\n') & (byte != b'\r'))
    });
    let rewinds = || memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n'));
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|_| !controls && !rewinds())?;
    (text.is_ascii() || !text.contains(is_high_control)).then_some(text)
}

/// Drops the newline, and the carriage returns before it: they overwrite nothing.
#[inline]
pub(crate) fn without_line_end(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\n' | b'\r'] = line {
        line = rest;
    }
    line
}

#[inline]
fn is_printable_ascii(bytes: &[u8]) -> bool {
    length_before(bytes, |lanes| {
        lanes.outside(b' ', b'~') & !lanes.equal(b'\t')
    }) == bytes.len()
}

/// The index of the first control.
#[inline]
fn printable_length(bytes: &[u8]) -> usize {
    length_before(bytes, |lanes| {
        lanes.within(0, 0x1f) & !lanes.equal(b'\t') | lanes.equal(0x7f)
    })
}

#[inline]
fn is_control(byte: u8) -> bool {
    ((byte < b' ') & (byte != b'\t')) | (byte == 0x7f)
}

fn is_high_control(character: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&character)
}
