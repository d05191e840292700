//! Splits a line into tokens, and tells its words from its values.

use crate::text::lanes::scatter;

/// Only the start of a line is split, which bounds time and memory.
const MAX_LINE_BYTES: usize = 160;
const MAX_TOKENS: usize = 20;

/// A row of a table has at least this many wide gaps or bars, and one for every two tokens.
const MIN_ROW_GAPS: usize = 3;

/// The classes of bytes, as bits. A separator has none.
const LETTER: u8 = 1;
const DIGIT: u8 = 2;
const SLASH: u8 = 4;
const SIGN: u8 = 8;
const COLON: u8 = 16;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => LETTER,
            b'0'..=b'9' => DIGIT,
            b'/' | b'\\' => SLASH,
            b'_' | b'-' | b'.' | b'@' | b'+' | b'%' | b'$' => SIGN,
            b':' => COLON,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[derive(Clone, Copy, Default)]
pub struct Token {
    pub hash: u32,
    /// Whether the token looks like a number, a path, a name or an id.
    pub is_value: bool,
    /// How many digits a quantity has, such as 5 for `12K`. Any other token has none.
    pub magnitude: u8,
}

/// What a line's tokens say about it.
#[derive(Clone)]
pub struct Layout {
    /// A hash of the file in `file:12` or `file::test`.
    pub file: Option<u32>,
    /// Whether the line has columns, and a number in one of them.
    pub is_row: bool,
}

/// Appends the tokens of `line` to `tokens`.
pub fn split(line: &[u8], tokens: &mut Vec<Token>) -> Layout {
    let line = &line[..line.len().min(MAX_LINE_BYTES)];
    let class_at = |at: usize| line.get(at).map_or(0, |&byte| CLASSES[usize::from(byte)]);
    let first = tokens.len();
    let mut file = None;
    let mut all_classes = 0;
    let mut gaps = 0;
    let mut at = 0;
    while at < line.len() && tokens.len() < first + MAX_TOKENS {
        let start = at;
        let mut classes = 0;
        let mut inner_classes = 0;
        while let class @ 1.. = class_at(at) {
            inner_classes = classes;
            classes |= class;
            at += 1;
        }
        let (text, rest) = (&line[start..at], &line[at..]);
        at += 1;
        if classes & (LETTER | DIGIT) == 0 {
            continue;
        }

        let is_word = classes == LETTER
            || inner_classes == LETTER && text.ends_with(b".")
            || classes == LETTER | DIGIT && is_code(text);
        let is_key = text.ends_with(b":") || matches!(rest, [b'=', ..] | [b' ', b'=', ..]);
        let is_quoted = matches!(rest, [b'`' | b'\'' | b'"', ..])
            && line[..start].ends_with(&rest[..1])
            || text.starts_with("‘".as_bytes());
        let is_value = is_quoted || !(is_word || is_key && classes & (DIGIT | SLASH) == 0);
        if is_value && classes & COLON != 0 && file.is_none() {
            file = file_of(text);
        }
        // The parameters in `test_name[a b]` are part of the value.
        if is_value && rest.starts_with(b"[") {
            at += memchr::memchr(b']', rest).unwrap_or(0);
        }
        gaps += usize::from(matches!(rest, [b'\t' | b'|', ..] | [b' ', b' ' | b'|', ..]));
        all_classes |= classes;
        tokens.push(Token {
            hash: digest(text),
            is_value,
            magnitude: magnitude_of(text),
        });
    }
    let has_columns = gaps >= MIN_ROW_GAPS && gaps * 2 >= tokens.len() - first;
    let is_row = has_columns && all_classes & DIGIT != 0;
    Layout { file, is_row }
}

/// Whether the token names a rule or an error, as `E501` does.
fn is_code(token: &[u8]) -> bool {
    let letters = token
        .iter()
        .take_while(|it| it.is_ascii_uppercase())
        .count();
    let number = &token[letters..];
    letters > 0 && matches!(number.len(), 3 | 4) && number.iter().all(u8::is_ascii_digit)
}

fn magnitude_of(token: &[u8]) -> u8 {
    let digits = token.iter().take_while(|it| it.is_ascii_digit()).count();
    if digits == 0 {
        return 0;
    }
    let is_unit = |byte: &u8| !matches!(byte, b'.' | b'0'..=b'9');
    let unit = token.iter().position(is_unit).unwrap_or(token.len());
    let zeroes = match token[unit..] {
        [b'K' | b'k', ..] => 3,
        [b'M', ..] => 6,
        [b'G', ..] => 9,
        [_, _, _, ..] => return 0,
        _ => 0,
    };
    digits as u8 + zeroes
}

fn file_of(token: &[u8]) -> Option<u32> {
    let file = token.split(|&byte| byte == b':').next()?;
    if !file.contains(&b'.') || !file.last()?.is_ascii_alphabetic() {
        return None;
    }
    Some(digest(file))
}

/// Hashes a text.
#[inline]
pub fn digest(text: &[u8]) -> u32 {
    let last = match text.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => text.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)),
    };
    let mut hash = text.len() as u64;
    for &chunk in text.as_chunks::<8>().0 {
        hash = scatter(hash ^ u64::from_le_bytes(chunk)).rotate_left(29);
    }
    (scatter(hash ^ last) >> 32) as u32
}
