//! Lines that do not belong to the structure around them, such as an error among search hits.
//!
//! A log may look like a list, a table or a diff. These lines keep its failure in the view.

use std::collections::HashMap;
use std::io;

use crate::Source;
use crate::log::signals::marks::{CODE, CRASH, REPORTED, SUSPECT};
use crate::log::signals::{Reader, Signals};
use crate::text::{Cleaner, Cost, Line, Sheet, Stretch};

/// This many strays, and one for every eight regular lines, do not make an output a log.
const MAX_HARMLESS: u64 = 80;

/// The strays of the highest ranks are remembered. No budget has lines for many more.
const MAX_RANKED: usize = 1024;

/// The forms that are counted are forgotten at this number, which keeps memory flat.
const MAX_FORMS: usize = 1 << 14;

/// A line's rank is its alarm plus this, divided among the lines of its form so far.
const BASE_RANK: f32 = 0.2;

/// The next line, which may be an excerpt or a trace, has at least this part of a line's rank.
const INHERITED_RANK: f32 = 0.9;

/// Failures in more regular lines than this are the data, and no interruption of it.
const MAX_REPORTS: usize = 16;

/// Only this many regular lines are examined, which takes some 10 ms.
const MAX_EXAMINED: usize = 50_000;

/// A longer line is cut.
const MAX_WIDTH: usize = 400;

#[derive(Default)]
pub(crate) struct Strays {
    count: u64,
    latest: Option<(f32, Stretch)>,
    ranked: Vec<(f32, Stretch)>,
    forms: HashMap<u32, f32>,
    /// Lines that do fit the structure, and report a failure.
    reports: Vec<Stretch>,
    examined: usize,
    reader: Reader,
    cleaner: Cleaner,
}

impl Strays {
    pub fn push(&mut self, line: &Line) {
        let Signals { alarm, form, .. } = self.signals(line.raw);
        if self.forms.len() == MAX_FORMS {
            self.forms.clear();
        }
        let of_form = self.forms.entry(form).or_default();
        *of_form += 1.0;
        let mut rank = (alarm + BASE_RANK) / *of_form;
        if let Some((latest_rank, latest)) = &self.latest
            && latest.span.end == line.span.start
        {
            rank = rank.max(latest_rank * INHERITED_RANK);
        }

        self.count += 1;
        self.latest = Some((rank, Stretch::of(line)));
        self.ranked.push((rank, Stretch::of(line)));
        if self.ranked.len() == 2 * MAX_RANKED {
            self.ranked = self.best();
        }
    }

    /// Remembers a regular line if `words`, which are part of it, are a tool's report of a failure.
    pub fn examine(&mut self, line: &Line, words: &[u8]) {
        if self.examined == MAX_EXAMINED || self.reports.len() > MAX_REPORTS {
            return;
        }
        self.examined += 1;
        let signals = self.signals(words);
        let is_report = signals.alarm >= SUSPECT && signals.marks & (REPORTED | CRASH) != 0;
        // A tool puts one space at most before its message.
        let is_source = signals.marks & CODE != 0 || signals.indent > 1;
        if is_report && !is_source {
            self.reports.push(Stretch::of(line));
        }
    }

    /// Whether there are so many beside `regular` lines that the output is better viewed as a log.
    pub fn outweigh(&self, regular: u64) -> bool {
        self.count > MAX_HARMLESS + regular / 8
    }

    /// Gives the alarming ones up to half of the sheet, and the others up to a quarter.
    pub fn add_to(&self, sheet: &mut Sheet, source: &dyn Source) -> io::Result<()> {
        let [half, three_quarters] = [2, 3].map(|parts| Cost::from(sheet.left().share(parts, 4)));
        let best = self.best();
        let alarming = best.iter().filter(|(rank, _)| *rank > SUSPECT);
        let max_reports = if self.reports.len() > MAX_REPORTS {
            1
        } else {
            MAX_REPORTS
        };
        let urgent = alarming.chain(&self.latest).map(|(_, stray)| stray);
        for stray in urgent.chain(self.reports.iter().take(max_reports)) {
            sheet.add_leaving(half, stray.start(source, MAX_WIDTH, usize::MAX)?);
        }
        self.add_rest(sheet, source, three_quarters)
    }

    /// Adds strays in the order of their ranks, until only `spare` is left.
    pub fn add_rest(&self, sheet: &mut Sheet, source: &dyn Source, spare: Cost) -> io::Result<()> {
        for (_, stray) in self.best() {
            if sheet.left().bytes() > spare.bytes {
                sheet.add_leaving(spare, stray.start(source, MAX_WIDTH, usize::MAX)?);
            }
        }
        Ok(())
    }

    fn best(&self) -> Vec<(f32, Stretch)> {
        let mut best = self.ranked.clone();
        best.sort_by(|one, other| other.0.total_cmp(&one.0));
        best.truncate(MAX_RANKED);
        best
    }

    fn signals(&mut self, raw: &[u8]) -> Signals {
        self.reader.read(self.cleaner.bytes(raw), false)
    }
}
