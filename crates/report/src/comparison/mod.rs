//! One result's original and its view.

pub mod excerpt;
pub mod replay;

use std::ops::Range;

use toolspool_results::Results;
use toolspool_store::Record;
use toolspool_view::Source;

use crate::Result;
use crate::batches::Batches;
use excerpt::Row;
use replay::{Fidelity, Replay};

pub struct Comparison {
    pub replay: Replay,
    pub rows: Vec<Row>,
    /// Of the original, and never more than its reader was given: a view leaves out indentation and escapes.
    pub shown_bytes: u64,
    pub bytes: u64,
    pub lines: u64,
    /// How the original differs from what was produced.
    pub problem: Option<String>,
}

impl Comparison {
    pub fn of(results: &Results, batches: &Batches, record: &mut Record) -> Result<Self> {
        let original = results.store()?.original(&record.id)?;
        record.catch_up_with(&original);
        let replay = Replay::of(results, batches, record, &original)?;
        let source = original.reader(None);
        let views = results
            .store()?
            .answers(&record.id)?
            .into_iter()
            .filter(|answer| !answer.page);
        let given = match &replay.fidelity {
            Fidelity::Whole => usize::MAX,
            Fidelity::Near { sent } => sent.len(),
            Fidelity::Remade { answers: 1.. } => views.map(|answer| answer.bytes).sum(),
            _ => replay.text.len(),
        };
        Ok(Self {
            shown_bytes: replay
                .shown
                .iter()
                .map(length)
                .sum::<u64>()
                .min(given as u64),
            rows: excerpt::rows(&source, &replay.shown)?,
            bytes: source.len(),
            lines: source
                .len()
                .checked_sub(1)
                .map_or(Ok(0), |last| source.line_at(last))?,
            problem: original.check_against(&record.totals).err(),
            replay,
        })
    }
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
