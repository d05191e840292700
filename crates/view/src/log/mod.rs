//! The view of a log: how it began, how it ended, and the evidence wherever it is.
//!
//! `signals` describes each line, `ranking` weighs the lines with the `model`, and
//! `select` offers them to the chooser. docs/evidence.md has the method and the figures.

mod counts;
mod features;
mod model;
mod ranking;
mod select;
pub(crate) mod signals;
pub mod training;
mod verdict;

pub(crate) use self::counts::count_repeats;
pub(crate) use self::model::{Model, TRAINED};
pub(crate) use self::select::{render, shown_lines};
pub(crate) use self::verdict::{failure_test, is_log};
