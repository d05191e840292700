//! The view of anything else: a contiguous start and end, two thirds and one third.

use std::io;

use crate::text::{Cost, Extent, Lines, LinesBack, Piece, Sheet};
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
    let mut lines = LinesBack::new(subject.source, reached..subject.range.end)?;
    while let Some(line) = lines.next()? {
        let piece = Piece::of(subject.source, &line, share)?;
        if piece.extent == Extent::Start {
            let left = sheet.left().bytes().saturating_sub(INSIDE_LINE_NOTE);
            sheet.add(Piece::read_end(
                subject.source,
                line.number,
                line.span,
                left,
            )?);
            break;
        }
        if !sheet.add(piece) {
            break;
        }
    }
    Ok(())
}
