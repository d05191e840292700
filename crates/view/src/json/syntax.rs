//! Finds where JSON's tokens end.
//!
//! The slips that real tools and people make are accepted: `NaN`, `Infinity`, and a tab, a carriage
//! return or an unescaped quote inside a string.

use crate::text::lanes::length_before;

/// Where the scan of a string stopped.
pub(super) enum Stop {
    /// The string ends before this index.
    Closed(usize),
    /// The bytes ran out. The scan can go on from this index.
    Open(usize),
    Invalid,
}

/// Scans the inside of a string from `at`.
#[inline]
pub(super) fn string_stop(bytes: &[u8], mut at: usize) -> Stop {
    loop {
        at += plain_length(&bytes[at..]);
        match bytes[at..] {
            [b'"', b',' | b':', ..] => return Stop::Closed(at + 1),
            [b'"', ref rest @ ..] if can_follow_string(rest) => return Stop::Closed(at + 1),
            [b'"' | b'\t' | b'\r', ..] => at += 1,
            [
                b'\\',
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                ..,
            ] => at += 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                at += 6;
            }
            [] | [b'\\'] => return Stop::Open(at),
            [b'\\', b'u', ref digits @ ..] if digits.len() < 4 => return Stop::Open(at),
            _ => return Stop::Invalid,
        }
    }
}

#[inline]
fn can_follow_string(rest: &[u8]) -> bool {
    let next = rest.iter().find(|&&byte| byte != b' ');
    matches!(next, None | Some(b',' | b':' | b']' | b'}' | ..b' '))
}

/// The index of the first quote, backslash or control.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    length_before(bytes, |lanes| {
        lanes.first_below(b' ') | lanes.first_equal(b'"') | lanes.first_equal(b'\\')
    })
}

/// The length of the number or the word, such as `true`, that starts `bytes`.
#[inline(always)]
pub(super) fn atom_length(bytes: &[u8]) -> Option<usize> {
    let word: &[u8] = match bytes {
        [b't', ..] => b"true",
        [b'f', ..] => b"false",
        [b'n', ..] => b"null",
        [b'N', ..] => b"NaN",
        [b'I', ..] => b"Infinity",
        [b'-', b'I', ..] => b"-Infinity",
        _ => return number_length(bytes),
    };
    if bytes.starts_with(word) {
        Some(word.len())
    } else {
        None
    }
}

#[inline(always)]
fn number_length(bytes: &[u8]) -> Option<usize> {
    let mut at = usize::from(bytes.first() == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') {
        at + 1
    } else {
        after_digits(bytes, at)?
    };
    if bytes.get(at) == Some(&b'.') {
        at = after_digits(bytes, at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        let has_sign = matches!(bytes.get(at + 1), Some(b'+' | b'-'));
        at = after_digits(bytes, at + 1 + usize::from(has_sign))?;
    }
    Some(at)
}

#[inline(always)]
fn after_digits(bytes: &[u8], at: usize) -> Option<usize> {
    match length_before(&bytes[at..], |lanes| lanes.outside(b'0', b'9')) {
        0 => None,
        count => Some(at + count),
    }
}

/// Drops the white space between the tokens of a value.
pub(super) fn compact(mut rest: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.first() {
        let mut length = 1;
        if byte == b'"' {
            length = match string_stop(rest, 1) {
                Stop::Closed(end) => end,
                Stop::Open(_) | Stop::Invalid => rest.len(),
            };
            text.extend_from_slice(&rest[..length]);
        } else if byte > b' ' {
            text.push(byte);
        }
        rest = &rest[length..];
    }
    text
}
