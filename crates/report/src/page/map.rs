//! The bar that maps the shown text onto the whole original.

use std::ops::Range;

use maud::{Markup, html};

use super::chart::percentage;
use crate::comparison::{Comparison, Row};
use crate::ranges::length;

/// A mark takes at least this percentage of the bar, so that it can be seen and clicked.
const MIN_MARK_PERCENT: f64 = 0.4;

/// Draws a mark for each shown range. Each mark links to the line in which its range starts.
pub(super) fn map(comparison: &Comparison) -> Markup {
    let line_starts = shown_line_starts(&comparison.rows);
    let total_bytes = comparison.bytes;
    html! {
        svg.map role="img" aria-label="Where the shown text lies in the original" {
            @for range in marked_ranges(&comparison.given.shown, total_bytes) {
                @let left = percent_of(range.start, total_bytes).min(100.0 - MIN_MARK_PERCENT);
                @let width = percent_of(length(&range), total_bytes).max(MIN_MARK_PERCENT);
                a href={ "#at-" (start_of_line(&line_starts, range.start)) } tabindex="-1" {
                    rect x=(percentage(left)) height="100%" width=(percentage(width)) {}
                }
            }
        }
    }
}

fn percent_of(bytes: u64, total_bytes: u64) -> f64 {
    bytes as f64 * 100.0 / total_bytes.max(1) as f64
}

/// Joins the shown ranges that would fall under one mark of the minimum width.
fn marked_ranges(shown: &[Range<u64>], total_bytes: u64) -> Vec<Range<u64>> {
    let mut marks: Vec<Range<u64>> = Vec::new();
    for range in shown {
        match marks.last_mut() {
            Some(last) if percent_of(range.end - last.start, total_bytes) < MIN_MARK_PERCENT => {
                last.end = range.end;
            }
            _ => marks.push(range.clone()),
        }
    }
    marks.retain(|mark| !mark.is_empty());
    marks
}

/// Returns the offsets of the lines that a link can lead to.
fn shown_line_starts(rows: &[Row]) -> Vec<u64> {
    let mut starts = Vec::new();
    for row in rows {
        if let Row::Line(line) = row
            && line.is_shown()
        {
            starts.push(line.start);
        }
    }
    starts
}

/// Returns the last of `line_starts` that is not after `offset`, or else the first.
fn start_of_line(line_starts: &[u64], offset: u64) -> u64 {
    let starts_before = line_starts.partition_point(|&start| start <= offset);
    let index = starts_before.saturating_sub(1);
    line_starts.get(index).copied().unwrap_or(0)
}
