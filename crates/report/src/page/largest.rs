//! The table of the largest results.

use maud::{Markup, html};

use super::{badges, chart, empty, name};
use crate::Tally;
use crate::report::{Chosen, Large};
use crate::words::{moment, size};

pub fn section(largest: &[Large], chosen: Option<&Chosen>) -> Markup {
    if largest.is_empty() {
        return empty(
            "The store holds no results. Keep a file in it:",
            "toolspool view build.log",
        );
    }
    let tally = |large: &Large| Tally {
        produced: large.record.totals.bytes(),
        shown: large.shown.unwrap_or(0),
        ..Tally::default()
    };
    let scale = largest
        .iter()
        .map(|large| chart::extent(&tally(large)))
        .max()
        .unwrap_or(0);
    html! {
        p.lead { "Of those still in the store. " code { "toolspool report ID" } " puts any of them beside its view." }
        div.card {
            table.results {
                thead { tr {
                    th { "Result" } td.graphic {} th.number { "Produced" } th.number { "Shown" } th.number { "Id" }
                } }
                tbody {
                    @for large @ Large { record, shown, withheld } in largest {
                        tr {
                            th.name scope="row" {
                                (name(&record.origin.label))
                                div.facts {
                                    (name(&record.origin.tool))
                                    time { (moment(record.created_ms)) }
                                    (badges(record, *withheld))
                                }
                            }
                            td.graphic { (chart::bars(&tally(large), scale)) }
                            td.number data-label="Produced" { (size(record.totals.bytes())) }
                            td.number data-label="Shown" { (shown.map_or("–".into(), size)) }
                            td.number.id data-label="Id" {
                                @if chosen.is_some_and(|chosen| chosen.record.id == record.id) {
                                    a href="#result" { (record.id) }
                                } @else { (record.id) }
                            }
                        }
                    }
                }
            }
        }
    }
}
