//! Finds the closing section of a log: its summary, list of failures, durations or coverage.

use std::ops::Range;

use crate::outline::entries::Entry;
use crate::outline::{Outline, Role};

/// The body of a log ends with this many lines in a row whose patterns it has often had.
const MIN_BODY_RUN: usize = 4;
const MIN_BODY_REPEATS: u32 = 12;

/// Returns the last sections that take at most `max_bytes` between them. Where a runner names the
/// step that failed, they are the last sections of that step.
pub fn closing_section(outline: &Outline, max_bytes: usize) -> Range<usize> {
    let entries = &outline.entries;
    let failed_step = entries.iter().position(Entry::fails_step);
    let end = failed_step.map_or(entries.len(), |at| at + 1);

    let mut earliest = end;
    let mut bytes = 0;
    while earliest > 0 {
        bytes += outline.row_of(earliest - 1).bytes as usize + 1;
        if bytes > max_bytes {
            break;
        }
        earliest -= 1;
    }

    let mut start = end;
    let mut body_run = 0;
    for at in (earliest..end).rev() {
        let entry = &entries[at];
        let is_body =
            (entry.pattern.first as usize) < earliest && entry.pattern.earlier >= MIN_BODY_REPEATS;
        body_run = if is_body { body_run + 1 } else { 0 };
        if body_run == MIN_BODY_RUN {
            break;
        }
        let starts_section = entry.after_blank || matches!(entry.node.role, Role::Title | Role::Rule);
        if starts_section && !is_body {
            start = at;
        }
    }
    start..end
}
