//! What the trainer needs, so that it learns from and measures the very code that makes views. Not a stable API.

use std::io;

pub use super::features::{Features, MEASURES, add};
pub use super::model::{BIAS, MEMBERS, Model, OUTPUT, ROWS, UNITS};
use super::signals::marks::COMMAND;
use crate::outline::Outline;
use crate::render::one_stream;
use crate::{Budget, Input, Route, Subject, View};

/// A line that the model scores.
pub struct Line<'a> {
    /// The line's number in the log, counted from 1.
    pub number: u64,
    /// The model's inputs for this line.
    pub features: &'a Features,
    /// The rules find it, or its surroundings, suspect.
    pub is_suspect: bool,
    /// A CI runner's own line: a command, or how one ended.
    pub is_runners: bool,
}

/// Visits the lines of `log` that the model scores.
pub fn for_each_line(log: &[u8], mut visit: impl FnMut(Line)) -> io::Result<()> {
    let Outline { rows, entries, .. } = Outline::read(&log, 0..log.len() as u64)?;
    super::features::for_each(
        &entries,
        |_| true,
        |at, features| {
            let entry = &entries[at];
            let near = &entries[at.saturating_sub(6)..entries.len().min(at + 12)];
            visit(Line {
                number: rows[entry.row as usize].number,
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

/// Views a log with other weights.
pub fn render_with(log: &[u8], budget: Budget, route: &Route, model: &Model) -> io::Result<View> {
    let mut subject = Subject::of(&Input::whole(&log), route);
    subject.model = model;
    one_stream(&subject, budget)
}

/// Returns the contents of `weights.bin` for a model that was trained on today's features.
pub fn weights_file(model: &Model) -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    for weight in model.0.as_flattened() {
        file.extend(weight.to_le_bytes());
    }
    file.extend(fingerprint()?.to_le_bytes());
    Ok(file)
}

/// Hashes the features of every line of [`SAMPLE_LOG`]. The hash changes when features are reordered or computed
/// differently, even if their number stays the same. It is FNV-1a, because the standard hasher may change between
/// releases of Rust.
fn fingerprint() -> io::Result<u64> {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    let mut mix = |bytes: &[u8]| {
        for &byte in bytes {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    };
    for_each_line(SAMPLE_LOG.as_bytes(), |line| {
        for measure in line.features.measures {
            mix(&measure.to_le_bytes());
        }
        for marks in line.features.marks {
            mix(&marks.to_le_bytes());
        }
    })?;
    Ok(hash)
}

/// A made-up CI log in which every input of the model varies. Editing it changes the fingerprint, so train again.
pub const SAMPLE_LOG: &str = include_str!("sample.txt");
