//! Matching a wait's `until` pattern against a command's output as it grows.
//!
//! The pattern sees what a reader would: cleaned text, including an unfinished last line. It does
//! not see a terminal's echo of the input.

use std::ops::Range;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use toolspool_store::Original;
use toolspool_view::{Source, bytes_of, clean, whole_prefix};

use crate::echo::EchoFilter;
use crate::protocol::Echo;
use crate::{Error, Result};

/// The output is read in blocks of this size. A longer line is matched in pieces.
const BLOCK_BYTES: u64 = 256 << 10;

/// A match may reach this far back into text that has been searched before.
const MAX_CARRIED_BYTES: usize = 8 << 10;

/// A regular expression to wait for, in which `^` and `$` match at the ends of each line.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        RegexBuilder::new(pattern)
            .multi_line(true)
            .crlf(true)
            .build()
            .map(Self)
            .map_err(Error::Until)
    }
}

/// The progress of one wait's search through the output.
pub(crate) struct Matcher<'a> {
    pattern: &'a Regex,
    /// The offset at which the search began.
    cursor: u64,
    /// The offset at which the next search begins. An unfinished line is searched again each time.
    offset: u64,
    /// The end of the text before `offset`, for a match that spans two searches.
    carried: String,
    echo_filter: EchoFilter,
}

impl<'a> Matcher<'a> {
    pub fn new(pattern: &'a Pattern, cursor: u64) -> Self {
        Self {
            pattern: &pattern.0,
            cursor,
            offset: cursor,
            carried: String::new(),
            echo_filter: EchoFilter::default(),
        }
    }

    /// Searches the output that is new since the last call, and says whether the pattern matches.
    pub fn advance(&mut self, original: &Original, echoes: &[Echo]) -> Result<bool> {
        // Input that was sent before the cursor was also echoed before the cursor.
        let first_relevant = echoes.partition_point(|echo| echo.offset < self.cursor);
        let echoes = &echoes[first_relevant..];

        let source = original.reader(None);
        while let Some(range) = self.next_block(&source) {
            let is_last = range.end == source.len();
            let block = bytes_of(&source, range)?;
            if self.search_block(&block, is_last, echoes) {
                return Ok(true);
            }
            if is_last {
                break;
            }
        }
        Ok(false)
    }

    /// Returns the next range to search. It steps over the gap, whose bytes were not stored.
    fn next_block(&mut self, source: &impl Source) -> Option<Range<u64>> {
        let mut readable_end = source.len();
        if let Some(gap) = source.gap() {
            if gap.contains(&self.offset) {
                self.offset = gap.end;
            } else if self.offset < gap.start {
                readable_end = gap.start;
            }
        }
        if self.offset >= source.len() {
            return None;
        }
        Some(self.offset..readable_end.min(self.offset + BLOCK_BYTES))
    }

    /// Searches the block at `self.offset`, and moves the offset past its finished lines.
    fn search_block(&mut self, block: &[u8], is_last: bool, echoes: &[Echo]) -> bool {
        let finished_bytes = match memchr::memrchr(b'\n', block) {
            Some(newline) => newline + 1,
            None if is_last => 0,
            // The line is longer than a block, or the gap cuts it off.
            None => block.len(),
        };
        let (finished, unfinished) = block.split_at(finished_bytes);

        let mut text = std::mem::take(&mut self.carried);
        self.echo_filter
            .push_lines(&mut text, finished, self.offset, echoes);
        self.offset += finished_bytes as u64;
        let finished_text_len = text.len();

        if is_last {
            let line = clean(&unfinished[..whole_prefix(unfinished)]);
            if !self.echo_filter.may_become_echo(&line, echoes) {
                text += &line;
            }
        }
        if self.pattern.is_match(&text) {
            return true;
        }
        self.carried = tail_to_carry(&text[..finished_text_len]).to_owned();
        false
    }
}

/// The end of `text`, within [`MAX_CARRIED_BYTES`]. It begins at the start of a line if it can.
fn tail_to_carry(text: &str) -> &str {
    if text.len() <= MAX_CARRIED_BYTES {
        return text;
    }
    let start = text.ceil_char_boundary(text.len() - MAX_CARRIED_BYTES);
    let tail = &text[start..];
    match tail.split_once('\n') {
        Some((_, whole_lines)) => whole_lines,
        None => tail,
    }
}
