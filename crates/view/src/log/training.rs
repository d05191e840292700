//! What the trainer needs, so that it learns from and measures the very code that makes views. Not a stable API.

use std::io;

pub use super::features::{Features, MEASURES, add};
use super::gather::Log;
pub use super::model::{BIAS, MEMBERS, Model, OUTPUT, ROWS, UNITS};
use super::signals::marks::COMMAND;
use crate::{Budget, Input, Kind, Route, Subject, View};

/// A line that the model scores.
pub struct Line<'a> {
    pub number: u64,
    pub features: &'a Features,
    /// The rules find it, or its surroundings, suspect.
    pub is_suspect: bool,
    /// A CI runner's own line: a command, or how one ended.
    pub is_runners: bool,
}

/// Visits the lines of `log` that the model scores.
pub fn for_each_line(log: &[u8], mut visit: impl FnMut(Line)) -> io::Result<()> {
    let Log { rows, entries, .. } = Log::read(&log, 0..log.len() as u64)?;
    super::features::for_each(
        &entries,
        |_| true,
        |at, features| {
            let entry = &entries[at];
            let near = &entries[at.saturating_sub(6)..entries.len().min(at + 12)];
            visit(Line {
                number: rows[entry.line as usize].number,
                features,
                is_suspect: near.len() < 18
                    || near
                        .iter()
                        .any(|entry| entry.is_alarming() || entry.ends_step()),
                is_runners: entry.ends_step() || entry.has(COMMAND),
            });
        },
    );
    Ok(())
}

/// [`crate::render`] with other weights.
pub fn render_with(log: &[u8], budget: Budget, route: &Route, model: &Model) -> io::Result<View> {
    let view = crate::render(&Input::whole(&log), budget, route)?;
    if view.kind != Kind::Log || view.shown.first() == Some(&(0..log.len() as u64)) {
        return Ok(view);
    }
    let subject = Subject {
        source: &log,
        range: 0..log.len() as u64,
        streams: None,
        stream: None,
        failed: false,
        route,
    };
    Ok(super::render_with(&subject, budget, model)?.unwrap_or(view))
}
