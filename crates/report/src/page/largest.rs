//! The section with the table of the largest results.

use maud::{Markup, html};

use super::chart;
use super::parts::{facts, name, placeholder};
use crate::Tally;
use crate::comparison::Fate;
use crate::entry::Entry;
use crate::words::size;

pub(super) fn section(largest: &[&Entry]) -> Markup {
    if largest.is_empty() {
        return placeholder(
            "The store holds no results. Keep a file in it:",
            "toolspool view build.log",
        );
    }
    let scale = chart::scale_for(largest.iter().map(|entry| tally_of(entry)));
    html! {
        p.lead { "Of those still in the store. Each leads to its original and its view." }
        div.card {
            table.results {
                thead {
                    tr {
                        th { "Result" }
                        td.graphic {}
                        @for title in ["Produced", "Shown", "Read back"] { th.number { (title) } }
                    }
                }
                tbody {
                    @for entry in largest { (row(entry, scale)) }
                }
            }
        }
    }
}

/// How many of a result's bytes had this fate, if that is known.
fn bytes_of(entry: &Entry, fate: Fate) -> Option<u64> {
    let marks = &entry.comparison.as_ref()?.given.marks;
    if marks.rest == Fate::Unrecorded {
        return None;
    }
    Some(marks.bytes(fate))
}

fn tally_of(entry: &Entry) -> Tally {
    Tally {
        produced: entry.record.totals.bytes(),
        shown: bytes_of(entry, Fate::Shown).unwrap_or(0),
        read_back: bytes_of(entry, Fate::ReadBack).unwrap_or(0),
        ..Tally::default()
    }
}

fn row(entry: &Entry, scale: u64) -> Markup {
    let size_of = |fate| bytes_of(entry, fate).map_or("–".to_owned(), size);
    html! {
        tr {
            th.name scope="row" {
                a href={ "#" (entry.record.id) } { (name(&entry.title())) }
                (facts(entry))
            }
            td.graphic { (chart::bars(&tally_of(entry), scale)) }
            td.number data-label="Produced" { (size(entry.record.totals.bytes())) }
            td.number data-label="Shown" { (size_of(Fate::Shown)) }
            td.number data-label="Read back" { (size_of(Fate::ReadBack)) }
        }
    }
}
