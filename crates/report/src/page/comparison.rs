//! An original beside its view, with the shown text marked.

use std::ops::Range;

use maud::{Markup, html};

use super::chart::percentage;
use super::{badges, empty, name};
use crate::comparison::excerpt::Row;
use crate::comparison::given::Fidelity;
use crate::comparison::{Comparison, length};
use crate::report::Chosen;
use crate::words::{ESCAPE, count, moment, number, percent, size, visible};

/// Rows that stay open on each side of a shown one.
const OPEN_ROWS: usize = 2;

/// Folding fewer rows would save no room.
const LEAST_FOLDED: usize = 3;

/// A budget has no upper limit, and a page must stay quick to open.
const VIEW_BYTES: usize = 256 << 10;
const VIEW_LINES: usize = 4000;

/// Percent of the map. Any shown span is wide enough to see and to click.
const LEAST_MARK: f64 = 0.4;

pub fn section(chosen: Option<&Chosen>) -> Markup {
    let Some(Chosen {
        record,
        withheld,
        comparison,
    }) = chosen
    else {
        return empty(
            "There is no result to compare yet. Once there is, name it:",
            "toolspool report last",
        );
    };
    html! {
        div.card.subject {
            h3 { bdi { (visible(&record.origin.label)) } }
            div.facts {
                (name(&record.origin.tool))
                time { (moment(record.created_ms)) }
                span.id { (record.id) }
                (badges(record, *withheld))
            }
            @if let Some(comparison) = comparison {
                (map(comparison))
                p.fine {
                    "Shown: " (size(comparison.shown_bytes)) " of " (size(comparison.bytes)) " ("
                    (percent(comparison.shown_bytes, comparison.bytes)) "). " (fidelity(&comparison.given.fidelity))
                }
                @if *withheld {
                    p.notice { "This page holds withheld text, as was asked. Keep it away from an agent." }
                }
                @if let Some(problem) = &comparison.problem { p.notice { (visible(problem)) } }
            } @else {
                p.notice {
                    "This result is withheld, or quotes one that is, so its text is not in this page. To see it: "
                    code { "toolspool report " (record.id) " --include-withheld" }
                }
            }
        }
        @if let Some(comparison) = comparison { (panes(comparison)) }
    }
}

fn fidelity(fidelity: &Fidelity) -> Markup {
    html! {
        @match fidelity {
            Fidelity::Whole => "It was passed on whole, so the original is its own view.",
            Fidelity::Stub => "A stub stands in its place.",
            Fidelity::Exact => "The view below is the one that was given: it matches the ledger.",
            Fidelity::Unrecorded { answers: 0 } => "The view below was made for this report: none is on record.",
            Fidelity::Unrecorded { answers } => {
                "The view below was made for this report from the whole original, and may differ from the "
                (count(*answers as u64, "answer", "answers")) " given at the time."
            }
            Fidelity::Marked { answers } => {
                "The marks are what the reader was shown in " (count(*answers as u64, "answer", "answers"))
                ". The view below was made for this report from the whole original."
            }
            Fidelity::Near { .. } => "The view below was made for this report, at the size of the one that was sent.",
        }
    }
}

/// Where the shown spans lie in the original. Each leads to its line.
fn map(comparison: &Comparison) -> Markup {
    let lines = comparison
        .rows
        .iter()
        .filter(|row| row.is_shown())
        .filter_map(|row| match row {
            Row::Line { start, .. } => Some(*start),
            Row::Cut { .. } => None,
        });
    let starts: Vec<u64> = lines.collect();
    let share = |bytes: u64| bytes as f64 * 100.0 / comparison.bytes.max(1) as f64;
    let mut marks: Vec<Range<u64>> = Vec::new();
    for span in &comparison.given.shown {
        match marks.last_mut() {
            Some(last) if share(span.end - last.start) < LEAST_MARK => last.end = span.end,
            _ => marks.push(span.clone()),
        }
    }
    html! {
        svg.map role="img" aria-label="Where the shown text lies in the original" {
            @for mark in marks.iter().filter(|mark| !mark.is_empty()) {
                @let row = starts.partition_point(|&start| start <= mark.start).saturating_sub(1);
                a href={ "#at-" (starts.get(row).unwrap_or(&0)) } tabindex="-1" {
                    rect x=(percentage(share(mark.start).min(100.0 - LEAST_MARK))) height="100%"
                        width=(percentage(share(length(mark)).max(LEAST_MARK))) {}
                }
            }
        }
    }
}

fn panes(comparison: &Comparison) -> Markup {
    let Comparison {
        given,
        rows,
        bytes,
        lines,
        ..
    } = comparison;
    html! {
        div.panes {
            div.card.pane #original {
                div.head {
                    h3 { "Original " small { (size(*bytes)) ", " (count(*lines, "line", "lines")) } }
                    ul.legend { li.shown { "shown in the view" } }
                }
                div.text tabindex="0" { (original(rows)) }
            }
            @if !matches!(given.fidelity, Fidelity::Whole) { div.card.pane #view {
                div.head {
                    h3 {
                        "View "
                        small {
                            (size(given.text.len() as u64)) ", "
                            (count(given.text.lines().count() as u64, "line", "lines"))
                        }
                    }
                }
                div.text tabindex="0" { (view(&given.text)) }
            } }
        }
        @if let Fidelity::Near { sent } = &given.fidelity {
            details.card.pane #sent { summary { "The view that was sent" } div.text tabindex="0" { (view(sent)) } }
        }
    }
}

fn view(text: &str) -> Markup {
    let is_note =
        |line: &str| line.starts_with('[') && line.ends_with(']') && line.contains(" cut");
    let start = &text[..text.floor_char_boundary(VIEW_BYTES)];
    let listed = start
        .split_inclusive('\n')
        .take(VIEW_LINES)
        .map(str::len)
        .sum();
    html! {
        @for (at, line) in text[..listed].lines().enumerate() {
            div.note[is_note(line) || at == 0 && line.starts_with("id=")] { (visible(line)) }
        }
        @if listed < text.len() { div.cut { (size((text.len() - listed) as u64)) " left out of this report" } }
    }
}

/// Long runs of text that was not shown are folded, so that the marks are never far apart.
fn original(rows: &[Row]) -> Markup {
    let anything_shown = rows.iter().any(Row::is_shown);
    html! {
        @for run in rows.chunk_by(|row, next| row.is_shown() == next.is_shown()) {
            @if anything_shown && !run[0].is_shown() && run.len() >= 2 * OPEN_ROWS + LEAST_FOLDED {
                @let folded = OPEN_ROWS..run.len() - OPEN_ROWS;
                @for it in &run[..folded.start] { (row(it)) }
                details {
                    summary {
                        (lines(line_span(&run[folded.start])[0], line_span(&run[folded.end - 1])[1])) " not shown"
                    }
                    @for it in &run[folded.clone()] { (row(it)) }
                }
                @for it in &run[folded.end..] { (row(it)) }
            } @else {
                @for it in run { (row(it)) }
            }
        }
    }
}

fn line_span(row: &Row) -> [u64; 2] {
    match row {
        Row::Line { number, .. } => [*number; 2],
        Row::Cut { lines, .. } => *lines,
    }
}

fn lines(first: u64, last: u64) -> String {
    if first == last {
        format!("line {}", number(first))
    } else {
        format!("lines {}–{}", number(first), number(last))
    }
}

fn row(row: &Row) -> Markup {
    html! {
        @match row {
            Row::Line { number, start, pieces } => {
                @let whole = row.is_shown() && pieces.len() == 1;
                div.line.shown[row.is_shown()].whole[whole] id=[row.is_shown().then(|| format!("at-{start}"))]
                    data-line=(number) {
                    span {
                        @for piece in pieces {
                            @let text = dim_escapes(&piece.text);
                            @if piece.shown { mark { (text) } } @else { (text) }
                        }
                    }
                }
            }
            Row::Cut { bytes, lines: [first, last], kept, shown } => div.cut.shown[*shown] {
                (size(*bytes)) " in " (lines(*first, *last))
                @if *kept { " left out of this report" } @else { " not kept, being past --max-result" }
            },
        }
    }
}

/// A coloured log is hard to read through its escape sequences, which belong to the original all the same.
fn dim_escapes(text: &str) -> Markup {
    let start = format!("{ESCAPE}[");
    let mut parts = text.split(&start);
    html! {
        (parts.next().unwrap_or_default())
        @for part in parts {
            @let rest = part.trim_start_matches(|character| matches!(character, '0'..='?'));
            @let rest = rest.strip_prefix(|last: char| last.is_ascii_alphabetic()).unwrap_or(rest);
            i { (start) (part[..part.len() - rest.len()]) } (rest)
        }
    }
}
