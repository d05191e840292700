//! What a terminal would finally show of one line.

use bstr::ByteSlice;

use super::lanes::length_before;
use crate::json::BYTE_ORDER_MARK;

pub(crate) const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;
const BELL: u8 = 0x07;

/// Some terminals end their sequence for plain colour with this control.
const SHIFT_IN: u8 = 0x0f;

/// An escape sequence that has not ended after this many bytes is taken for text. A hyperlink's
/// address fits.
const MAX_ESCAPE_BYTES: usize = 4096;

/// Moving right pads a line only to this column, so that a few bytes cannot become many.
const MAX_PADDING: usize = 200;

/// One line without its end, its colour or any raw control.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cleaned<'a> {
    pub text: &'a str,
    /// Whether some text was overwritten or erased.
    pub overwritten: bool,
    /// How many bytes came before the line's last frame, if that overwrote any text.
    pub hidden_bytes: usize,
    /// Whether invalid bytes became U+FFFD.
    pub lossy: bool,
}

/// A terminal of one line, reused from line to line.
#[derive(Default)]
pub(crate) struct Cleaner {
    /// The line, for as long as it has only been appended to.
    text: String,
    /// The line by column, once the cursor has moved. Every move then takes constant time.
    cells: Vec<char>,
    /// An index into `cells` or their length. It is `None` while `text` holds the line.
    cursor: Option<usize>,
    /// The cells before this column are known to be spaces.
    blank_columns: usize,
    /// Where the latest text that started in the first column lies in the bytes last fed.
    frame_start: usize,
    overwritten: bool,
    lossy: bool,
}

/// An escape sequence that starts with `ESC [`.
pub(crate) struct ControlSequence {
    pub action: u8,
    /// The sequence's number, or 0 if it has none.
    pub parameter: usize,
    pub length: usize,
}

impl Cleaner {
    /// Cleans one line, with or without its end. Printable ASCII is returned with no copy.
    pub fn line<'a>(&'a mut self, raw: &'a [u8]) -> Cleaned<'a> {
        let line = without_line_end(raw);
        if is_printable_ascii(line)
            && let Ok(text) = str::from_utf8(line)
        {
            return Cleaned {
                text,
                overwritten: false,
                hidden_bytes: 0,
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

    /// Drops what would hide a line's first characters: colour, and a byte order mark. Git and grep
    /// colour a line from its start or not at all, so other lines are not scanned.
    #[inline]
    pub fn undressed<'a>(&'a mut self, raw: &'a [u8]) -> &'a [u8] {
        match raw.strip_prefix(BYTE_ORDER_MARK).unwrap_or(raw) {
            coloured @ [ESCAPE, ..] => self.bytes(coloured),
            plain => plain,
        }
    }

    fn play(&mut self, line: &[u8]) -> Cleaned<'_> {
        self.text.clear();
        self.cursor = None;
        self.frame_start = 0;
        self.overwritten = false;
        self.lossy = false;
        self.feed(line);
        self.finish()
    }

    /// Goes on with the current line, and returns whether `bytes` printed anything.
    pub fn feed(&mut self, bytes: &[u8]) -> bool {
        // Checking all the bytes at once is faster than checking each run between two controls.
        let valid = str::from_utf8(bytes).unwrap_or_default();
        let is_simple = valid.len() == bytes.len() && !has_high_control(valid);

        let mut has_printed = false;
        let mut at = 0;
        while at < bytes.len() {
            let run = at..at + printable_length(&bytes[at..]);
            if run.is_empty() {
                at += self.control(&bytes[at..]);
                continue;
            }
            if self.cursor == Some(0) {
                self.frame_start = at;
            }
            at = run.end;
            has_printed = true;
            match valid.get(run.clone()) {
                Some(text) if is_simple => self.write(text),
                _ => self.print(&bytes[run]),
            }
        }
        has_printed
    }

    /// The line as it stands.
    pub fn finish(&mut self) -> Cleaned<'_> {
        if self.cursor.is_some() {
            self.text.clear();
            self.text.extend(&self.cells);
        }
        Cleaned {
            text: &self.text,
            overwritten: self.overwritten,
            hidden_bytes: if self.overwritten {
                self.frame_start
            } else {
                0
            },
            lossy: self.lossy,
        }
    }

    /// The cursor's column. From the first call on, the line is held in `cells`.
    pub fn column(&mut self) -> usize {
        *self.cursor.get_or_insert_with(|| {
            self.cells.clear();
            self.cells.extend(self.text.chars());
            self.blank_columns = 0;
            self.cells.len()
        })
    }

    pub fn move_to(&mut self, column: usize) {
        self.column();
        let padded_length = column.min(MAX_PADDING);
        if self.cells.len() < padded_length {
            self.cells.resize(padded_length, ' ');
        }
        self.cursor = Some(column.min(self.cells.len()));
    }

    /// Writes bytes that may be invalid, or may hold controls from U+0080 on.
    fn print(&mut self, run: &[u8]) {
        for chunk in <[u8]>::utf8_chunks(run) {
            let mut rest = chunk.valid();
            while let Some((at, control)) = rest.char_indices().find(|(_, it)| it.is_control()) {
                self.write(&rest[..at]);
                match control {
                    '\t' => self.write("\t"),
                    _ => self.write(&format!("\\u{:04x}", u32::from(control))),
                }
                rest = &rest[at + control.len_utf8()..];
            }
            self.write(rest);
            if !chunk.invalid().is_empty() {
                self.lossy = true;
                self.write("\u{fffd}");
            }
        }
    }

    fn write(&mut self, text: &str) {
        match self.cursor {
            None => self.text.push_str(text),
            Some(column) if text.is_ascii() => self.write_cells(column, text.as_bytes()),
            Some(column) => {
                let mut characters = Vec::with_capacity(text.len());
                characters.extend(text.chars());
                self.write_cells(column, &characters);
            }
        }
    }

    /// The loops have no branch, so they compile to vector instructions.
    fn write_cells<T: Copy + Into<char>>(&mut self, column: usize, characters: &[T]) {
        let (over, beyond) = characters.split_at(characters.len().min(self.cells.len() - column));
        let mut overwritten = false;
        for (cell, &character) in self.cells[column..].iter_mut().zip(over) {
            overwritten |= (*cell != character.into()) & (*cell != ' ');
            *cell = character.into();
        }
        self.cells.extend(beyond.iter().map(|&it| it.into()));
        self.overwritten |= overwritten;
        self.blank_columns = self.blank_columns.min(column);
        self.cursor = Some(column + characters.len());
    }

    /// Obeys or shows the control at the start of `bytes`, and returns its length.
    fn control(&mut self, bytes: &[u8]) -> usize {
        match bytes[0] {
            b'\n' => {}
            b'\r' => self.move_to(0),
            BACKSPACE => self.edit(b'D', 1),
            ESCAPE => return self.escape(bytes),
            control => self.write(picture_of(control).encode_utf8(&mut [0; 4])),
        }
        1
    }

    fn escape(&mut self, bytes: &[u8]) -> usize {
        if let Some(sequence) = control_sequence(bytes) {
            if matches!(sequence.action, b'K' | b'G' | b'C' | b'D') {
                self.edit(sequence.action, sequence.parameter);
            }
            return sequence.length + usize::from(bytes.get(sequence.length) == Some(&SHIFT_IN));
        }
        match escape_length(bytes) {
            Some(length) => length,
            None if bytes.get(1) == Some(&b'[') => bytes.len(),
            // The text of a title or a link that never ends is shown. It may be the rest of the line.
            None => bytes.len().min(2),
        }
    }

    fn edit(&mut self, action: u8, parameter: usize) {
        // Grep erases the rest of the line after every colour, where there is nothing to erase.
        if self.cursor.is_none() && action == b'K' && parameter == 0 {
            return;
        }
        let column = self.column();
        match (action, parameter) {
            (b'K', 0) => self.erase_from(column),
            (b'K', 1) if column < self.cells.len() => self.erase_before(column),
            (b'K', _) => self.erase_from(0),
            (b'G', _) => self.move_to(parameter.saturating_sub(1)),
            (b'C', _) => self.move_to(column.saturating_add(parameter.max(1))),
            _ => self.move_to(column.saturating_sub(parameter.max(1))),
        }
    }

    fn erase_from(&mut self, column: usize) {
        self.overwritten |= self.cells[column..].iter().any(|&cell| cell != ' ');
        self.cells.truncate(column);
        self.blank_columns = self.blank_columns.min(column);
        self.cursor = Some(column);
    }

    fn erase_before(&mut self, column: usize) {
        for cell in &mut self.cells[self.blank_columns.min(column)..column] {
            self.overwritten |= *cell != ' ';
            *cell = ' ';
        }
        self.blank_columns = self.blank_columns.max(column);
    }
}

/// The character that Unicode has for showing an ASCII control, such as `␀`.
fn picture_of(control: u8) -> char {
    let code = 0x2400 + u32::from(control.min(0x21));
    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Parses the control sequence that starts `bytes`, if there is a whole one.
pub(crate) fn control_sequence(bytes: &[u8]) -> Option<ControlSequence> {
    let [ESCAPE, b'[', ..] = bytes else {
        return None;
    };
    let length = escape_length(bytes)?;
    let [_, _, digits @ .., action @ b'@'..=b'~'] = &bytes[..length] else {
        return None;
    };
    let number = digits.iter().try_fold(0_usize, |number, &digit| {
        let digit = char::from(digit).to_digit(10)?;
        number.checked_mul(10)?.checked_add(digit as usize)
    });
    Some(ControlSequence {
        action: *action,
        parameter: number.unwrap_or(0),
        length,
    })
}

/// Returns what a terminal would show of some lines, of which the last may be unfinished. A control
/// that a terminal would ignore is shown by its picture, such as `␀`.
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
    let mut at = bytes.len().saturating_sub(MAX_ESCAPE_BYTES - 1);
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
    let is_unfinished = |&at: &usize| {
        str::from_utf8(&bytes[at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len())
        .find(is_unfinished)
        .unwrap_or(bytes.len())
}

/// The length of the escape sequence that starts `bytes`, or `None` if it may yet go on.
fn escape_length(bytes: &[u8]) -> Option<usize> {
    let bytes = &bytes[..bytes.len().min(MAX_ESCAPE_BYTES)];
    let length = match bytes.get(1)? {
        b'[' => sequence_length(bytes, 2, b'?'),
        b']' | b'P' | b'X' | b'^' | b'_' => string_length(bytes),
        _ => sequence_length(bytes, 1, b'/'),
    };
    if length.is_none() && bytes.len() == MAX_ESCAPE_BYTES {
        return Some(2);
    }
    length
}

/// The length of a sequence whose inner bytes begin at `start` and are at most `max_inner`. A
/// sequence that meets a byte that cannot belong to it ends before that byte.
fn sequence_length(bytes: &[u8], start: usize, max_inner: u8) -> Option<usize> {
    let is_outside = |byte: &u8| !(b' '..=max_inner).contains(byte);
    let end = start + bytes[start..].iter().position(is_outside)?;
    Some(end + usize::from(bytes[end].is_ascii_graphic()))
}

/// The length of a sequence that holds a string, such as a title or a link.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let end = 2 + memchr::memchr3(BELL, ESCAPE, b'\n', &bytes[2..])?;
    match bytes[end..] {
        [BELL, ..] => Some(end + 1),
        [ESCAPE, b'\\', ..] => Some(end + 2),
        [ESCAPE] => None,
        _ => Some(2),
    }
}

/// The text of `bytes`, if cleaning would change nothing but CRLF.
pub(crate) fn as_plain(bytes: &[u8]) -> Option<&str> {
    // A fold without an early exit compiles to vector instructions.
    let has_control = bytes.iter().fold(false, |any, &byte| {
        any | (is_control(byte) & (byte != b'\n') & (byte != b'\r'))
    });
    let is_bare = |at: usize| bytes.get(at + 1) != Some(&b'\n');
    if has_control || memchr::memchr_iter(b'\r', bytes).any(is_bare) {
        return None;
    }
    let text = str::from_utf8(bytes).ok()?;
    if has_high_control(text) {
        None
    } else {
        Some(text)
    }
}

/// Drops the newline, and the carriage returns before it, which overwrite nothing.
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

/// The index of the first ASCII control other than a tab.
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

/// Whether `text` has a control from U+0080 to U+009F.
fn has_high_control(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr_iter(0xc2, bytes).any(|at| bytes[at + 1] < 0xa0)
}
