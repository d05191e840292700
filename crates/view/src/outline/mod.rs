//! The outline of any text: its lines, the heading of each, and the patterns that they repeat.
//!
//! `gather` reads the lines, with `search` for a large text and `xml` for markup. `entries`
//! describes them, `patterns` finds the repeats, and `headings` links each line to its heading.

pub mod entries;
mod gather;
mod gutter;
mod headings;
mod patterns;
mod search;
mod xml;

use std::cmp::Reverse;
use std::ops::Range;

use self::entries::Entry;
pub use self::gather::Row;
pub use self::gutter::Gutter;
pub use self::headings::Role;
use self::search::Repeats;

/// A record of more lines than this is a section, which is not shown whole for one of its lines.
const MAX_RECORD_LINES: usize = 40;

/// A pattern that names more files than this is routine, and its files are no news.
const MAX_LISTED_FILES: u32 = 64;

pub struct Outline {
    /// The lines that were read, in order.
    pub rows: Vec<Row>,
    /// The rows that are not blank.
    pub entries: Vec<Entry>,
    /// The counts of alarming lines in the parts that were not read.
    pub unread: Repeats,
    pub gutter: Option<Gutter>,
    pub is_xml: bool,
}

impl Outline {
    pub fn row_of(&self, entry: usize) -> &Row {
        &self.rows[self.entries[entry].line as usize]
    }

    pub fn parent_of(&self, entry: usize) -> Option<usize> {
        self.entries[entry].node.parent.map(|it| it as usize)
    }

    /// Returns the entries of the largest record that holds `entry`, or else the first under it.
    pub fn record_of(&self, entry: usize) -> Range<usize> {
        let subtree = |head: usize| head..self.entries[head].node.end as usize;
        let mut record = entry..subtree(entry).end.min(entry + MAX_RECORD_LINES / 8);
        let mut next = Some(entry);
        while let Some(head) = next
            && subtree(head).len() <= MAX_RECORD_LINES
        {
            record = subtree(head);
            next = self.parent_of(head);
        }
        record
    }

    /// Returns the first entry of each pattern: errors, then warnings, and the rarest first.
    pub fn examples(&self) -> Vec<usize> {
        let mut examples = self.entries_where(|entry| entry.pattern.earlier == 0);
        examples.sort_by_key(|&at| {
            let entry = &self.entries[at];
            (Reverse(entry.severity()), entry.pattern.others)
        });
        examples
    }

    /// Returns the first entries that name each file, but for patterns that name many files.
    pub fn examples_by_file(&self) -> Vec<usize> {
        let mut examples = self.entries_where(|entry| entry.is_first_of_file);
        let pattern_of = |at: usize| self.entries[at].pattern.first as usize;
        let mut files = vec![0; self.entries.len()];
        for &at in &examples {
            files[pattern_of(at)] += 1;
        }
        examples.retain(|&at| files[pattern_of(at)] <= MAX_LISTED_FILES);
        examples
    }

    pub fn entries_where(&self, test: impl Fn(&Entry) -> bool) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|&at| test(&self.entries[at]))
            .collect()
    }
}
