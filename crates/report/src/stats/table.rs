//! The stats as text for a terminal.

use toolspool_view::note;
use unicode_width::UnicodeWidthStr;

use super::{Stats, Tally};
use crate::SANDBOX_NOTICE;
use crate::words::{brief, count, date, number, signed_size, size};

/// A longer tool name would push the numbers off a terminal.
const MAX_NAME_CHARACTERS: usize = 40;

const BASELINE: &str = "\
Net saved is counted against what the client alone would have passed.
Where its cut is not known, that is taken to be everything.
";

const COLUMNS: usize = 7;

/// A name, and then its numbers.
type Row = [String; COLUMNS];

/// Returns the outcomes, the table by tool, the table by day, and what the saving is counted against.
pub(super) fn text(stats: &Stats) -> String {
    if stats.total.answers == 0 {
        return format!(
            "Nothing has been counted yet. Try: toolspool run -- seq 100000\n{SANDBOX_NOTICE}\n"
        );
    }
    let mut text = align(&rows(stats));

    if stats.tools_cut > 0 || stats.days_cut > 0 {
        let tools = count(stats.tools_cut as u64, "smaller tool", "smaller tools");
        let days = count(stats.days_cut as u64, "older day", "older days");
        text += &note(format_args!(
            "{tools} and {days} are only in the total; raise --budget"
        ));
    }
    format!("{}\n{text}\n{BASELINE}{SANDBOX_NOTICE}\n", outcomes(stats))
}

/// Returns the rows of both tables and of the total, which share their columns.
fn rows(stats: &Stats) -> Vec<Row> {
    let mut rows = vec![heading("tool")];
    for tool in &stats.tools {
        rows.push(row(brief(&tool.tool, MAX_NAME_CHARACTERS), &tool.tally));
    }

    rows.push(Row::default());
    rows.push(heading("day (UTC)"));
    for day in &stats.days {
        rows.push(row(date(day.day), &day.tally));
    }

    rows.push(Row::default());
    rows.push(row("total".into(), &stats.total));
    rows
}

fn heading(name: &str) -> Row {
    let titles = [
        name,
        "answers",
        "produced",
        "client alone",
        "sent",
        "read back",
        "net saved",
    ];
    titles.map(String::from)
}

fn row(name: String, tally: &Tally) -> Row {
    [
        name,
        number(tally.answers),
        size(tally.produced),
        size(tally.client_alone()),
        size(tally.shown),
        size(tally.read_back),
        signed_size(tally.saved()),
    ]
}

fn outcomes(stats: &Stats) -> String {
    let failures = number(stats.total.failures_shown);
    let cuts = count(stats.total.client_cuts, "cut output", "cut outputs");
    let recovered = number(stats.conversations_recovered);
    format!(
        "Failures shown that the client would have cut: {failures}, in {cuts}\n\
         Conversations recovered: {recovered}\n"
    )
}

/// Aligns the names to the left and the numbers to the right.
fn align(rows: &[Row]) -> String {
    let mut widths = [0; COLUMNS];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let [name_width, number_widths @ ..] = widths;

    let mut text = String::new();
    for [name, numbers @ ..] in rows {
        // `format!` pads by characters, and a character of a name may be two columns wide.
        let padding = " ".repeat(name_width - name.width());
        let mut line = format!("{name}{padding}");
        for (cell, width) in numbers.iter().zip(number_widths) {
            line += &format!("  {cell:>width$}");
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}
