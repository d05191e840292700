//! The view of anything else: a contiguous start and end, two thirds and one third.

use std::io;

use crate::source::stored_parts;
use crate::text::{Cost, Extent, Lines, Piece, Sheet, line_start};
use crate::{Budget, Kind, Subject, View};

/// What cutting inside a line can add to a note: two offsets and their words.
const INSIDE_LINE_NOTE: usize = 48;

pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<View> {
    let mut sheet = Sheet::new(subject, budget)?;
    let third = Cost::from(sheet.left().share(1, 3));
    let reached = add_start(&mut sheet, subject, third)?;
    add_end(&mut sheet, subject, reached)?;
    Ok(sheet.finish(Kind::Text))
}

/// Adds lines from the start until only `spare` is left, and returns the offset reached.
fn add_start(sheet: &mut Sheet, subject: &Subject, spare: Cost) -> io::Result<u64> {
    let share = sheet.left().bytes() - spare.bytes;
    let mut reached = subject.range.start;
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()?.filter(|line| line.span.start == reached) {
        let mut piece = Piece::of(subject.source, &line, share)?;
        let is_long = piece.extent == Extent::Start;
        if is_long {
            let left = sheet
                .left()
                .bytes()
                .saturating_sub(spare.bytes + INSIDE_LINE_NOTE);
            piece = Piece::of(subject.source, &line, left)?;
        }
        let end = piece.span.end;
        if sheet.add_leaving(spare, [piece]) {
            reached = end;
        }
        if reached < line.span.end {
            break;
        }
    }
    Ok(reached)
}

/// Fills the sheet with lines from the end, back to `reached` at most.
fn add_end(sheet: &mut Sheet, subject: &Subject, reached: u64) -> io::Result<()> {
    let share = sheet.left().bytes().saturating_sub(INSIDE_LINE_NOTE);
    let rest = match stored_parts(subject.source, reached..subject.range.end) {
        [before_gap, after_gap] if after_gap.is_empty() => before_gap,
        [_, after_gap] => after_gap,
    };
    // Colour seldom makes text more than twice as long.
    let from = rest.end.saturating_sub(2 * share as u64).max(rest.start);
    let start = line_start(subject.source, rest.start, from)?;
    let mut lines = Lines::new(subject.source, start..rest.end)?;
    let mut pieces = Vec::new();
    while let Some(line) = lines.next()? {
        pieces.push((Piece::of(subject.source, &line, share)?, line.span));
    }

    while let Some((piece, span)) = pieces.pop() {
        if piece.extent == Extent::Start {
            let left = sheet.left().bytes().saturating_sub(INSIDE_LINE_NOTE);
            sheet.add(Piece::read_end(subject.source, piece.number, span, left)?);
            break;
        }
        if !sheet.add(piece) {
            break;
        }
    }
    Ok(())
}
