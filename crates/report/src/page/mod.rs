//! The report as HTML.
//!
//! The templates escape all that they are given, and the page has no script, so nothing in it runs.

mod anchors;
mod chart;
mod comparison;
mod largest;
mod map;
mod original;
mod overview;
mod parts;
mod timeline;
mod views;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};
pub(crate) use timeline::Timeline;

use crate::entry::Entry;
use crate::words::date_and_time;
use crate::{Options, Stats};

const STYLE: &str = include_str!("style.css");

struct Section {
    /// The navigation links to the section by this id.
    id: &'static str,
    title: &'static str,
    content: Markup,
}

/// All that a page is made from.
pub(crate) struct Content<'a> {
    pub stats: &'a Stats,
    pub largest: &'a [&'a Entry],
    pub timeline: &'a Timeline,
    pub chosen: Option<&'a Entry>,
    pub options: &'a Options,
    pub now_ms: u64,
}

/// Returns the whole page. A result that was asked for by name comes first.
pub(crate) fn html(content: &Content) -> String {
    let mut sections = vec![
        Section {
            id: "overview",
            title: "Overview",
            content: overview::section(content.stats),
        },
        Section {
            id: "largest",
            title: "Largest results",
            content: largest::section(content.largest),
        },
        Section {
            id: "guard",
            title: "Guard",
            content: timeline::section(content.timeline),
        },
    ];
    let result = Section {
        id: "result",
        title: "Original and view",
        content: comparison::section(content.chosen, content.largest),
    };
    if content.options.id.is_some() {
        sections.insert(0, result);
    } else {
        sections.push(result);
    }

    let page = html! {
        (DOCTYPE)
        html lang="en" {
            (head())
            (body(&sections, content))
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

fn body(sections: &[Section], content: &Content) -> Markup {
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
                "Made " (date_and_time(content.now_ms)) " by toolspool " (env!("CARGO_PKG_VERSION")) ". "
                "All times are UTC. "
                @if content.options.include_secrets {
                    "Secrets are not masked, as was asked."
                } @else {
                    "Tokens of well-known formats, and values that are named as secrets, "
                    "are masked with stars. "
                    "Other secrets may remain."
                }
            }
        }
    }
}
