//! Finds where an output reports a failure, for those who ask whether a reader was shown it.

use std::io;
use std::ops::Range;

use bstr::ByteSlice;

use super::words::{Alarm, Role, Scout};
use crate::log::signals::Reader;
use crate::source::BLOCK;
use crate::{Source, bytes_of, clean, stored_parts};

/// A report is looked for this far on each side of a word of failure.
const MAX_SIDE_BYTES: usize = 512;

/// The alarm of a line that surely reports a failure.
const SURE_ALARM: f32 = 1.0;

/// Returns the first `max` lines or JSON members in `range` that surely report a failure. A phrase
/// that keeps coming back is returned only for its first few dozen times.
pub fn failures(source: &dyn Source, range: Range<u64>, max: usize) -> io::Result<Vec<Range<u64>>> {
    let mut finder = Finder::default();
    for part in stored_parts(source, range) {
        for start in part.clone().step_by(BLOCK) {
            if finder.found.len() >= max {
                break;
            }
            let end = part.end.min(start + BLOCK as u64);
            let read_start = start.saturating_sub(MAX_SIDE_BYTES as u64).max(part.start);
            let read_end = part.end.min(end + MAX_SIDE_BYTES as u64);
            let text = bytes_of(source, read_start..read_end)?;
            let block = (start - read_start) as usize..(end - read_start) as usize;
            finder.search(&text, block, read_start);
        }
    }
    finder.found.truncate(max);
    Ok(finder.found)
}

#[derive(Default)]
struct Finder {
    scout: Scout,
    reader: Reader,
    found: Vec<Range<u64>>,
}

impl Finder {
    /// Judges the words of failure that start in `block`. `text` starts at `offset` of the source.
    fn search(&mut self, text: &[u8], block: Range<usize>, offset: u64) {
        let mut position = block.start;
        loop {
            let word = position + self.scout.quiet_length(&text[position..]);
            if word >= block.end {
                return;
            }

            let line = between(text, word, b"\n\r");
            let member = between(text, word, b"\n\r,{}[]");
            let (place, is_failure) = match member_alarm(&text[member.clone()]) {
                Some(alarm) => (member, alarm == Alarm::Surely),
                None => (line.clone(), self.is_report(&text[line])),
            };
            position = place.end;

            let place = offset + place.start as u64..offset + place.end as u64;
            let is_new = self.found.last().is_none_or(|last| last.end <= place.start);
            if is_failure && is_new {
                self.found.push(place);
            }
        }
    }

    fn is_report(&mut self, line: &[u8]) -> bool {
        let is_red = false;
        self.reader.read(clean(line).as_bytes(), is_red).alarm >= SURE_ALARM
    }
}

/// The text around `position`, up to the nearest of `delimiters` on each side.
fn between(text: &[u8], position: usize, delimiters: &[u8]) -> Range<usize> {
    let min_start = position.saturating_sub(MAX_SIDE_BYTES);
    let max_end = text.len().min(position + MAX_SIDE_BYTES);
    let before = text[min_start..position].rfind_byteset(delimiters);
    let after = text[position..max_end].find_byteset(delimiters);
    let start = before.map_or(min_start, |index| min_start + index + 1);
    let end = after.map_or(max_end, |index| position + index);
    start..end
}

/// Judges text of the form `"name": value`, and returns `None` for any other text.
fn member_alarm(member: &[u8]) -> Option<Alarm> {
    let (name, value) = member.trim().strip_prefix(b"\"")?.split_once_str("\":")?;
    let value = value.trim_with(|character| matches!(character, ' ' | '"'));
    Some(Role::of(name).alarm(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_in(text: &str) -> Vec<&str> {
        let places = failures(&text.as_bytes(), 0..text.len() as u64, 9).unwrap();
        let text_at = |place: Range<u64>| &text[place.start as usize..place.end as usize];
        places.into_iter().map(text_at).collect()
    }

    #[test]
    fn a_report_is_a_line_or_a_member_and_a_mention_is_none() {
        let log = "test errors::parse ... ok\nerror: link failed\n0 failed\n";
        assert_eq!(found_in(log), ["error: link failed"]);

        let json = r#"[{"error":null,"timeout":30},{"id":2,"status":"failed"}]"#;
        assert_eq!(found_in(json), [r#""status":"failed""#]);
    }

    #[test]
    fn a_report_across_two_blocks_is_found_once() {
        for shift in 0..20 {
            let log = "\n".repeat(BLOCK - shift) + "error: link failed\n";
            assert_eq!(found_in(&log), ["error: link failed"]);
        }
    }
}
