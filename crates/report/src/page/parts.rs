//! Small pieces of markup that several sections use.

use maud::{Markup, html};
use toolspool_records::{Run, Status};

use crate::comparison::Fate;
use crate::entry::Entry;
use crate::words::{brief, date_and_time, number};

/// Other programs choose the names of tools, call ids and categories, so a name can have any
/// length.
const MAX_NAME_CHARACTERS: usize = 80;

/// Shows a name that another program chose. It cannot change the direction of the text around it.
pub(super) fn name(text: &str) -> Markup {
    html! { bdi { (brief(text, MAX_NAME_CHARACTERS)) } }
}

/// Fills a section that has nothing to show yet, and suggests a command that would change that.
pub(super) fn placeholder(words: &str, command: &str) -> Markup {
    html! {
        div.card.empty {
            p { (words) }
            code { (command) }
        }
    }
}

/// Gives a result's tool, time and id, how its command ended, and whether it is withheld.
pub(super) fn facts(entry: &Entry) -> Markup {
    let record = &entry.record;
    html! {
        div.facts {
            (name(&record.origin.tool))
            time { (date_and_time(record.created_ms)) }
            span.id { (record.id) }
            @if entry.staged.is_some() {
                span { "call " (name(&record.origin.label)) }
            }
            @if let Some(run) = &record.run {
                span.badge.bad[run.failed()] { (outcome(run)) }
            }
            @if entry.is_withheld {
                span.badge.withheld { "withheld" }
            }
        }
    }
}

pub(super) fn fate_words(fate: Fate) -> &'static str {
    match fate {
        Fate::Shown => "shown",
        Fate::ReadBack => "read back",
        Fate::NeverSent => "never sent",
        Fate::Unrecorded => "not recorded",
    }
}

pub(super) fn fate_class(fate: Fate) -> String {
    fate_words(fate).replace(' ', "-")
}

pub(super) fn line_range(first: u64, last: u64) -> String {
    if first == last {
        format!("line {}", number(first))
    } else {
        format!("lines {}–{}", number(first), number(last))
    }
}

fn outcome(run: &Run) -> String {
    match run.exit_code {
        Some(code) if run.status == Status::Exited => format!("exit {code}"),
        _ => run.status.to_string().replace('_', " "),
    }
}
