//! The pane with the answers that a reader got in place of an original.

use maud::{Markup, html};
use toolspool_view::Place;

use super::parts::line_range;
use crate::comparison::{Answer, Comparison};
use crate::words::{size, visible};

/// Returns nothing if every answer only repeated a part of the original.
pub(super) fn views(comparison: &Comparison) -> Markup {
    let answers = &comparison.given.answers;
    let has_view = answers
        .iter()
        .any(|answer| matches!(answer, Answer::Text(_)));
    if !has_view {
        return html! {};
    }

    let text = joined(answers);
    let max = comparison.detail.max_views;
    let start = &text[..text.floor_char_boundary(max.bytes as usize)];
    let lines = start.split_inclusive('\n').take(max.lines as usize);
    let (start, rest) = text.split_at(lines.map(str::len).sum());
    html! {
        div.card.pane.view {
            div.head { h3 { "What the reader got" } }
            div.text tabindex="0" {
                @for line in start.lines() {
                    div.note[is_own_line(line)] { (visible(line)) }
                }
                @if !rest.is_empty() {
                    div.cut {
                        (size(rest.len() as u64)) " left out of this report. The original has it: "
                        code { (visible(comparison.route.call(&Place::default()))) }
                    }
                }
            }
        }
    }
}

fn joined(answers: &[Answer]) -> String {
    let mut joined = String::new();
    for answer in answers {
        if !joined.is_empty() && !joined.ends_with('\n') {
            joined.push('\n');
        }
        match answer {
            Answer::Text(text) => joined += text,
            Answer::Unchanged {
                first_line,
                last_line,
            } => joined += &format!("[{}, sent uncut]", line_range(*first_line, *last_line)),
            Answer::More(count) => {
                joined += &format!("[{count} more answers cut from this report]")
            }
        }
    }
    joined
}

/// Whether a line is a receipt or a note, which are set apart from the tool's own text.
fn is_own_line(line: &str) -> bool {
    let is_receipt = line.starts_with("id=") && line.contains("_bytes=");
    let is_note = line.starts_with('[') && line.ends_with(']') && line.contains("cut");
    is_receipt || is_note
}
