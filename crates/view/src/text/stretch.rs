//! Whole lines that belong together: a record, a hunk, a hit with its context.

use std::io;
use std::ops::Range;

use super::{Extent, Line, Lines, Piece};
use crate::Source;

/// Colour seldom makes lines more than this many times longer, so a longer stretch is not read to find out.
const MOST_COLOURED: u64 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    /// Of the first line.
    pub number: u64,
    pub span: Range<u64>,
}

impl Stretch {
    pub fn of(line: &Line) -> Stretch {
        Stretch {
            number: line.number,
            span: line.span.clone(),
        }
    }

    pub fn size(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// Every line whole, unless that is sure to take more than `room`.
    pub fn whole(&self, source: &dyn Source, room: usize) -> io::Result<Option<Vec<Piece>>> {
        if self.size() > MOST_COLOURED.saturating_mul(room as u64) {
            return Ok(None);
        }
        let pieces = self.start(source, room, usize::MAX)?;
        Ok(pieces
            .iter()
            .all(|piece| piece.extent == Extent::Whole)
            .then_some(pieces))
    }

    /// Lines of at most `widest` bytes, from the first until they have taken `room`.
    pub fn start(
        &self,
        source: &dyn Source,
        widest: usize,
        mut room: usize,
    ) -> io::Result<Vec<Piece>> {
        let mut lines = Lines::numbered(source, self.span.clone(), self.number);
        let mut pieces = Vec::new();
        while let Some(line) = lines.next()? {
            let piece = Piece::of(source, &line, widest)?;
            let Some(left) = room.checked_sub(piece.text.len() + 1) else {
                break;
            };
            room = left;
            pieces.push(piece);
        }
        Ok(pieces)
    }
}
