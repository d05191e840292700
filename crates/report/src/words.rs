//! Writing numbers, times and other programs' text for a reader.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;

pub(crate) const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// [`visible`] spells the escape character like this.
pub(crate) const ESCAPE: &str = "\\e";

/// Writes a size such as `8.0 MiB`.
pub(crate) fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub(crate) fn signed_size(bytes: i64) -> String {
    let sign = if bytes < 0 { "-" } else { "" };
    format!("{sign}{}", size(bytes.unsigned_abs()))
}

/// Writes a number with commas between its thousands.
pub(crate) fn number(value: u64) -> String {
    if value < 1000 {
        value.to_string()
    } else {
        format!("{},{:03}", number(value / 1000), value % 1000)
    }
}

/// Writes a number with the right form of its noun, such as `1 batch` or `2 batches`.
pub(crate) fn count(value: u64, singular: &str, plural: &str) -> String {
    let noun = if value == 1 { singular } else { plural };
    format!("{} {noun}", number(value))
}

/// Writes a percentage that is rounded down, so that a part is never called the whole.
pub(crate) fn percent(part: u64, whole: u64) -> String {
    let tenths = u128::from(part) * 1000 / u128::from(whole.max(1));
    if tenths == 0 && part > 0 {
        return "<0.1%".into();
    }
    format!("{}.{}%", tenths / 10, tenths % 10)
}

/// Writes a time such as `2027-01-02 13:05:09`, in UTC. `ms` counts from the Unix epoch.
pub(crate) fn date_and_time(ms: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
    let rfc3339 = humantime::format_rfc3339_seconds(time).to_string();
    rfc3339.replace('T', " ").replace('Z', "")
}

/// Writes the date of a day that is counted from the Unix epoch.
pub(crate) fn date(day: u64) -> String {
    let mut text = date_and_time(day * DAY_MS);
    text.truncate("YYYY-MM-DD".len());
    text
}

/// Returns the day in UTC that a time falls on. Both count from the Unix epoch.
pub(crate) fn day_of(ms: u64) -> u64 {
    ms / DAY_MS
}

/// Writes any bytes as one line in which nothing acts on a terminal, or reorders the text around
/// it.
pub(crate) fn visible(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            push_visible(&mut text, character);
        }
        for &byte in chunk.invalid() {
            push_escaped_byte(&mut text, byte);
        }
    }
    text
}

fn push_visible(text: &mut String, character: char) {
    match character {
        '\x1b' => text.push_str(ESCAPE),
        '\t' => text.push(character),
        '\0'..' ' => push_escaped_byte(text, character as u8),
        // These are the other control characters, the line and paragraph separators, and the
        // characters that set the direction of text.
        '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            text.extend(character.escape_unicode());
        }
        _ => text.push(character),
    }
}

/// Appends a byte as `\n`, `\r` or `\xNN`.
fn push_escaped_byte(text: &mut String, byte: u8) {
    text.extend(byte.escape_ascii().map(char::from));
}

/// Like [`visible`], but a text of more than `max_characters` is cut, and ends in `…`.
pub(crate) fn brief(text: &str, max_characters: usize) -> String {
    let text = visible(text).replace('\t', " ");
    if text.chars().count() <= max_characters {
        return text;
    }
    let start: String = text.chars().take(max_characters - 1).collect();
    start + "…"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_never_rounded_to_nothing_or_to_the_whole() {
        assert_eq!(percent(0, 100_000), "0.0%");
        assert_eq!(percent(1, 100_000), "<0.1%");
        assert_eq!(percent(99_999, 100_000), "99.9%");
        assert_eq!(percent(100_000, 100_000), "100.0%");
    }

    #[test]
    fn controls_and_invalid_bytes_are_spelled_out() {
        assert_eq!(
            visible(b"a\x1b[2J\n\xff\t\xe2\x80\xae\xc2\x9b"),
            "a\\e[2J\\n\\xff\t\\u{202e}\\u{9b}"
        );
    }
}
