//! Lines that do not belong to the structure around them, such as an error among search hits.
//!
//! A log may look like a list, a table or a diff. These lines are what keeps its failure in the view all the same.

use std::collections::{HashMap, VecDeque};
use std::io;

use crate::Source;
use crate::log::signals::marks::{CODE, CRASH, REPORTED, SUSPECT};
use crate::log::signals::{Reader, Signals};
use crate::text::{Cleaner, Cost, Line, Sheet, Stretch};

/// Remembered at the end. It holds a stack trace.
const LAST_STRAYS: usize = 40;

/// Remembered from anywhere, by rank. No half of a budget holds many more.
const MOST_RANKED: usize = 256;

/// Forms that are counted, which keeps memory flat.
const MOST_FORMS: usize = 1 << 14;

/// A line's rank is its alarm plus this, shared with the earlier lines of its form.
const RANK_OF_ANY: f32 = 0.2;

/// The part of its rank that a line hands to the one right after it, which may be its excerpt or its trace.
const HANDED_ON: f32 = 0.9;

/// Failures in more regular lines than this are the data, and no interruption of it.
const MOST_REPORTS: usize = 16;

/// Regular lines that are examined, which takes some 10 ms at most.
const MOST_EXAMINED: usize = 50_000;

/// A longer line is cut.
pub(crate) const WIDEST_STRAY: usize = 400;

#[derive(Default)]
pub(crate) struct Strays {
    count: u64,
    last: VecDeque<Stretch>,
    latest_rank: f32,
    ranked: Vec<(f32, Stretch)>,
    forms: HashMap<u32, u32>,
    /// Lines that do fit the structure, and report a failure.
    reports: Vec<Stretch>,
    examined: usize,
    reader: Reader,
    cleaner: Cleaner,
}

impl Strays {
    pub fn push(&mut self, line: &Line) {
        let Signals { alarm, form, .. } = self.signals(line.raw);
        if self.forms.len() == MOST_FORMS {
            self.forms.clear();
        }
        let of_form = *self
            .forms
            .entry(form)
            .and_modify(|count| *count = count.saturating_add(1))
            .or_insert(1);
        let goes_on = self
            .last
            .back()
            .is_some_and(|last| last.span.end == line.span.start);
        let handed = if goes_on {
            self.latest_rank * HANDED_ON
        } else {
            0.0
        };
        self.latest_rank = handed.max((alarm + RANK_OF_ANY) / of_form as f32);
        self.ranked.push((self.latest_rank, Stretch::of(line)));
        if self.ranked.len() == 2 * MOST_RANKED {
            self.ranked = self.best();
        }
        if self.last.len() == LAST_STRAYS {
            self.last.pop_front();
        }
        self.last.push_back(Stretch::of(line));
        self.count += 1;
    }

    /// Remembers a line that fits the structure, if `words`, which are part of it, are a tool's report of a failure.
    pub fn examine(&mut self, line: &Line, words: &[u8]) {
        if self.examined == MOST_EXAMINED || self.reports.len() > MOST_REPORTS {
            return;
        }
        self.examined += 1;
        let Signals {
            alarm,
            marks,
            indent,
            ..
        } = self.signals(words);
        // Source has its margin and its punctuation, and a tool puts one space at most before its message.
        if alarm >= SUSPECT && marks & (REPORTED | CRASH) != 0 && marks & CODE == 0 && indent <= 1 {
            self.reports.push(Stretch::of(line));
        }
    }

    /// Whether there are so many beside `regular` lines that the output is better viewed as a log.
    pub fn outweigh(&self, regular: u64) -> bool {
        self.count > 2 * LAST_STRAYS as u64 + regular / 8
    }

    /// Gives the alarming ones up to half of the sheet, and the others what those leave of a quarter.
    pub fn add_to(&self, sheet: &mut Sheet, source: &dyn Source) -> io::Result<()> {
        let [half, quarter] = [2, 3].map(|spare| Cost::from(sheet.left().share(spare, 4)));
        let best = self.best();
        let (alarming, others) = best.split_at(best.partition_point(|(rank, _)| *rank > SUSPECT));
        let reports = if self.reports.len() > MOST_REPORTS {
            &self.reports[..1]
        } else {
            &self.reports
        };
        let first = alarming
            .iter()
            .map(|(_, stray)| stray)
            .chain(reports)
            .chain(self.last.back());
        let then = others
            .iter()
            .map(|(_, stray)| stray)
            .chain(self.last.iter().rev());
        for (spare, stray) in first
            .map(|stray| (half, stray))
            .chain(then.map(|stray| (quarter, stray)))
        {
            sheet.add_leaving(spare, stray.start(source, WIDEST_STRAY, usize::MAX)?);
        }
        Ok(())
    }

    fn best(&self) -> Vec<(f32, Stretch)> {
        let mut best = self.ranked.clone();
        best.sort_by(|one, other| other.0.total_cmp(&one.0));
        best.truncate(MOST_RANKED);
        best
    }

    fn signals(&mut self, raw: &[u8]) -> Signals {
        self.reader.read(self.cleaner.bytes(raw), false)
    }
}
