//! The text of an original, marked with what became of it.

use maud::{Markup, html};
use toolspool_view::Place;

use super::anchors::Anchors;
use super::parts::{fate_class, fate_words, line_range};
use crate::comparison::{Comparison, Cut, Fate, Line, Piece, Row};
use crate::ranges::length;
use crate::words::{ESCAPE, size, visible};

/// This many rows stay open at each end of a fold.
const OPEN_ROWS: usize = 2;

/// Folding fewer rows would save no room.
const MIN_FOLDED_ROWS: usize = 3;

/// This much text stays open at each end of a fold inside a line.
const OPEN_BYTES: usize = 160;

/// Shorter text inside a line is not folded.
const MIN_FOLDED_BYTES: usize = 320;

/// Lays out the rows. Long runs that were not sent are folded, so the marks are never far apart.
pub(super) fn original(comparison: &Comparison, anchors: &Anchors) -> Markup {
    let rows = &comparison.rows;
    let has_marks = rows.iter().any(Row::stands_out);
    let layout = Layout {
        comparison,
        anchors,
        has_marks,
    };
    let runs = rows.chunk_by(|row, next| row.stands_out() == next.stands_out());
    html! {
        @for run in runs {
            @let is_long = run.len() >= 2 * OPEN_ROWS + MIN_FOLDED_ROWS;
            @if has_marks && is_long && !run[0].stands_out() {
                (layout.folded_rows(run))
            } @else {
                (layout.open_rows(run))
            }
        }
    }
}

struct Layout<'a> {
    comparison: &'a Comparison,
    anchors: &'a Anchors<'a>,
    /// Without marks, nothing is folded.
    has_marks: bool,
}

impl Layout<'_> {
    /// Folds the middle of a run of rows. If the page lacks some of it, the fold has the command
    /// that reads it.
    fn folded_rows(&self, run: &[Row]) -> Markup {
        let (before, rest) = run.split_at(OPEN_ROWS);
        let (folded, after) = rest.split_at(rest.len() - OPEN_ROWS);
        let first_line = folded[0].first_line();
        let last_line = folded[folded.len() - 1].last_line();
        let has_cut = folded.iter().any(|row| matches!(row, Row::Cut(_)));
        let place = Place {
            lines: Some(first_line..=last_line),
            ..Place::default()
        };
        html! {
            (self.open_rows(before))
            details {
                summary {
                    (line_range(first_line, last_line)) " "
                    (fate_words(self.comparison.given.marks.rest))
                    @if has_cut { " " (self.command(&place)) }
                }
                (self.open_rows(folded))
            }
            (self.open_rows(after))
        }
    }

    fn open_rows(&self, rows: &[Row]) -> Markup {
        html! {
            @for row in rows {
                @match row {
                    Row::Line(line) => (self.line(line)),
                    Row::Cut(cut) => (self.cut(cut)),
                }
            }
        }
    }

    fn line(&self, line: &Line) -> Markup {
        let mut class = "line".to_owned();
        if let Some(piece) = line.pieces.iter().find(|piece| piece.fate.is_sent()) {
            class = format!("{class} {}", fate_class(piece.fate));
            if line.pieces.iter().all(|other| other.fate == piece.fate) {
                class += " whole";
            }
        }
        html! {
            div class=(class) data-line=(line.number) {
                span {
                    @for piece in &line.pieces { (self.piece(piece)) }
                }
            }
        }
    }

    fn piece(&self, piece: &Piece) -> Markup {
        let text = &piece.text;
        let is_long = text.len() >= 2 * OPEN_BYTES + MIN_FOLDED_BYTES;
        let may_fold = self.has_marks && is_long && !piece.is_failure;
        let marked = match piece.fate {
            Fate::Shown => html! { mark { (dim_escapes(text)) } },
            Fate::ReadBack => html! { mark.read-back { (dim_escapes(text)) } },
            Fate::NeverSent | Fate::Unrecorded if may_fold => folded_piece(piece),
            Fate::NeverSent | Fate::Unrecorded => dim_escapes(text),
        };
        let id = self.anchors.id_at(piece.start);
        if id.is_none() && !piece.is_failure {
            return marked;
        }
        html! { span.place.failure[piece.is_failure] id=[id] { (marked) } }
    }

    fn cut(&self, cut: &Cut) -> Markup {
        let mut place = Place::default();
        if cut.starts_a_line {
            place.lines = Some(cut.first_line..=cut.last_line);
        } else {
            place.offset = Some(cut.range.start);
        }
        html! {
            div.cut.shown[cut.is_sent] id=[self.anchors.id_at(cut.range.start)] {
                (size(length(&cut.range))) " in " (line_range(cut.first_line, cut.last_line))
                @if cut.is_stored {
                    " left out of this report " (self.command(&place))
                } @else {
                    " not kept, being past --max-result"
                }
            }
        }
    }

    fn command(&self, place: &Place) -> Markup {
        html! { code { (visible(self.comparison.route.call(place))) } }
    }
}

/// Folds the middle of a long piece, as in JSON on one line or the frames of a progress bar. The
/// style sheet writes the fold's label, so the text of the line stays that of the original.
fn folded_piece(piece: &Piece) -> Markup {
    let text = &piece.text;
    let (before, rest) = text.split_at(text.floor_char_boundary(OPEN_BYTES));
    let (folded, after) = rest.split_at(rest.floor_char_boundary(rest.len() - OPEN_BYTES));
    html! {
        (dim_escapes(before))
        details {
            summary data-label={ "more of this line, " (fate_words(piece.fate)) } {}
            (dim_escapes(folded))
        }
        (dim_escapes(after))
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
