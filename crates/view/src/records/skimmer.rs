//! Spares most records of a very large output the cost of being parsed.

use std::io;

use crate::Subject;
use crate::source::{BLOCK, at_most, fill};
use crate::standout::find_failure;
use crate::text::Line;

/// Past this many bytes, a record is parsed only if a fast search finds a word of failure in it.
const MAX_SURVEYED_BYTES: u64 = 32 << 20;

/// Searches a block at a time, which is several times faster than a search of each line.
#[derive(Default)]
pub(super) struct Skimmer {
    /// The bytes from `base`. Empty until the first line is skimmed.
    block: Vec<u8>,
    base: u64,
    /// No word of failure starts between the latest line and here.
    clear_to: u64,
}

impl Skimmer {
    /// Whether to count the record in `line` without looking into it. Lines come in order.
    #[inline]
    pub fn skims(&mut self, subject: &Subject, line: &Line) -> io::Result<bool> {
        if line.span.end > self.clear_to
            && line.span.start - subject.range.start > MAX_SURVEYED_BYTES
        {
            if line.span.end > self.base + self.block.len() as u64 {
                self.base = line.span.start;
                self.block
                    .resize(at_most(BLOCK, &(self.base..subject.range.end)), 0);
                let filled = fill(subject.source, self.base, &mut self.block)?;
                self.block.truncate(filled);
            }
            let rest = &self.block[(line.span.start - self.base) as usize..];
            self.clear_to = line.span.start + find_failure(rest).unwrap_or(rest.len()) as u64;
        }
        Ok(line.span.end <= self.clear_to)
    }

    pub fn has_skimmed(&self) -> bool {
        !self.block.is_empty()
    }
}
