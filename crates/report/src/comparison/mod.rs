//! One result's original and its view.

pub mod excerpt;
pub mod given;

use std::ops::Range;

use toolspool_records::Record;
use toolspool_results::Results;
use toolspool_view::Source;

use crate::Result;
use crate::batches::Batches;
use excerpt::Row;
use given::Given;

pub struct Comparison {
    pub given: Given,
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
        original.refresh(record);
        let given = Given::of(results, batches, record, &original)?;
        let source = original.reader(None);
        Ok(Self {
            shown_bytes: given
                .shown
                .iter()
                .map(length)
                .sum::<u64>()
                .min(given.sent_bytes),
            rows: excerpt::rows(&source, &given.shown)?,
            bytes: source.len(),
            lines: source
                .len()
                .checked_sub(1)
                .map_or(Ok(0), |last| source.line_at(last))?,
            problem: original.check_against(&record.totals).err(),
            given,
        })
    }
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}
