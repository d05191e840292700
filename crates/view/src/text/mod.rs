//! What every view made of lines shares: reading lines, cleaning them, and assembling the chosen ones.

pub(crate) mod clean;
pub(crate) mod lanes;
mod lines;
mod piece;
mod sheet;
mod stretch;

pub(crate) use clean::Cleaner;
pub(crate) use lines::{LONGEST_LINE, Line, Lines, line_start};
pub(crate) use piece::{Extent, Piece};
pub(crate) use sheet::{Cost, ReadyCall, Sheet, neighbours};
pub(crate) use stretch::Stretch;
