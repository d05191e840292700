//! The section with the table of the largest results.

use maud::{Markup, html};

use super::chart;
use super::parts::{badges, name, placeholder};
use crate::Tally;
use crate::largest::LargeResult;
use crate::report::ChosenResult;
use crate::words::{date_and_time, size};

pub(super) fn section(largest: &[LargeResult], chosen: Option<&ChosenResult>) -> Markup {
    if largest.is_empty() {
        return placeholder(
            "The store holds no results. Keep a file in it:",
            "toolspool view build.log",
        );
    }
    let scale = chart::scale_for(largest.iter().map(tally_of));
    let chosen_id = chosen.map(|chosen| &chosen.record.id);
    html! {
        p.lead {
            "Of those still in the store. "
            code { "toolspool report ID" } " puts any of them beside its view."
        }
        div.card {
            table.results {
                thead {
                    tr {
                        th { "Result" }
                        td.graphic {}
                        th.number { "Produced" }
                        th.number { "Shown" }
                        th.number { "Id" }
                    }
                }
                tbody {
                    @for result in largest {
                        @let is_chosen = chosen_id == Some(&result.record.id);
                        (row(result, scale, is_chosen))
                    }
                }
            }
        }
    }
}

fn tally_of(result: &LargeResult) -> Tally {
    Tally {
        produced: result.record.totals.bytes(),
        shown: result.shown_bytes.unwrap_or(0),
        ..Tally::default()
    }
}

fn row(result: &LargeResult, scale: u64, is_chosen: bool) -> Markup {
    let record = &result.record;
    let shown = match result.shown_bytes {
        Some(bytes) => size(bytes),
        None => "–".to_owned(),
    };
    html! {
        tr {
            th.name scope="row" {
                (name(&record.origin.label))
                div.facts {
                    (name(&record.origin.tool))
                    time { (date_and_time(record.created_ms)) }
                    (badges(record, result.is_withheld))
                }
            }
            td.graphic { (chart::bars(&tally_of(result), scale)) }
            td.number data-label="Produced" { (size(record.totals.bytes())) }
            td.number data-label="Shown" { (shown) }
            td.number.id data-label="Id" {
                @if is_chosen {
                    a href="#result" { (record.id) }
                } @else {
                    (record.id)
                }
            }
        }
    }
}
