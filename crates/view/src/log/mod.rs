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
mod streams;
pub mod training;
mod verdict;

use std::io;

pub(crate) use self::counts::count_repeats;
use self::model::{Model, TRAINED};
pub(crate) use self::verdict::failure_test;
use crate::outline::Outline;
use crate::{Budget, Subject, View};

/// Whether an output that is shown whole is a log. `sample` is its uncleaned start.
pub(crate) fn is_log(sample: &[u8], failed: bool) -> bool {
    let outline = Outline::read(&sample, 0..sample.len() as u64);
    outline.is_ok_and(|outline| verdict::is_log(&outline, failed))
}

/// Views an output that does not fit and has no other structure. Returns `None` if it is no log.
pub(crate) fn render(
    subject: &Subject,
    outline: &Outline,
    budget: Budget,
) -> io::Result<Option<View>> {
    render_with(subject, outline, budget, &TRAINED)
}

fn render_with(
    subject: &Subject,
    outline: &Outline,
    budget: Budget,
    model: &Model,
) -> io::Result<Option<View>> {
    if !verdict::is_log(outline, subject.failed) {
        return Ok(None);
    }
    let share = streams::Share::of(subject, outline, budget, model)?;
    select::render(subject, outline, budget, model, share).map(Some)
}
