//! Whole lines that belong together: a record, a hunk, a hit with its context.

use std::io;
use std::ops::Range;

use super::{Line, Lines, Piece};
use crate::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    /// The number of the first line.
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

    /// Lines of at most `max_width` bytes, from the first until they have taken `room`.
    pub fn start(
        &self,
        source: &dyn Source,
        max_width: usize,
        mut room: usize,
    ) -> io::Result<Vec<Piece>> {
        let mut lines = Lines::numbered(source, self.span.clone(), self.number);
        let mut pieces = Vec::new();
        while let Some(line) = lines.next()? {
            let piece = Piece::of(source, &line, max_width)?;
            let Some(left) = room.checked_sub(piece.text.len() + 1) else {
                break;
            };
            room = left;
            pieces.push(piece);
        }
        Ok(pieces)
    }
}
