//! The report as HTML.
//!
//! The templates escape all that they are given, and the page has no script, so nothing in it runs.

mod chart;
mod comparison;
mod largest;
mod map;
mod original;
mod parts;
mod savings;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
pub(crate) use timeline::Timeline;

use crate::Stats;
use crate::largest::LargeResult;
use crate::report::ChosenResult;
use crate::words::date_and_time;

const STYLE: &str = include_str!("style.css");

struct Section {
    /// The navigation links to the section by this id.
    id: &'static str,
    title: &'static str,
    content: Markup,
}

/// Returns the whole page.
pub(crate) fn html(
    stats: &Stats,
    largest: &[LargeResult],
    timeline: &Timeline,
    chosen: Option<&ChosenResult>,
    now_ms: u64,
) -> String {
    let sections = [
        Section {
            id: "savings",
            title: "Savings",
            content: savings::section(stats),
        },
        Section {
            id: "largest",
            title: "Largest results",
            content: largest::section(largest, chosen),
        },
        Section {
            id: "guard",
            title: "Guard",
            content: timeline::section(timeline),
        },
        Section {
            id: "result",
            title: "Original and view",
            content: comparison::section(chosen),
        },
    ];
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            (head())
            (body(&sections, now_ms))
        }
    };
    page.into_string()
}

fn head() -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content=(content_security_policy());
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta name="color-scheme" content="light dark";
            title { "toolspool report" }
            style { (PreEscaped(STYLE)) }
        }
    }
}

/// Returns a policy that allows the page's own style sheet, and nothing else.
fn content_security_policy() -> String {
    let style_hash = data_encoding::BASE64.encode(&Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; base-uri 'none'; form-action 'none'"
    )
}

fn body(sections: &[Section], now_ms: u64) -> Markup {
    html! {
        body {
            header {
                h1 { "toolspool " span { "report" } }
                nav {
                    @for section in sections {
                        a href={ "#" (section.id) } { (section.title) }
                    }
                }
            }
            main {
                @for section in sections {
                    section id=(section.id) {
                        h2 { (section.title) }
                        (section.content)
                    }
                }
            }
            footer {
                "Made " (date_and_time(now_ms)) " by toolspool " (env!("CARGO_PKG_VERSION")) ". "
                "All times are UTC."
            }
        }
    }
}
