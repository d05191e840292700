//! The line numbers that some tools put before each line of a file, which are no part of its text.

use bstr::ByteSlice;

/// This many lines of the start decide.
const SAMPLED_LINES: usize = 100;

/// An annotation has room for a name and a date, and ends within the line's first bytes.
const MIN_ANNOTATION_BYTES: usize = 24;
const MAX_ANNOTATION_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gutter {
    /// A padded number, then a tab, an arrow or a bar, as `cat -n` prints.
    Numbers,
    /// `12:` before a hit and `11-` before its context, as a search of one file prints.
    Hits,
    /// An annotation in brackets that ends in the number, as `git blame` prints.
    Annotations,
}

/// A line without its gutter.
pub struct Numbered<'a> {
    pub number: u64,
    pub is_hit: bool,
    pub text: &'a [u8],
}

impl Gutter {
    /// Returns the gutter whose numbers rise through most lines of `sample`.
    pub fn of(sample: &[u8]) -> Option<Gutter> {
        let gutters = [Gutter::Numbers, Gutter::Hits, Gutter::Annotations];
        gutters.into_iter().find(|gutter| gutter.rises_in(sample))
    }

    fn rises_in(self, sample: &[u8]) -> bool {
        let mut lines = 0;
        let mut rises = 0;
        let mut previous = 0;
        for line in sample.lines().take(SAMPLED_LINES) {
            lines += usize::from(line != b"--");
            if let Some(Numbered { number, .. }) = self.split(line) {
                rises += usize::from(number > previous);
                previous = number;
            }
        }
        rises >= 3 && rises * 3 >= lines * 2
    }

    #[inline]
    pub fn split(self, line: &[u8]) -> Option<Numbered<'_>> {
        let start = match self {
            Gutter::Numbers => line.len() - line.trim_ascii_start().len(),
            Gutter::Hits => 0,
            Gutter::Annotations => {
                let annotation = &line[..line.len().min(MAX_ANNOTATION_BYTES)];
                let open = memchr::memchr(b'(', annotation)?;
                let close = open + memchr::memchr(b')', &annotation[open..])?;
                if close - open < MIN_ANNOTATION_BYTES || !line[0].is_ascii_graphic() {
                    return None;
                }
                memchr::memrchr(b' ', &annotation[..close])? + 1
            }
        };
        let digits = line[start..].iter().take_while(|it| it.is_ascii_digit());
        let (digits, rest) = line[start..].split_at(digits.count());
        let number = str::from_utf8(digits).ok()?.parse().ok()?;

        let text = match (self, rest) {
            (Gutter::Numbers, [b'\t' | b'|', text @ ..] | [0xe2, 0x86, 0x92, text @ ..]) => text,
            (Gutter::Hits, [b':' | b'-', text @ ..]) => text,
            (Gutter::Annotations, [b')', b' ', text @ ..] | [b')', text @ ..]) => text,
            _ => return None,
        };
        Some(Numbered {
            number,
            is_hit: rest[0] == b':',
            text,
        })
    }
}
