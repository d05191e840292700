//! The bar that maps what was sent onto the whole original.

use maud::{Markup, html};

use super::anchors::Anchors;
use super::chart::percentage;
use super::parts::{fate_class, fate_words};
use crate::comparison::{Comparison, Marks, Span};
use crate::ranges::length;
use crate::words::number;

/// A mark takes at least this percentage of the bar, so that it can be seen and clicked.
const MIN_MARK_PERCENT: f64 = 0.8;

/// Draws the marks. Each is a link to the text at which it starts.
pub(super) fn map(comparison: &Comparison, anchors: &Anchors) -> Markup {
    let total_bytes = comparison.bytes;
    html! {
        svg.map role="group" aria-label="Where the text that was sent lies in the original" {
            @for mark in marks(&comparison.given.marks, total_bytes) {
                @let start = mark.range.start;
                @let left = percent_of(start, total_bytes).min(100.0 - MIN_MARK_PERCENT);
                @let width = percent_of(length(&mark.range), total_bytes).max(MIN_MARK_PERCENT);
                a class=(fate_class(mark.fate)) href=(anchors.link_to(start)) {
                    title { (fate_words(mark.fate)) " from byte " (number(start)) }
                    rect x=(percentage(left)) height="100%" width=(percentage(width)) {}
                }
            }
        }
    }
}

fn percent_of(bytes: u64, total_bytes: u64) -> f64 {
    bytes as f64 * 100.0 / total_bytes.max(1) as f64
}

/// Returns the spans that were sent. Like spans that would fall under one narrow mark are joined.
pub(super) fn marks(marks: &Marks, total_bytes: u64) -> Vec<Span> {
    let mut joined: Vec<Span> = Vec::new();
    for span in marks.spans.iter().filter(|span| span.fate.is_sent()) {
        let last_alike = joined.iter_mut().rev().find(|last| last.fate == span.fate);
        let is_near = |last: &Span| {
            percent_of(span.range.start - last.range.start, total_bytes) < MIN_MARK_PERCENT
        };
        match last_alike {
            Some(last) if is_near(last) => last.range.end = span.range.end,
            _ => joined.push(span.clone()),
        }
    }
    joined
}
