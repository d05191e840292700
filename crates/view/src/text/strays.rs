//! Lines that do not belong to the structure around them, such as an error among search hits.

use std::collections::VecDeque;
use std::io;

use super::{Cost, Line, Sheet, Stretch};
use crate::Source;

/// Remembered at each end. It holds a stack trace.
const END_STRAYS: usize = 40;

/// A longer line is cut.
const WIDEST: usize = 400;

#[derive(Default)]
pub(crate) struct Strays {
    count: u64,
    first: Vec<Stretch>,
    last: VecDeque<Stretch>,
}

impl Strays {
    pub fn push(&mut self, line: &Line) {
        self.count += 1;
        if self.first.len() < END_STRAYS {
            self.first.push(Stretch::of(line));
        }
        if self.last.len() == END_STRAYS {
            self.last.pop_front();
        }
        self.last.push_back(Stretch::of(line));
    }

    /// Whether there are so many beside `regular` lines that the output is better viewed as a log.
    pub fn outweigh(&self, regular: u64) -> bool {
        self.count > 2 * END_STRAYS as u64 + regular / 8
    }

    /// Gives them up to a quarter of the sheet, from both ends inwards.
    pub fn add_to(&self, sheet: &mut Sheet, source: &dyn Source) -> io::Result<()> {
        let spare = Cost::from(sheet.left().share(3, 4));
        for stray in self.last.iter().rev().zip(&self.first).flat_map(<[_; 2]>::from) {
            sheet.add_leaving(spare, stray.start(source, WIDEST, usize::MAX)?);
        }
        Ok(())
    }
}
