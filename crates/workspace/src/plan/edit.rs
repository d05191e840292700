//! Literal replacement that leaves a file's line ends and byte order mark as they are.

use memchr::memmem;

use super::MAX_TEXT_BYTES;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Enough places to choose one by, in a message that stays short.
const LINES_NAMED: usize = 8;

/// Why an edit does not apply.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    #[error("`old` is empty")]
    Empty,
    #[error("`old` is not in the file; it must match exactly, white space included")]
    Nowhere,
    #[error(
        "`old` is in the file more than once, on lines {0:?}: give more text around it, or set `all`"
    )]
    Several(Vec<usize>),
    #[error("it is binary or UTF-16")]
    Binary,
    #[error("an edit takes and makes files of up to {} MiB", MAX_TEXT_BYTES >> 20)]
    TooLarge,
}

pub(crate) struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

impl Replacement<'_> {
    /// The edited text, and the number of places that changed.
    pub fn apply(&self, text: &[u8]) -> Result<(Vec<u8>, usize), Mismatch> {
        if !super::is_text(text) {
            return Err(Mismatch::Binary);
        }
        let (bom, text) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
        let [old, new] = [self.old, self.new].map(|part| {
            let part = if bom.is_empty() {
                part
            } else {
                part.trim_start_matches('\u{feff}')
            };
            part.replace("\r\n", "\n")
        });
        let plain = Plain::of(text);
        let places = self.places(&plain.text, old.as_bytes())?;

        let (mut edited, mut done) = (bom.to_owned(), 0);
        for &place in &places {
            edited.extend(&text[done..plain.offset_in_file(place)]);
            done = plain.offset_in_file(place + old.len());
            // Each line end takes after the one that it replaces, and further ones after the next in the file.
            let first_end = plain.ends.partition_point(|&end| end < place);
            let next_end = plain.ends.partition_point(|&end| end < place + old.len());
            for (index, line) in new.split('\n').enumerate() {
                if index > 0 {
                    edited.extend(plain.line_end(next_end.min(first_end + index - 1)));
                }
                edited.extend(line.as_bytes());
            }
            if edited.len() as u64 > MAX_TEXT_BYTES {
                return Err(Mismatch::TooLarge);
            }
        }
        edited.extend(&text[done..]);
        Ok((edited, places.len()))
    }

    fn places(&self, text: &[u8], old: &[u8]) -> Result<Vec<usize>, Mismatch> {
        if old.is_empty() {
            return Err(Mismatch::Empty);
        }
        // Matches that overlap are several too.
        let next = |&at: &usize| Some(at + 1 + memmem::find(&text[at + 1..], old)?);
        let places: Vec<_> = if self.all {
            memmem::find_iter(text, old).collect()
        } else {
            std::iter::successors(memmem::find(text, old), next)
                .take(LINES_NAMED)
                .collect()
        };
        let line_of = |&at: &usize| 1 + memchr::memchr_iter(b'\n', &text[..at]).count();
        match places.len() {
            0 => Err(Mismatch::Nowhere),
            2.. if !self.all => Err(Mismatch::Several(places.iter().map(line_of).collect())),
            _ => Ok(places),
        }
    }
}

/// A text with LF for each CRLF.
struct Plain {
    text: Vec<u8>,
    /// The offset of each LF.
    ends: Vec<usize>,
    /// Those among them that were a CRLF.
    shortened: Vec<usize>,
}

impl Plain {
    fn of(file: &[u8]) -> Self {
        let (mut text, mut shortened) = (Vec::with_capacity(file.len()), Vec::new());
        let mut done = 0;
        for at in memmem::find_iter(file, b"\r\n") {
            text.extend(&file[done..at]);
            shortened.push(text.len());
            done = at + 1;
        }
        text.extend(&file[done..]);
        Self {
            ends: memchr::memchr_iter(b'\n', &text).collect(),
            text,
            shortened,
        }
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        offset + self.shortened.partition_point(|&end| end < offset)
    }

    /// How the file ends its line with this index, or else its last line.
    fn line_end(&self, index: usize) -> &'static [u8] {
        let end = self.ends.get(index).or(self.ends.last());
        if end.is_some_and(|end| self.shortened.binary_search(end).is_ok()) {
            b"\r\n"
        } else {
            b"\n"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, old: &str, new: &str, all: bool) -> Result<String, Mismatch> {
        Replacement { old, new, all }
            .apply(text.as_bytes())
            .map(|(text, _)| String::from_utf8(text).unwrap())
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
