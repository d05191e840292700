//! The text of an original, with what was shown of it marked.

use maud::{Markup, html};

use crate::comparison::{Cut, Line, Row};
use crate::words::{ESCAPE, number, size};

/// This many rows stay open at each end of a fold.
const OPEN_ROWS: usize = 2;

/// Folding fewer rows would save no room.
const MIN_FOLDED_ROWS: usize = 3;

/// Lays out the rows. Long runs that were not shown are folded, so the marks are never far apart.
pub(super) fn original(rows: &[Row]) -> Markup {
    let has_marks = rows.iter().any(Row::is_shown);
    let runs = rows.chunk_by(|row, next| row.is_shown() == next.is_shown());
    html! {
        @for run in runs {
            @let is_long = run.len() >= 2 * OPEN_ROWS + MIN_FOLDED_ROWS;
            @if has_marks && is_long && !run[0].is_shown() {
                (folded_rows(run))
            } @else {
                (open_rows(run))
            }
        }
    }
}

/// Folds the middle of a run of rows.
fn folded_rows(run: &[Row]) -> Markup {
    let (before, rest) = run.split_at(OPEN_ROWS);
    let (folded, after) = rest.split_at(rest.len() - OPEN_ROWS);
    let first_line = folded[0].first_line();
    let last_line = folded[folded.len() - 1].last_line();
    html! {
        (open_rows(before))
        details {
            summary { (line_range(first_line, last_line)) " not shown" }
            (open_rows(folded))
        }
        (open_rows(after))
    }
}

fn open_rows(rows: &[Row]) -> Markup {
    html! {
        @for row in rows {
            @match row {
                Row::Line(line) => (line_row(line)),
                Row::Cut(cut) => (cut_row(cut)),
            }
        }
    }
}

fn line_row(line: &Line) -> Markup {
    let is_shown = line.is_shown();
    let is_shown_whole = is_shown && line.pieces.len() == 1;
    // The map links to shown lines by this id.
    let id = if is_shown {
        Some(format!("at-{}", line.start))
    } else {
        None
    };
    html! {
        div.line.shown[is_shown].whole[is_shown_whole] id=[id] data-line=(line.number) {
            span {
                @for piece in &line.pieces {
                    @let text = dim_escapes(&piece.text);
                    @if piece.is_shown { mark { (text) } } @else { (text) }
                }
            }
        }
    }
}

fn cut_row(cut: &Cut) -> Markup {
    html! {
        div.cut.shown[cut.is_shown] {
            (size(cut.bytes)) " in " (line_range(cut.first_line, cut.last_line))
            @if cut.is_stored {
                " left out of this report"
            } @else {
                " not kept, being past --max-result"
            }
        }
    }
}

fn line_range(first: u64, last: u64) -> String {
    if first == last {
        format!("line {}", number(first))
    } else {
        format!("lines {}–{}", number(first), number(last))
    }
}

/// Dims the escape sequences in a text. They make a coloured log hard to read, but they belong to
/// the original, so they stay.
fn dim_escapes(text: &str) -> Markup {
    let introducer = format!("{ESCAPE}[");
    let mut parts = text.split(&introducer);
    let before_any_escape = parts.next().unwrap_or_default();
    html! {
        (before_any_escape)
        @for part in parts {
            @let (sequence, rest) = split_after_sequence(part);
            i { (introducer) (sequence) }
            (rest)
        }
    }
}

/// Splits the text after `\e[` where the escape sequence ends: after its parameters and its letter.
fn split_after_sequence(text: &str) -> (&str, &str) {
    let is_parameter = |character| matches!(character, '0'..='?');
    let is_letter = |character: char| character.is_ascii_alphabetic();

    let rest = text.trim_start_matches(is_parameter);
    let rest = rest.strip_prefix(is_letter).unwrap_or(rest);
    text.split_at(text.len() - rest.len())
}
