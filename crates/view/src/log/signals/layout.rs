//! What the signs and margins of a line say, apart from its words.

use bstr::ByteSlice;

use super::marks::*;
use super::words::LONGEST;

#[inline]
pub fn digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The marks that come from how a trimmed line opens and closes.
pub fn punctuation(text: &[u8], indented: bool) -> Marks {
    let opening = match text {
        [b'$', b' ', ..] if !indented => COMMAND,
        [b'#', b'#', b'[', b'g', ..] => COMMAND,
        [b'a', b't', b' ', ..] | [b'f', b'r', b'o', b'm', b' ', ..] if indented => FRAME,
        [b'F', b'i', b'l', b'e', b' ', b'"', ..] => FRAME,
        [b'#', b'0'..=b'9', ..] if text.contains_str(" 0x") || text.contains_str("): ") => FRAME,
        [b'.', b'.', b'.', b' ', b'0'..=b'9', ..] if indented => FRAME,
        [b'/', b'/' | b'*', ..] | [b'<', .., b'>'] => CODE,
        [b'E'] | [b'E', b' ', b' ', ..] => CROSS,
        [b'!', b' ', ..] | [b'!', b'!', ..] | [b'*', b'*', b' ', b'(', ..] => CROSS,
        [b'-', b'-', b'-', b'-', b' ', .., b'-'] => RULE | TITLE,
        [b'_', b'_', b'_', .., b'_'] if text.contains(&b' ') => RULE | TITLE,
        [a @ (b'-' | b'=' | b'_' | b'*' | b'#'), b, c, d, ..] if [b, c, d] == [a; 3] => RULE,
        [b'-', b'-', b' ', ..] => 0,
        [b'+' | b'-', ..] | [b'@', b'@', ..] => DIFF,
        [b'^' | b'~' | b'|', ..] | [b'>', b' ', b' ' | b'0'..=b'9', ..] => EXCERPT,
        [b'0'..=b'9', ..] => match text[digits(text)..] {
            [b')'] | [b')', b' ', ..] => NUMBERED,
            [b' ', b'|', ..] | [b'|', ..] => EXCERPT,
            [b':', b' ', ..] if indented => FRAME,
            [b':', b'0'..=b'9', ..] if indented => LOCATION | DIAGNOSTIC,
            _ => 0,
        },
        _ => 0,
    };
    let closing = match text {
        [.., b':'] => INTRODUCES,
        [.., b';' | b'{' | b'}' | b',' | b'(' | b'\\'] => CODE,
        _ => 0,
    };
    let text = &text[..text.len().min(LONGEST)];
    let mut marks =
        opening | closing | when(memchr::memchr3(b'\'', b'`', b'"', text).is_some(), QUOTED);
    marks |= when(marks & FRAME != 0 && is_library(text), LIBRARY);
    if !text.is_ascii() {
        for sign in text.chars().take(8) {
            marks |= when("✗✘✖✕×❌●⨯💥⛔🚨".contains(sign), CROSS)
                | when("✓✔√✅".contains(sign), PASS | PASSED);
        }
    }
    marks
}

/// How loggers that put a level before every line print a blank one.
pub fn is_bare_level(text: &[u8]) -> bool {
    let is_level = |word: &[u8]| {
        ["info", "error", "warn", "warning"]
            .iter()
            .any(|level| word.eq_ignore_ascii_case(level.as_bytes()))
    };
    matches!(text, [b'[', word @ .., b']'] if is_level(word))
        || text.len() <= 8 && text.ends_with(b"ERR!")
}

fn is_library(frame: &[u8]) -> bool {
    const RUNTIMES: [&str; 10] = [
        "java.", "javax.", "jdk.", "sun.", "scala.", "System.", "core::", "std::", "__rust", "<fn(",
    ];
    const TOOLS: [&str; 6] = [
        "org.junit.",
        "org.apache.maven.",
        "org.codehaus.",
        "org.gradle.",
        "org.spring",
        "/rustc/",
    ];
    const FOLDERS: [&str; 4] = ["node_modules", "node:", "-packages", "/gems/"];
    let name = frame.split_once_str(" ").map_or(frame, |(_, name)| name);
    RUNTIMES
        .iter()
        .chain(&TOOLS)
        .any(|start| name.starts_with(start.as_bytes()))
        || name.contains(&b'/') && FOLDERS.iter().any(|folder| name.contains_str(folder))
}

/// Skips a date or a time of day at the start of a line, bare or in brackets, and the one space after it.
#[inline]
pub fn without_timestamp(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let stamp = line.strip_prefix(b"[").unwrap_or(line);
    let date = match stamp {
        [
            b'1' | b'2',
            _,
            _,
            b'0'..=b'9',
            b'-' | b'/',
            _,
            _,
            b'-' | b'/',
            _,
            _,
            b'T' | b' ',
            ..,
        ] => 11,
        _ => 0,
    };
    let [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', rest @ ..] = &stamp[date..] else {
        return line;
    };
    let length = rest
        .iter()
        .take_while(|byte| matches!(byte, b'0'..=b'9' | b'+'..=b'.' | b':' | b'Z' | b']'))
        .count();
    rest[length..].strip_prefix(b" ").unwrap_or(&rest[length..])
}
