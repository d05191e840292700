//! Literal replacement that leaves a file's line ends and byte order mark as they are.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use super::MAX_TEXT_BYTES;
use crate::path::{escaped_byte, unescape_if};

const BOM: &str = "\u{feff}";

/// The error for an ambiguous edit names this many matches, so that its message stays short.
const MAX_MATCHES_NAMED: usize = 8;

/// A literal replacement. A line end in `old` matches both LF and CRLF. A byte that a page of the
/// file shows as `\xNN` is written that way in `old` and `new`.
#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    /// The text to find.
    pub old: &'a str,
    /// The text to put in its place.
    pub new: &'a str,
    /// Whether to replace every match. If this is false, there must be exactly one.
    pub all: bool,
}

/// Why an edit does not apply.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// The text to find is empty.
    #[error("`old` is empty")]
    Empty,
    /// The text to find is not in the file.
    #[error("`old` is not in the file; it must match exactly, white space included")]
    Nowhere,
    /// The text to find is in the file more than once. These are the lines of its first matches.
    #[error(
        "`old` is in the file more than once, on lines {0:?}: give more text around it, or set `all`"
    )]
    Several(Vec<usize>),
    /// The file has a NUL byte.
    #[error("it is binary or UTF-16")]
    Binary,
    /// The file is too large to edit, or would be after the edit.
    #[error("an edit takes and makes files of up to {} MiB", MAX_TEXT_BYTES >> 20)]
    TooLarge,
}

/// A text after an [`Edit`].
pub(crate) struct EditedText {
    pub text: Vec<u8>,
    /// The number of matches that were replaced.
    pub replaced: usize,
}

impl Edit<'_> {
    pub(crate) fn apply(&self, file: &[u8]) -> Result<EditedText, Mismatch> {
        if !super::is_text(file) {
            return Err(Mismatch::Binary);
        }
        let has_bom = file.starts_with(BOM.as_bytes());
        let (bom, text) = file.split_at(if has_bom { BOM.len() } else { 0 });
        let escaped = bytes_shown_as_escapes(text);
        let old = unescape(&normalize_argument(self.old, has_bom), &escaped);
        let new = unescape(&normalize_argument(self.new, has_bom), &escaped);
        let normalized = NormalizedText::of(text);
        let starts = self.find_matches(&normalized.text, &old)?;

        let mut edited = bom.to_owned();
        let mut copied_to = 0;
        for &start in &starts {
            let end = start + old.len();
            edited.extend(&text[copied_to..normalized.offset_in_file(start)]);
            copied_to = normalized.offset_in_file(end);
            normalized.push_replacement(&mut edited, &new, start..end);
            if edited.len() as u64 > MAX_TEXT_BYTES {
                return Err(Mismatch::TooLarge);
            }
        }
        edited.extend(&text[copied_to..]);
        Ok(EditedText {
            text: edited,
            replaced: starts.len(),
        })
    }

    /// The offsets of the matches that are to be replaced.
    fn find_matches(&self, text: &[u8], old: &[u8]) -> Result<Vec<usize>, Mismatch> {
        if old.is_empty() {
            return Err(Mismatch::Empty);
        }
        let starts: Vec<_> = if self.all {
            memmem::find_iter(text, old).collect()
        } else {
            first_overlapping_matches(text, old)
        };
        if starts.is_empty() {
            return Err(Mismatch::Nowhere);
        }
        if starts.len() > 1 && !self.all {
            let line_of = |&start: &usize| 1 + memchr::memchr_iter(b'\n', &text[..start]).count();
            return Err(Mismatch::Several(starts.iter().map(line_of).collect()));
        }
        Ok(starts)
    }
}

/// Describes what a whole write changes that a model cannot see in a page.
pub(crate) fn dropped_conventions(old: &[u8], new: &[u8]) -> Vec<&'static str> {
    let has_crlf = |text| memmem::find(text, b"\r\n").is_some();
    let has_bom = |text: &[u8]| text.starts_with(BOM.as_bytes());
    let mut dropped = Vec::new();
    if has_crlf(old) && !has_crlf(new) && new.contains(&b'\n') {
        dropped.push("disk has CRLF line ends and this text has LF, so every line changes; an edit keeps them");
    }
    if has_bom(old) && !has_bom(new) {
        dropped.push("disk has a byte order mark and this text has none; an edit keeps it");
    }
    dropped
}

/// Turns each CRLF into LF. If the file has a byte order mark, the argument loses its own.
fn normalize_argument(mut argument: &str, file_has_bom: bool) -> String {
    if file_has_bom {
        argument = argument.trim_start_matches(BOM);
    }
    argument.replace("\r\n", "\n")
}

/// The bytes of a file that are not UTF-8, but for those whose escape the file also has as text.
fn bytes_shown_as_escapes(file: &[u8]) -> BTreeSet<u8> {
    let invalid = file.utf8_chunks().flat_map(|chunk| chunk.invalid());
    let mut bytes: BTreeSet<u8> = invalid.copied().collect();
    for start in memmem::find_iter(file, b"\\x") {
        if let Some(byte) = escaped_byte(&file[start..]) {
            bytes.remove(&byte);
        }
    }
    bytes
}

fn unescape(argument: &str, escaped: &BTreeSet<u8>) -> Vec<u8> {
    unescape_if(argument.as_bytes(), |byte| escaped.contains(&byte))
}

/// The offsets of the first few matches. Matches that overlap make an edit ambiguous too.
fn first_overlapping_matches(text: &[u8], old: &[u8]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut from = 0;
    while starts.len() < MAX_MATCHES_NAMED
        && let Some(distance) = memmem::find(&text[from..], old)
    {
        starts.push(from + distance);
        from += distance + 1;
    }
    starts
}

/// A file's text with LF in place of each CRLF.
struct NormalizedText {
    text: Vec<u8>,
    /// The offset in `text` of each LF.
    line_ends: Vec<usize>,
    /// The offset in `text` of each LF that is a CRLF in the file.
    crlf_ends: Vec<usize>,
}

impl NormalizedText {
    fn of(file: &[u8]) -> Self {
        let mut text = Vec::with_capacity(file.len());
        let mut crlf_ends = Vec::new();
        let mut copied_to = 0;
        for carriage_return in memmem::find_iter(file, b"\r\n") {
            text.extend(&file[copied_to..carriage_return]);
            crlf_ends.push(text.len());
            copied_to = carriage_return + 1;
        }
        text.extend(&file[copied_to..]);
        Self {
            line_ends: memchr::memchr_iter(b'\n', &text).collect(),
            text,
            crlf_ends,
        }
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        offset + self.crlf_ends.partition_point(|&end| end < offset)
    }

    /// Appends `new`, which replaces the range `matched`, with the file's kind of line ends.
    ///
    /// Each line end of `new` is written like the one that it replaces. If `new` has more lines
    /// than the match, the others are written like the first line end after the match.
    fn push_replacement(&self, edited: &mut Vec<u8>, new: &[u8], matched: Range<usize>) {
        let first_line = self.line_index(matched.start);
        let last_line = self.line_index(matched.end);
        for (index, line) in new.split(|&byte| byte == b'\n').enumerate() {
            if index > 0 {
                let replaced_line = first_line + index - 1;
                edited.extend(self.line_end(replaced_line.min(last_line)));
            }
            edited.extend(line);
        }
    }

    fn line_index(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset)
    }

    /// The line end that the file has on the line with this index. For a line that has none, this
    /// is the file's last line end.
    fn line_end(&self, index: usize) -> &'static [u8] {
        let end = self.line_ends.get(index).or(self.line_ends.last());
        match end {
            Some(end) if self.crlf_ends.binary_search(end).is_ok() => b"\r\n",
            _ => b"\n",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, old: &str, new: &str, all: bool) -> Result<String, Mismatch> {
        let edited = Edit { old, new, all }.apply(text.as_bytes())?;
        Ok(String::from_utf8(edited.text).unwrap())
    }

    #[test]
    fn line_ends_and_the_bom_stay() {
        for (text, old, new, expected) in [
            ("a\r\nb\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\n"),
            ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
            ("a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n"),
            ("a\r\nb", "\nb", "\nb\nc\n", "a\r\nb\r\nc\r\n"),
            ("a\r\nb\r\n", "a\n", "", "b\r\n"),
            ("\u{feff}a\n", "\u{feff}a", "b", "\u{feff}b\n"),
            ("\u{feff}a\n", "a", "\u{feff}b", "\u{feff}b\n"),
        ] {
            assert_eq!(edit(text, old, new, false).unwrap(), expected);
        }
    }

    #[test]
    fn only_one_match_is_an_edit_unless_all_are_asked_for() {
        assert_eq!(
            edit("a\nb\na\n", "a", "c", false),
            Err(Mismatch::Several(vec![1, 3]))
        );
        assert_eq!(
            edit("aaa", "aa", "c", false),
            Err(Mismatch::Several(vec![1, 1]))
        );
        assert_eq!(edit("a\nb\na\n", "a", "c", true).unwrap(), "c\nb\nc\n");
        assert_eq!(edit("a", "b", "c", true), Err(Mismatch::Nowhere));
        assert_eq!(edit("a", "", "c", true), Err(Mismatch::Empty));
        assert_eq!(
            edit(&"a".repeat(5000), "a", &"b".repeat(5000), true),
            Err(Mismatch::TooLarge)
        );
    }
}
