//! The section that puts an original beside its view.

use maud::{Markup, html};

use super::map::map;
use super::original::original;
use super::parts::{badges, name, placeholder};
use crate::comparison::{Comparison, Fidelity};
use crate::report::ChosenResult;
use crate::words::{count, date_and_time, percent, size, visible};

/// The page holds this much of a view. A budget has no maximum, and the page must open quickly.
const MAX_VIEW_BYTES: usize = 256 << 10;
const MAX_VIEW_LINES: usize = 4000;

pub(super) fn section(chosen: Option<&ChosenResult>) -> Markup {
    let Some(chosen) = chosen else {
        return placeholder(
            "There is no result to compare yet. Once there is, name it:",
            "toolspool report last",
        );
    };
    let record = &chosen.record;
    html! {
        div.card.subject {
            h3 { bdi { (visible(&record.origin.label)) } }
            div.facts {
                (name(&record.origin.tool))
                time { (date_and_time(record.created_ms)) }
                span.id { (record.id) }
                (badges(record, chosen.is_withheld))
            }
            @if let Some(comparison) = &chosen.comparison {
                (summary(comparison, chosen.is_withheld))
            } @else {
                p.notice {
                    "This result is withheld, or quotes one that is, "
                    "so its text is not in this page. To see it: "
                    code { "toolspool report " (record.id) " --include-withheld" }
                }
            }
        }
        @if let Some(comparison) = &chosen.comparison {
            (panes(comparison))
        }
    }
}

/// Says how much of the original was shown, and where.
fn summary(comparison: &Comparison, is_withheld: bool) -> Markup {
    let share = percent(comparison.shown_bytes, comparison.bytes);
    html! {
        (map(comparison))
        p.fine {
            "Shown: " (size(comparison.shown_bytes)) " of " (size(comparison.bytes))
            " (" (share) "). "
            (explanation(&comparison.given.fidelity))
        }
        @if is_withheld {
            p.notice { "This page holds withheld text, as was asked. Keep it away from an agent." }
        }
        @if let Some(damage) = &comparison.damage {
            p.notice { (visible(damage)) }
        }
    }
}

/// Says how the view in the page relates to what the reader received.
fn explanation(fidelity: &Fidelity) -> Markup {
    let counted = |answers: &usize| count(*answers as u64, "answer", "answers");
    html! {
        @match fidelity {
            Fidelity::Whole => "It was passed on whole, so the original is its own view.",
            Fidelity::Stub => "A stub stands in its place.",
            Fidelity::Exact => "The view below is the one that was given: it matches the ledger.",
            Fidelity::Marked { answers } => {
                "The marks are what the reader was shown in " (counted(answers)) ". "
                "The view below was made for this report from the whole original."
            }
            Fidelity::Unanswered => "The view below was made for this report: none is on record.",
            Fidelity::Unrecorded { answers } => {
                "The view below was made for this report from the whole original, "
                "and may differ from the " (counted(answers)) " given at the time."
            }
            Fidelity::Near { .. } => {
                "The view below was made for this report, at the size of the one that was sent."
            }
        }
    }
}

fn panes(comparison: &Comparison) -> Markup {
    let given = &comparison.given;
    let has_view = !matches!(given.fidelity, Fidelity::Whole);
    html! {
        div.panes {
            div.card.pane #original {
                div.head {
                    (pane_title("Original", comparison.bytes, comparison.lines))
                    ul.legend { li.shown { "shown in the view" } }
                }
                div.text tabindex="0" { (original(&comparison.rows)) }
            }
            @if has_view {
                @let lines = given.text.lines().count();
                div.card.pane #view {
                    div.head { (pane_title("View", given.text.len() as u64, lines as u64)) }
                    div.text tabindex="0" { (view(&given.text)) }
                }
            }
        }
        @if let Fidelity::Near { sent } = &given.fidelity {
            details.card.pane #sent {
                summary { "The view that was sent" }
                div.text tabindex="0" { (view(sent)) }
            }
        }
    }
}

fn pane_title(title: &str, bytes: u64, lines: u64) -> Markup {
    html! {
        h3 { (title) " " small { (size(bytes)) ", " (count(lines, "line", "lines")) } }
    }
}

/// Lays out a view, with its receipt and its notes set apart from the tool's own text.
fn view(text: &str) -> Markup {
    let (start, rest) = text.split_at(bytes_in_page(text));
    html! {
        @for (index, line) in start.lines().enumerate() {
            @let is_receipt = index == 0 && line.starts_with("id=");
            div.note[is_receipt || is_note(line)] { (visible(line)) }
        }
        @if !rest.is_empty() {
            div.cut { (size(rest.len() as u64)) " left out of this report" }
        }
    }
}

/// Returns how many bytes from the start of a view the page holds.
fn bytes_in_page(view: &str) -> usize {
    let start = &view[..view.floor_char_boundary(MAX_VIEW_BYTES)];
    let lines = start.split_inclusive('\n').take(MAX_VIEW_LINES);
    lines.map(str::len).sum()
}

fn is_note(line: &str) -> bool {
    line.starts_with('[') && line.ends_with(']') && line.contains(" cut")
}
