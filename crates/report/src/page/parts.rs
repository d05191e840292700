//! Small pieces of markup that several sections use.

use maud::{Markup, html};
use toolspool_records::{Record, Run, Status};

use crate::words::brief;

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

/// Says how a command ended, and whether its result is withheld.
pub(super) fn badges(record: &Record, is_withheld: bool) -> Markup {
    html! {
        @if let Some(run) = &record.run {
            span.badge.bad[run.failed()] { (outcome(run)) }
        }
        @if is_withheld {
            span.badge.withheld { "withheld" }
        }
    }
}

fn outcome(run: &Run) -> String {
    match run.exit_code {
        Some(code) if run.status == Status::Exited => format!("exit {code}"),
        _ => run.status.to_string().replace('_', " "),
    }
}
