//! The outline of any text: its lines, the heading of each, and the patterns that they repeat.
//!
//! `gather` reads the lines, with `search` for a large text and `xml` for markup. `patterns` finds
//! the repeats among their `tokens`, `roles` says what each line is for, and `headings` links it to
//! its heading.

pub mod entries;
mod gather;
mod gutter;
mod headings;
mod patterns;
mod roles;
mod search;
mod tokens;
mod xml;

use std::cmp::Reverse;
use std::ops::Range;

use self::entries::{Entry, Severity};
pub use self::gather::Row;
pub use self::gutter::{Gutter, Numbered};
use self::headings::MAX_RECORD_LINES;
pub use self::roles::Role;
use self::search::Repeats;
use crate::log::signals::marks::{CHATTER, FRAME, INTRODUCES, LIBRARY, ROUTINE};

/// A pattern with more lines or files than this is a flood, which an example describes.
const MAX_LISTED: u32 = 64;

/// A pattern is rare if at most one line in this many has it.
const LINES_PER_RARE_PATTERN: usize = 25;

/// The body of an output ends with this many lines in a row whose patterns it has often had.
const MIN_BODY_RUN: usize = 4;
const MIN_BODY_REPEATS: u32 = 12;

/// The last two frames of a trace take this many lines, with their source.
const LAST_TRACE_LINES: usize = 4;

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
        &self.rows[self.entries[entry].row as usize]
    }

    pub fn parent_of(&self, entry: usize) -> Option<usize> {
        self.entries[entry].node.parent.map(|it| it as usize)
    }

    /// Returns the line that ends the trace which `heading` introduces. Where the innermost call
    /// comes last, that line is the message.
    pub fn end_of_trace(&self, heading: usize) -> Option<usize> {
        let entries = &self.entries;
        let opens_trace = |at: usize| {
            entries[at].has(INTRODUCES) && entries.get(at + 1).is_some_and(|it| it.has(FRAME))
        };
        if !opens_trace(heading) {
            return None;
        }
        let mut end = heading + 1;
        while entries.get(end)?.node.column > entries[heading].node.column {
            end = entries[end].node.end as usize;
        }
        let is_unrelated = entries[end].after_blank || entries[end].has(ROUTINE | CHATTER);
        (end > heading + 1 && !is_unrelated && !opens_trace(end)).then_some(end)
    }

    /// Returns the entries of the record that holds `entry`. For the heading of a section, they
    /// are the first few of that section.
    pub fn record_of(&self, entry: usize) -> Range<usize> {
        let head = self.entries[entry].node.head as usize;
        let end = self.entries[head].node.end as usize;
        if self.entries[end - 1].node.head as usize == head {
            head..end
        } else {
            head..head + MAX_RECORD_LINES / 8
        }
    }

    /// Returns the part of its record that is near `entry`, less routine lines, the frames of
    /// libraries and those in which a package calls itself.
    pub fn gist_of(&self, entry: usize) -> Vec<usize> {
        let mut record = self.record_of(entry);
        // Some traces end in their message, and then the last frames matter most.
        let trace_end = entry.saturating_sub(LAST_TRACE_LINES);
        if self.entries[trace_end..entry]
            .iter()
            .any(|it| it.has(FRAME))
        {
            record.start = record.start.min(trace_end);
        }
        let is_needed = |&at: &usize| {
            let line = &self.entries[at];
            let recent = &self.entries[at.saturating_sub(2)..at];
            let is_inner = recent
                .iter()
                .all(|it| it.signals.origin == line.signals.origin);
            let follows_frame = recent.last().is_some_and(|it| it.has(FRAME));
            let is_filler = line.has(FRAME) && follows_frame && (line.has(LIBRARY) || is_inner);
            at == entry || !is_filler && !line.is_routine()
        };
        let before = (record.start..entry).rev().filter(is_needed);
        let mut gist: Vec<usize> = before.take(MAX_RECORD_LINES).collect();
        gist.reverse();
        gist.extend((entry..record.end).filter(is_needed).take(MAX_RECORD_LINES));
        gist
    }

    /// Returns the first entry of each pattern: errors, then warnings, and the rarest first.
    pub fn examples(&self) -> Vec<usize> {
        let mut examples = self.entries_where(|entry| entry.pattern.earlier == 0);
        examples.sort_by_cached_key(|&at| {
            let entry = &self.entries[at];
            (Reverse(entry.severity()), entry.pattern.others)
        });
        examples
    }

    /// Returns the first entries that name each file, but for patterns that name many files.
    pub fn examples_by_file(&self) -> Vec<usize> {
        let mut examples = self.entries_where(|it| it.is_first_of_file && !it.is_routine());
        let pattern_of = |at: usize| self.entries[at].pattern.first as usize;
        let mut files = vec![0; self.entries.len()];
        for &at in &examples {
            files[pattern_of(at)] += 1;
        }
        examples.retain(|&at| files[pattern_of(at)] <= MAX_LISTED);
        examples
    }

    /// Returns the later lines of the patterns that are errors or are rare, and so are worth
    /// listing in full. Errors come first, and each pattern's second line before any third.
    pub fn further_examples(&self) -> Vec<usize> {
        let mut further = self.entries_where(|entry| {
            let count = entry.pattern.count();
            let is_rare = count as usize * LINES_PER_RARE_PATTERN <= self.entries.len();
            let is_listed = entry.severity() == Severity::Error || is_rare && !entry.is_routine();
            is_listed && entry.pattern.earlier > 0 && count <= MAX_LISTED
        });
        further.sort_by_cached_key(|&at| {
            let entry = &self.entries[at];
            (Reverse(entry.severity()), entry.pattern.earlier)
        });
        further
    }

    /// Returns the last sections before the entry `end` that follow the body and take at most
    /// `max_bytes`: a summary, a list of failures, durations or coverage.
    pub fn closing_section(&self, end: usize, max_bytes: usize) -> Range<usize> {
        let mut bytes = 0;
        let fitting = (0..end).rev().take_while(|&at| {
            bytes += self.row_of(at).bytes as usize + 1;
            bytes <= max_bytes
        });
        let earliest = end - fitting.count();

        let mut start = end;
        let mut body_run = 0;
        for at in (earliest..end).rev() {
            let entry = &self.entries[at];
            let began_earlier = (entry.pattern.first as usize) < earliest;
            let is_body = began_earlier && entry.pattern.earlier >= MIN_BODY_REPEATS;
            body_run = if is_body { body_run + 1 } else { 0 };
            if body_run == MIN_BODY_RUN {
                break;
            }
            let is_ruled = matches!(entry.node.role, Role::Title | Role::Rule);
            if (entry.after_blank || is_ruled || entry.has(INTRODUCES)) && !is_body {
                start = at;
            }
        }
        start..end
    }

    pub fn entries_where(&self, test: impl Fn(&Entry) -> bool) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|&at| test(&self.entries[at]))
            .collect()
    }
}
