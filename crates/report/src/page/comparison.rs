//! The section that puts an original beside its view. It holds several results, and the style
//! sheet displays the one that the address names, or else the chosen one.

use maud::{Markup, html};

use super::anchors::Anchors;
use super::map::map;
use super::original::original;
use super::parts::{facts, fate_class, fate_words, placeholder};
use super::views::views;
use crate::comparison::{Comparison, Failures, Fate, Form};
use crate::entry::Entry;
use crate::words::{brief, count, number, percent, size, visible};

/// This much of a failure's line is quoted in the list. The link leads to all of it.
const MAX_FAILURE_CHARACTERS: usize = 160;

pub(super) fn section(chosen: Option<&Entry>, largest: &[&Entry]) -> Markup {
    let chosen_id = chosen.map(|chosen| &chosen.record.id);
    html! {
        @if let Some(chosen) = chosen {
            article.chosen id=(chosen.record.id) { (result(chosen, true)) }
        } @else {
            div.chosen {
                (placeholder(
                    "There is no result to compare yet. Once there is, name it:",
                    "toolspool report last",
                ))
            }
        }
        @for entry in largest {
            @if chosen_id != Some(&entry.record.id) {
                article id=(entry.record.id) { (result(entry, false)) }
            }
        }
    }
}

fn result(entry: &Entry, is_chosen: bool) -> Markup {
    let id = &entry.record.id;
    let heading = html! {
        h3 { bdi { (visible(entry.title())) } }
        (facts(entry))
    };
    let Some(comparison) = &entry.comparison else {
        return html! { div.card.subject { (heading) (why_no_text(entry)) } };
    };

    let anchors = Anchors::of(id, comparison);
    html! {
        div.card.subject {
            (heading)
            (sizes(comparison))
            (failures(&comparison.failures, &anchors))
            (map(comparison, &anchors))
            p.fine {
                (explanation(comparison.given.form))
                @if entry.record.run.is_some() && entry.record.cursor < comparison.bytes {
                    " Nobody polled for the last "
                    (size(comparison.bytes - entry.record.cursor)) " of the command’s output."
                }
                @if comparison.failures.is_partial {
                    " Not all of it was searched for failures."
                    @if !is_chosen { " " code { "toolspool report " (id) } " searches more." }
                }
                @if comparison.given.marks.bytes(Fate::NeverSent) > 0 {
                    " Reading its file in the store, or with " code { "read --raw" }
                    ", leaves no record."
                }
            }
            @if entry.is_withheld {
                p.notice { "This page holds withheld text, as was asked. Keep it away from an agent." }
            }
            @if let Some(damage) = &comparison.damage {
                p.notice { (visible(damage)) }
            }
        }
        div.panes {
            div.card.pane.original {
                div.head {
                    h3 { "Original " small { (count(comparison.lines, "line", "lines")) } }
                }
                div.text tabindex="0" { (original(comparison, &anchors)) }
            }
            (views(comparison))
        }
    }
}

fn why_no_text(entry: &Entry) -> Markup {
    let id = &entry.record.id;
    html! {
        p.notice {
            @if entry.is_withheld {
                "This result is withheld, or quotes one that is, "
                "so its text is not in this page. To see it: "
                code { "toolspool report " (id) " --include-withheld" }
            } @else {
                "The original could not be read. " code { "toolspool report " (id) } " says why."
            }
        }
    }
}

/// Divides the original's size by what became of its bytes. This is the legend of the marks too.
fn sizes(comparison: &Comparison) -> Markup {
    let marks = &comparison.given.marks;
    html! {
        dl.sizes {
            div { dt { "produced" } dd { (size(comparison.bytes)) } }
            @for fate in [Fate::Shown, Fate::ReadBack, marks.rest] {
                @let bytes = marks.bytes(fate);
                div {
                    dt class=(fate_class(fate)) { (fate_words(fate)) }
                    dd { (size(bytes)) " " small { (percent(bytes, comparison.bytes)) } }
                }
            }
        }
    }
}

fn failures(failures: &Failures, anchors: &Anchors) -> Markup {
    html! {
        @if !failures.listed.is_empty() {
            h4 { @if failures.has_more { "Some of its failures" } @else { "Failures" } }
            ul.failures {
                @for failure in &failures.listed {
                    li {
                        span.badge.bad[failure.fate == Fate::NeverSent] { (fate_words(failure.fate)) }
                        a href=(anchors.link_to(failure.range.start)) {
                            bdi { (brief(failure.text.trim(), MAX_FAILURE_CHARACTERS)) }
                        }
                        small { "line " (number(failure.line)) }
                    }
                }
            }
        }
    }
}

fn explanation(form: Form) -> String {
    match form {
        Form::Whole => "It was passed on whole.".into(),
        Form::Stub => "A stub stands in its place.".into(),
        Form::Answers(0) => "No view of it was sent.".into(),
        Form::Answers(answers) => {
            let answers = count(answers as u64, "answer", "answers");
            format!("The reader got {answers} for it.")
        }
        Form::Notes(notes) => {
            let blocks = count(notes as u64, "block", "blocks");
            format!("A note stands in place of {blocks}. Any other block was passed on.")
        }
        Form::Unrecorded => {
            "An older toolspool answered, and did not record what it showed.".into()
        }
    }
}
