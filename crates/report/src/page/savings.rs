//! The totals, the chart by day and the table by tool.

use maud::{Markup, html};

use super::{chart, empty, name};
use crate::stats::BYTES_PER_TOKEN;
use crate::words::{count, date, number, percent, signed_size, size};
use crate::{Stats, Tally};

pub fn section(stats: &Stats) -> Markup {
    let (Some(first), Some(last)) = (stats.days.first(), stats.days.last()) else {
        return empty(
            "Nothing has been counted yet. Run something through toolspool:",
            "toolspool run -- seq 100000",
        );
    };
    let listed = stats.cut_to(chart::MAX_DAYS as usize);
    let tools: Vec<_> = listed
        .tools
        .iter()
        .map(|tool| (name(&tool.tool), tool.tally))
        .collect();
    let days: Vec<_> = listed
        .days
        .iter()
        .rev()
        .map(|day| (html! { (date(day.day)) }, day.tally))
        .collect();
    html! {
        p.lead {
            (count(stats.total.answers, "answer", "answers")) " for " (count(stats.tools.len() as u64, "tool", "tools"))
            @if first.day == last.day { ", on " } @else { ", from " (date(first.day)) " to " }
            (date(last.day)) "."
        }
        (totals(&stats.total))
        div.card {
            div.head { h3 { "By day" } (chart::legend()) }
            (chart::by_day(&stats.days))
            details.numbers { summary { "The numbers for each day" } (table("Day", &days, listed.days_cut)) }
        }
        div.card { div.head { h3 { "By tool" } } (table("Tool", &tools, listed.tools_cut)) }
        p.fine {
            "Net saved is what tools produced, less what was shown and what was read back. It is measured against "
            "passing every result on whole, once. Tokens are estimates, at " (BYTES_PER_TOKEN) " bytes each."
        }
    }
}

fn totals(total: &Tally) -> Markup {
    let loss = total.saved() < 0;
    let tokens = number(total.estimated_tokens_saved().unsigned_abs());
    let share =
        |bytes| html! { @if total.produced > 0 { (percent(bytes, total.produced)) " of it" } };
    html! {
        dl.totals {
            div.card.net.loss[loss] {
                dt { @if loss { "Net cost" } @else { "Net saved" } }
                dd.figure {
                    (size(total.saved().unsigned_abs()))
                    @if let Some(share) = total.saved_share().filter(|_| !loss) { " " small { (share) } }
                }
                dd {
                    "an estimated " (tokens) " tokens"
                    @if loss { ": receipts and reading back cost more than views left out" }
                }
            }
            div.card { dt.produced { "Produced" } dd.figure { (size(total.produced)) } dd { "by tools" } }
            div.card { dt.shown { "Shown" } dd.figure { (size(total.shown)) } dd { (share(total.shown)) } }
            div.card {
                dt.read-back { "Read back" } dd.figure { (size(total.read_back)) } dd { (share(total.read_back)) }
            }
        }
    }
}

fn table(heading: &str, rows: &[(Markup, Tally)], cut: usize) -> Markup {
    let scale = rows
        .iter()
        .map(|(_, tally)| chart::extent(tally))
        .max()
        .unwrap_or(0);
    html! {
        table.tallies {
            thead { tr {
                th { (heading) } td.graphic {}
                @for column in ["Answers", "Produced", "Shown", "Read back", "Net saved"] { th.number { (column) } }
            } }
            tbody {
                @for (name, tally) in rows {
                    tr {
                        th.name scope="row" { (name) }
                        td.graphic { (chart::bars(tally, scale)) }
                        td.number.minor { (number(tally.answers)) }
                        td.number data-label="Produced" { (size(tally.produced)) }
                        td.number data-label="Shown" { (size(tally.shown)) }
                        td.number data-label="Read back" { (size(tally.read_back)) }
                        td.number.net.loss[tally.saved() < 0] data-label="Net saved" { (signed_size(tally.saved())) }
                    }
                }
            }
        }
        @if cut > 0 {
            p.fine { (number(cut as u64)) " more are in the totals. " code { "toolspool stats" } " lists them." }
        }
    }
}
