//! The section with what toolspool achieved, the totals, the chart by day and the table by tool.

use maud::{Markup, html};

use super::chart;
use super::parts::{name, placeholder};
use crate::words::{count, date, number, percent, signed_size, size};
use crate::{SANDBOX_NOTICE, Stats, Tally};

/// A row of the table by tool or of the table by day.
struct Row {
    name: Markup,
    tally: Tally,
}

pub(super) fn section(stats: &Stats) -> Markup {
    if stats.days.is_empty() {
        let suggestion = placeholder(
            "Nothing has been counted yet. Run something through toolspool:",
            "toolspool run -- seq 100000",
        );
        return html! { p.lead { (SANDBOX_NOTICE) } (suggestion) };
    }
    let oldest = &stats.days[0];
    let newest = &stats.days[stats.days.len() - 1];
    let listed = stats.cut_to(chart::MAX_DAYS as usize);
    html! {
        p.lead {
            (count(stats.total.answers, "answer", "answers")) " for "
            (count(stats.tools.len() as u64, "tool", "tools"))
            @if oldest.day == newest.day {
                ", on " time { (date(newest.day)) } "."
            } @else {
                ", from " time { (date(oldest.day)) } " to " time { (date(newest.day)) } "."
            }
            " " (SANDBOX_NOTICE)
        }
        (outcomes(stats))
        (totals(&stats.total))
        div.card {
            div.head {
                h3 { "By day" }
                (chart::legend())
            }
            (chart::by_day(&stats.days))
            details.numbers {
                summary { "The numbers for each day" }
                (table("Day", &day_rows(&listed), listed.days_cut))
            }
        }
        div.card {
            div.head { h3 { "By tool" } }
            (table("Tool", &tool_rows(&listed), listed.tools_cut))
        }
        p.fine {
            "“Client alone” is what the client would have passed without toolspool. "
            "Where its cut is not known, that is taken to be everything, which flatters toolspool. "
            "“Sent” includes receipts and notes. “Net saved” is the client alone, "
            "less what was sent and read back."
        }
    }
}

fn tool_rows(stats: &Stats) -> Vec<Row> {
    let rows = stats.tools.iter().map(|tool| Row {
        name: name(&tool.tool),
        tally: tool.tally,
    });
    rows.collect()
}

/// Returns the days, newest first.
fn day_rows(stats: &Stats) -> Vec<Row> {
    let rows = stats.days.iter().rev().map(|day| Row {
        name: html! { (date(day.day)) },
        tally: day.tally,
    });
    rows.collect()
}

fn outcomes(stats: &Stats) -> Markup {
    let total = &stats.total;
    html! {
        dl.totals.outcomes {
            div.card {
                dt { "Failures shown that the client would have cut" }
                dd.figure { (number(total.failures_shown)) }
                dd {
                    @if total.client_cuts == 0 {
                        "No view has replaced a known cut by a client."
                    } @else {
                        "of " (count(total.client_cuts, "output", "outputs"))
                        " that got a view in place of the client’s cut"
                    }
                }
            }
            div.card {
                dt { "Conversations recovered" }
                dd.figure { (number(stats.conversations_recovered)) }
                dd { "after a provider refused or rejected a tool’s result" }
            }
        }
    }
}

fn totals(total: &Tally) -> Markup {
    let is_loss = total.saved() < 0;
    html! {
        dl.totals {
            div.card {
                dt.produced { "Produced" }
                dd.figure { (size(total.produced)) }
                dd { "by tools" }
            }
            div.card {
                dt.shown { "Sent" }
                dd.figure { (size(total.shown)) }
                dd { (share_of_produced(total.shown, total)) }
            }
            div.card {
                dt.read-back { "Read back" }
                dd.figure { (size(total.read_back)) }
                dd { (share_of_produced(total.read_back, total)) }
            }
            div.card {
                dt { @if is_loss { "Net cost" } @else { "Net saved" } }
                dd.figure { (size(total.saved().unsigned_abs())) }
                dd { "against the client’s cut, where known" }
            }
        }
    }
}

fn share_of_produced(bytes: u64, total: &Tally) -> Markup {
    html! {
        @if total.produced > 0 { (percent(bytes, total.produced)) " of it" }
    }
}

fn table(heading: &str, rows: &[Row], rows_cut: usize) -> Markup {
    let scale = chart::scale_for(rows.iter().map(|row| row.tally));
    html! {
        table.tallies {
            thead {
                tr {
                    th { (heading) }
                    td.graphic {}
                    @for title in ["Produced", "Client alone", "Sent", "Read back", "Net saved"] {
                        th.number { (title) }
                    }
                }
            }
            tbody {
                @for row in rows { (table_row(row, scale)) }
            }
        }
        @if rows_cut > 0 {
            p.fine {
                (number(rows_cut as u64)) " more are in the totals. "
                code { "toolspool stats" } " lists them."
            }
        }
    }
}

fn table_row(row: &Row, scale: u64) -> Markup {
    let tally = &row.tally;
    let saved = tally.saved();
    html! {
        tr {
            th.name scope="row" { (row.name) }
            td.graphic { (chart::bars(tally, scale)) }
            td.number data-label="Produced" { (size(tally.produced)) }
            td.number data-label="Client alone" { (size(tally.client_alone())) }
            td.number data-label="Sent" { (size(tally.shown)) }
            td.number data-label="Read back" { (size(tally.read_back)) }
            td.number.net.loss[saved < 0] data-label="Net saved" { (signed_size(saved)) }
        }
    }
}
