//! Numbers, times and other people's text, as a reader sees them.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// How [`visible`] spells the escape character.
pub const ESCAPE: &str = "\\e";

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn signed_size(bytes: i64) -> String {
    format!(
        "{}{}",
        if bytes < 0 { "-" } else { "" },
        size(bytes.unsigned_abs())
    )
}

/// With commas between thousands.
pub fn number(value: u64) -> String {
    if value < 1000 {
        value.to_string()
    } else {
        format!("{},{:03}", number(value / 1000), value % 1000)
    }
}

pub fn count(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(value), if value == 1 { one } else { many })
}

/// Rounded down, so that a part is never called the whole.
pub fn percent(part: u64, whole: u64) -> String {
    match u128::from(part) * 1000 / u128::from(whole.max(1)) {
        0 if part > 0 => "<0.1%".into(),
        tenths => format!("{}.{}%", tenths / 10, tenths % 10),
    }
}

/// `2027-01-02 13:05:09`, in UTC.
pub fn moment(ms: u64) -> String {
    let time =
        humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(ms));
    time.to_string().replace('T', " ").replace('Z', "")
}

/// The date of a day that is counted from the Unix epoch.
pub fn date(day: u64) -> String {
    moment(day * DAY_MS).split(' ').take(1).collect()
}

pub fn day_of(ms: u64) -> u64 {
    ms / DAY_MS
}

/// One line in which nothing acts on a terminal, or reorders the text around it.
pub fn visible(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\x1b' => text.push_str(ESCAPE),
                '\t' => text.push(character),
                '\0'..' ' => text.extend((character as u8).escape_ascii().map(char::from)),
                '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                    text.extend(character.escape_unicode());
                }
                _ => text.push(character),
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// [`visible`], in at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let shown: Vec<char> = visible(text)
        .replace('\t', " ")
        .chars()
        .take(most + 1)
        .collect();
    if shown.len() > most {
        shown[..most - 1].iter().chain(&['…']).collect()
    } else {
        shown.iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_never_rounded_to_nothing_or_to_the_whole() {
        assert_eq!(
            [0, 1, 99_999, 100_000].map(|part| percent(part, 100_000)),
            ["0.0%", "<0.1%", "99.9%", "100.0%"]
        );
    }

    #[test]
    fn controls_and_invalid_bytes_are_spelled_out() {
        assert_eq!(
            visible(b"a\x1b[2J\n\xff\t\xe2\x80\xae\xc2\x9b"),
            "a\\e[2J\\n\\xff\t\\u{202e}\\u{9b}"
        );
    }
}
