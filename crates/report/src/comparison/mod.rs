//! One result's original, and what its reader was given of it.

mod excerpt;
mod given;
mod windows;

pub(crate) use excerpt::{Cut, Line, Row};
pub(crate) use given::{Fidelity, Given};
use toolspool_records::Record;
use toolspool_results::Results;
use toolspool_view::Source;

use crate::Result;
use crate::ranges::total_length;

/// All that the page needs to put an original beside its view.
pub(crate) struct Comparison {
    pub given: Given,
    /// The part of the original that the page holds.
    pub rows: Vec<Row>,
    /// How many bytes of the original were shown. This is never more than the reader received,
    /// although a view that leaves out indentation and escapes stands for more bytes than it has.
    pub shown_bytes: u64,
    /// The length of the original.
    pub bytes: u64,
    /// The number of lines in the original.
    pub lines: u64,
    /// How the original differs from what was produced, if it is damaged.
    pub damage: Option<String>,
}

impl Comparison {
    /// Compares the original of `record` with what its reader was given. This also brings `record`
    /// up to date, if its command is still writing.
    pub fn of(results: &Results, record: &mut Record) -> Result<Self> {
        let original = results.store()?.original(&record.id)?;
        original.refresh(record);
        let given = Given::of(results, record, &original)?;

        let source = original.reader(None);
        let lines = if source.is_empty() {
            0
        } else {
            source.line_at(source.len() - 1)?
        };
        Ok(Self {
            rows: excerpt::rows(&source, &given.shown)?,
            shown_bytes: total_length(&given.shown).min(given.sent_bytes),
            bytes: source.len(),
            lines,
            damage: original.check_against(&record.totals).err(),
            given,
        })
    }
}
