//! JSON strings: finding their end, comparing them, decoding them and writing them.

use std::borrow::Cow;

use crate::window::Window;

/// Most lines of text fit in a window of this size, and so take one step.
const WINDOW_BYTES: usize = 64;

/// The byte that each letter or sign stands for after a backslash. It is zero for `u`, and for
/// whatever may not follow a backslash.
const ESCAPED_BYTES: [u8; 256] = {
    let mut table = [0; 256];
    table[b'n' as usize] = b'\n';
    table[b't' as usize] = b'\t';
    table[b'r' as usize] = b'\r';
    table[b'b' as usize] = 0x08;
    table[b'f' as usize] = 0x0c;
    table[b'"' as usize] = b'"';
    table[b'\\' as usize] = b'\\';
    table[b'/' as usize] = b'/';
    table
};

/// The length of an escape such as `\u00e9`.
const UNICODE_ESCAPE_BYTES: usize = 6;

/// `text` as a JSON string, with its quotes.
pub fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

/// Whether `bytes`, which are part of a string, escape the byte that follows them. They do if they
/// end in an odd number of backslashes.
pub fn ends_in_escape(bytes: &[u8]) -> bool {
    let backslashes = bytes.iter().rev().take_while(|&&byte| byte == b'\\');
    backslashes.count() % 2 == 1
}

/// `json` with `\ufffd` in place of each escape that is half of a surrogate pair, or `None` if it
/// has no such escape.
pub fn without_half_pairs(json: &[u8]) -> Option<Vec<u8>> {
    let mut mended: Option<Vec<u8>> = None;
    let mut pair_end = 0;
    for start in memchr::memmem::find_iter(json, b"\\u") {
        let end = start + UNICODE_ESCAPE_BYTES;
        let Some(unit @ 0xd800..=0xdfff) = code_unit(&json[start..]) else {
            continue;
        };
        if start < pair_end || ends_in_escape(&json[..start]) {
            continue;
        }
        if unit < 0xdc00 && matches!(code_unit(&json[end..]), Some(0xdc00..=0xdfff)) {
            pair_end = end + UNICODE_ESCAPE_BYTES;
        } else {
            mended.get_or_insert_with(|| json.to_vec())[start..end].copy_from_slice(b"\\ufffd");
        }
    }
    mended
}

/// The length, with both quotes, of the string that starts `bytes`, or `None` if it does not end.
#[inline]
pub(crate) fn length(bytes: &[u8]) -> Option<usize> {
    let content = &bytes[1..];
    let closing_quote =
        memchr::memchr_iter(b'"', content).find(|&quote| !ends_in_escape(&content[..quote]))?;
    Some(closing_quote + 2)
}

/// Like [`length`], but also `None` if the string has a raw control character or an invalid escape.
#[inline(always)]
pub(crate) fn valid_length(bytes: &[u8]) -> Option<usize> {
    // Most strings are short names, with no escapes.
    let first_special = Window::<16>::of(&bytes[1..]).specials().trailing_zeros() as usize;
    if first_special < 16 && bytes.get(1 + first_special) == Some(&b'"') {
        return Some(first_special + 2);
    }
    valid_length_by_windows(bytes)
}

fn valid_length_by_windows(bytes: &[u8]) -> Option<usize> {
    // The byte that follows a backslash has no meaning of its own.
    let mut escaped_position = 0;
    for start in (1..bytes.len()).step_by(WINDOW_BYTES) {
        let mut specials = Window::<WINDOW_BYTES>::of(&bytes[start..]).specials();
        while specials != 0 {
            let position = start + specials.trailing_zeros() as usize;
            specials &= specials - 1;
            if position == escaped_position {
                continue;
            }
            match bytes[position..] {
                [b'\\', next, ..] if ESCAPED_BYTES[usize::from(next)] != 0 => {
                    escaped_position = position + 1;
                }
                [b'"', ..] => return Some(position + 1),
                _ => _ = code_unit(&bytes[position..])?,
            }
        }
    }
    None
}

/// Whether `value` is a string that decodes to `text`.
#[inline]
pub(crate) fn equals(value: &[u8], text: &str) -> bool {
    let [b'"', content @ .., b'"'] = value else {
        return false;
    };
    let text = text.as_bytes();

    // Most comparisons are decided before the first escape, and so need no decoding.
    for (position, &byte) in content.iter().enumerate() {
        if byte == b'\\' {
            return *decode(value) == *text;
        }
        if text.get(position) != Some(&byte) {
            return false;
        }
    }
    content.len() == text.len()
}

/// The content of `value` with its escapes decoded. It is empty if `value` is not a string.
pub(crate) fn decode(value: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', content @ .., b'"'] = value else {
        return Cow::default();
    };
    if memchr::memchr(b'\\', content).is_none() {
        return Cow::Borrowed(content);
    }

    // Each step copies a whole window, and then drops what lies past the window's first escape. A
    // copy of a fixed size is much faster than one of the exact size.
    let mut decoded = Vec::with_capacity(content.len() + WINDOW_BYTES);
    let mut rest = content;
    while !rest.is_empty() {
        let window = Window::<WINDOW_BYTES>::of(rest);
        let plain_bytes = rest
            .len()
            .min(window.backslashes().trailing_zeros() as usize);
        let length = decoded.len() + plain_bytes;
        decoded.extend_from_slice(&window.0);
        decoded.truncate(length);

        rest = &rest[plain_bytes..];
        if rest.starts_with(b"\\") {
            rest = &rest[push_escape(rest, &mut decoded)..];
        }
    }
    Cow::Owned(decoded)
}

/// Appends what the escape at the start of `bytes` stands for, and returns the escape's length.
#[inline(always)]
fn push_escape(bytes: &[u8], decoded: &mut Vec<u8>) -> usize {
    match bytes.get(1).map(|&next| ESCAPED_BYTES[usize::from(next)]) {
        None | Some(0) => push_unicode_escape(bytes, decoded),
        Some(byte) => {
            decoded.push(byte);
            2
        }
    }
}

/// Does the work of [`push_escape`] for one `\u` escape, or for two that form a surrogate pair.
/// The backslash of an invalid escape stands for itself.
fn push_unicode_escape(bytes: &[u8], decoded: &mut Vec<u8>) -> usize {
    let Some(unit) = code_unit(bytes) else {
        decoded.push(b'\\');
        return 1;
    };
    if let Some(character) = char::from_u32(unit.into()) {
        push_character(character, decoded);
        return UNICODE_ESCAPE_BYTES;
    }
    if let Some(next_unit) = code_unit(&bytes[UNICODE_ESCAPE_BYTES..])
        && let Some(Ok(character)) = char::decode_utf16([unit, next_unit]).next()
    {
        push_character(character, decoded);
        return 2 * UNICODE_ESCAPE_BYTES;
    }

    // A lone surrogate has no UTF-8 form. It gets the three bytes that WTF-8 gives it.
    let high_bits = (unit >> 6) as u8 & 0x3f;
    let low_bits = unit as u8 & 0x3f;
    decoded.extend([0xed, 0x80 | high_bits, 0x80 | low_bits]);
    UNICODE_ESCAPE_BYTES
}

fn push_character(character: char, decoded: &mut Vec<u8>) {
    for &byte in character.encode_utf8(&mut [0; 4]).as_bytes() {
        decoded.push(byte);
    }
}

/// The UTF-16 code unit of the `\u` escape at the start of `bytes`, if a valid one is there.
#[inline]
fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    let mut unit = 0;
    for &digit in digits {
        unit = unit * 16 + char::from(digit).to_digit(16)? as u16;
    }
    Some(unit)
}
