//! The places in the page's copy of an original that links lead to.

use std::collections::BTreeSet;

use toolspool_records::ResultId;

use super::map;
use crate::comparison::{Comparison, Row};

/// The offsets of the pieces and cuts that hold the start of a mark or of a failure.
pub(super) struct Anchors<'a> {
    result: &'a ResultId,
    offsets: BTreeSet<u64>,
}

impl<'a> Anchors<'a> {
    pub fn of(result: &'a ResultId, comparison: &Comparison) -> Self {
        let mut starts = BTreeSet::new();
        for row in &comparison.rows {
            match row {
                Row::Line(line) => starts.extend(line.pieces.iter().map(|piece| piece.start)),
                Row::Cut(cut) => starts.extend([cut.range.start]),
            }
        }

        let marks = map::marks(&comparison.given.marks, comparison.bytes);
        let mut targets: Vec<u64> = marks.iter().map(|mark| mark.range.start).collect();
        let failures = comparison.failures.listed.iter();
        targets.extend(failures.map(|failure| failure.range.start));

        let offsets = targets.into_iter().map(|at| last_up_to(&starts, at));
        Self {
            result,
            offsets: offsets.collect(),
        }
    }

    /// The id of the piece or cut that starts at `offset`, if a link leads there.
    pub fn id_at(&self, offset: u64) -> Option<String> {
        self.offsets.get(&offset).map(|&offset| self.id(offset))
    }

    /// The link to the start of a mark or of a failure.
    pub fn link_to(&self, offset: u64) -> String {
        format!("#{}", self.id(last_up_to(&self.offsets, offset)))
    }

    fn id(&self, offset: u64) -> String {
        format!("{}-{offset}", self.result)
    }
}

fn last_up_to(offsets: &BTreeSet<u64>, max: u64) -> u64 {
    offsets.range(..=max).next_back().copied().unwrap_or(0)
}
