//! Shares a sheet among the files of a diff or a search, in whole records under their headings.

use std::collections::HashSet;
use std::io;

use crate::Source;
use crate::text::{Piece, Sheet, Stretch};

/// Past this many records, only the first of each file is remembered, which bounds memory.
const MAX_RECORDS: usize = 32 * 1024;

/// No budget has lines for more records of one file, so further repeats are forgotten.
const MAX_IN_ONE_FILE: usize = 2000;

/// After this many records that were read and did not fit, the sheet counts as full.
const MAX_MISSES: usize = 32;

/// The start of a record is not worth showing in fewer bytes.
const MIN_START_BYTES: usize = 400;

/// This much of a commit holds its id, author, date and subject.
pub(crate) const COMMIT_START_BYTES: usize = 360;

/// A hunk, or a hit with its context.
#[derive(Clone)]
pub(crate) struct Record {
    pub lines: Stretch,
    /// The lines that name the file, unless the record does so itself.
    pub heading: Option<Stretch>,
    pub commit: Option<Stretch>,
    /// A hash that is the same for the same change or the same hit in another place.
    pub pattern: u64,
    /// Whether a tool wrote the file, so that its records come last.
    pub is_generated: bool,
}

/// The records of each file, by the file's index.
#[derive(Default)]
pub(crate) struct Shares {
    /// Each record comes with whether an earlier one has its pattern.
    files: Vec<Vec<(Record, bool)>>,
    patterns: HashSet<u64>,
    count: usize,
}

/// A record that waits for room. The lesser of two goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_generated: bool,
    is_repeat: bool,
    /// The first commit of a history is the latest.
    commit: Option<u64>,
    /// What the file would then have had. It is 0 for a file's first record, unless that is large.
    bytes: u64,
    file: usize,
    index: usize,
}

impl Shares {
    /// Whether the patterns of further records are worth their time.
    pub fn wants_patterns(&self) -> bool {
        self.count < MAX_RECORDS
    }

    #[inline]
    pub fn push(&mut self, file: usize, record: Record) {
        if self.files.len() <= file {
            self.files.resize(file + 1, Vec::new());
        }
        let has_room = self.wants_patterns();
        let is_new = has_room && self.patterns.insert(record.pattern);
        let records = &mut self.files[file];
        if records.is_empty() || is_new || has_room && records.len() < MAX_IN_ONE_FILE {
            records.push((record, !is_new));
        }
        self.count += 1;
    }

    /// Adds whole records, and then the starts of those that are too large. A line is cut at
    /// `max_width`. Returns the line of the first record that is not whole, passing over generated
    /// ones if there is another.
    pub fn add_to(
        &self,
        sheet: &mut Sheet,
        source: &dyn Source,
        max_width: usize,
    ) -> io::Result<Option<u64>> {
        let mut missed = Vec::new();
        let mut misses = 0;
        for turn in self.turns(sheet.left().bytes() as u64 / 8) {
            let (record, _) = &self.files[turn.file][turn.index];
            let left = sheet.left().bytes();
            // Colour and lines that are cut make a record larger than what is shown of it.
            let may_fit = max_width < left || record.lines.size() <= 2 * left as u64;
            if misses < MAX_MISSES && may_fit {
                if sheet.add_all(record.pieces(source, max_width, usize::MAX)?) {
                    continue;
                }
                misses += 1;
            }
            missed.push(record);
        }

        for (index, record) in missed.iter().enumerate().take(MAX_MISSES) {
            let left = sheet.left().bytes();
            let share = (left / (missed.len() - index).min(MAX_MISSES)).max(2 * MIN_START_BYTES);
            let room = share.min(left).saturating_sub(MIN_START_BYTES);
            if room >= MIN_START_BYTES / 2 {
                sheet.add_all(record.pieces(source, max_width.min(room / 2), room)?);
            }
        }
        let next = missed
            .iter()
            .map(|it| (it.is_generated, it.lines.number))
            .min();
        Ok(next.map(|(_, line)| line))
    }

    fn turns(&self, large_bytes: u64) -> Vec<Turn> {
        let mut turns = Vec::new();
        for (file, records) in self.files.iter().enumerate() {
            let mut bytes = 0;
            for (index, (record, is_repeat)) in records.iter().enumerate() {
                bytes += record.lines.size();
                let is_first = index == 0 && bytes <= large_bytes;
                turns.push(Turn {
                    is_generated: record.is_generated,
                    is_repeat: *is_repeat,
                    commit: record.commit.as_ref().map(|commit| commit.number),
                    bytes: if is_first { 0 } else { bytes },
                    file,
                    index,
                });
            }
        }
        turns.sort_unstable();
        turns
    }
}

impl Record {
    /// The record's first lines within `room`, and its headings.
    fn pieces(&self, source: &dyn Source, max_width: usize, room: usize) -> io::Result<Vec<Piece>> {
        let mut pieces = self.lines.start(source, max_width, room)?;
        if let Some(heading) = &self.heading {
            pieces.extend(heading.start(source, 2 * COMMIT_START_BYTES, usize::MAX)?);
        }
        if let Some(commit) = &self.commit {
            pieces.extend(commit.start(source, COMMIT_START_BYTES - 1, COMMIT_START_BYTES)?);
        }
        Ok(pieces)
    }
}
