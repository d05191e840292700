//! What a line and the note before it would take in a view, reckoned without reading the line.

use std::ops::Range;

use super::{CLIP_NOTE_BYTES, Chooser};
use crate::outline::Outline;
use crate::route::digits;
use crate::text::Cost;

/// About what the words that count repeats take.
const COUNT_NOTE_BYTES: usize = 32;

/// Blank lines between two shown lines are shown up to this size, even if a note would be shorter.
const MAX_BLANK_BYTES: usize = 64;
const MAX_NUMBERED_BLANK_BYTES: usize = 512;

/// What lies between two shown entries.
pub struct Gap {
    /// All of its rows if they take no more than the note would, or else none.
    pub shown_rows: Range<usize>,
    pub cost: Cost,
}

impl Chooser<'_> {
    pub(super) fn is_clipped(&self, entry: usize, width: usize) -> bool {
        self.outline.row_of(entry).bytes as usize > width + CLIP_NOTE_BYTES
    }

    pub(super) fn line_cost(&self, entry: usize, width: usize) -> Cost {
        let mut cost = Cost {
            bytes: self.outline.row_of(entry).bytes as usize + 1,
            lines: 1,
        };
        if self.is_clipped(entry, width) {
            cost.bytes = width + CLIP_NOTE_BYTES + 2;
            cost.lines = 3;
        }
        let entry = &self.outline.entries[entry];
        if self.counts_repeats && entry.is_message() && entry.pattern.earlier == 0 {
            cost.bytes += usize::from(entry.pattern.others > 2) * COUNT_NOTE_BYTES;
        }
        cost
    }

    /// Describes what lies between two shown entries. `None` stands for an edge of the output.
    pub(super) fn gap(&self, before: Option<usize>, after: Option<usize>) -> Gap {
        let Outline { rows, entries, .. } = self.outline;
        let start = before.map_or(0, |entry| entries[entry].row as usize + 1);
        let end = after.map_or(rows.len(), |entry| entries[entry].row as usize);
        let before_row = before.map(|entry| self.outline.row_of(entry));
        let after_row = after.map(|entry| self.outline.row_of(entry));
        let start_offset = before_row.map_or(self.subject.range.start, |row| row.span.end);
        let end_offset = after_row.map_or(self.subject.range.end, |row| row.span.start);

        let last_number = rows.last().map_or(0, |row| row.number);
        let mut note = "[lines - cut]\n".len()
            + digits(before_row.map_or(last_number, |row| row.number + 1))
            + digits(after_row.map_or(last_number, |row| row.number));
        if before_row.is_some_and(|row| !row.extent.ends_line())
            || after_row.is_some_and(|row| !row.extent.starts_line())
        {
            note += " bytes -".len() + digits(start_offset) + digits(end_offset);
        }

        let is_blank = before.map_or(0, |entry| entry + 1) == after.unwrap_or(entries.len());
        let max_bytes = match self.outline.gutter {
            _ if !is_blank => note,
            Some(_) => MAX_NUMBERED_BLANK_BYTES,
            None => MAX_BLANK_BYTES,
        };
        let bytes = (self.bytes_before[end] - self.bytes_before[start]) as usize;
        let spans = rows[start..end].iter().map(|row| &row.span);
        if bytes <= max_bytes
            && spans.map(|span| span.end - span.start).sum::<u64>() == end_offset - start_offset
        {
            let lines = end - start;
            return Gap {
                shown_rows: start..end,
                cost: Cost { bytes, lines },
            };
        }
        Gap {
            shown_rows: start..start,
            cost: Cost {
                bytes: note,
                lines: 1,
            },
        }
    }
}
