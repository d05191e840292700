//! The report as HTML. Templates escape all that they are given, and the page has no script, so nothing in it runs.

mod chart;
mod comparison;
mod largest;
mod savings;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
pub use timeline::Timeline;
use toolspool_records::{Record, Status};

use crate::Stats;
use crate::report::{Chosen, Large};
use crate::words::{brief, moment};

const STYLE: &str = include_str!("style.css");

/// Tools, call ids and categories are named by other programs, at any length.
const NAME_CHARACTERS: usize = 80;

pub fn page(
    stats: &Stats,
    largest: &[Large],
    batches: &Timeline,
    chosen: Option<&Chosen>,
    now_ms: u64,
) -> String {
    let style_hash = data_encoding::BASE64.encode(&Sha256::digest(STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
    );
    let sections = [
        ("savings", "Savings", savings::section(stats)),
        (
            "largest",
            "Largest results",
            largest::section(largest, chosen),
        ),
        ("guard", "Guard", timeline::section(batches)),
        ("result", "Original and view", comparison::section(chosen)),
    ];
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { "toolspool report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "toolspool " span { "report" } }
                    nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
                }
                main {
                    @for (id, title, content) in &sections { section id=(id) { h2 { (title) } (content) } }
                }
                footer { "Made " (moment(now_ms)) " by toolspool " (env!("CARGO_PKG_VERSION")) ". All times are UTC." }
            }
        }
    }
    .into_string()
}

/// Another program's word for something.
fn name(text: &str) -> Markup {
    html! { bdi { (brief(text, NAME_CHARACTERS)) } }
}

/// What stands in a section that has nothing to show yet.
fn empty(words: &str, command: &str) -> Markup {
    html! { div.card.empty { p { (words) } code { (command) } } }
}

/// How a result ended, and whether it is withheld.
fn badges(record: &Record, withheld: bool) -> Markup {
    html! {
        @if let Some(run) = &record.run {
            span.badge.bad[run.failed()] {
                @match (run.status, run.exit_code) {
                    (Status::Exited, Some(code)) => { "exit " (code) }
                    (status, _) => (status.to_string().replace('_', " ")),
                }
            }
        }
        @if withheld { span.badge.withheld { "withheld" } }
    }
}
