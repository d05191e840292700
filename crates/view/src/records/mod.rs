//! The view of JSON Lines and CSV: the first and last records, those that stand out, and the count.

pub(crate) mod csv;
pub(crate) mod jsonl;
mod repeats;
mod skimmer;

use std::collections::VecDeque;
use std::io;

pub(crate) use repeats::Repeats;
use skimmer::Skimmer;

use crate::standout::Fields;
use crate::strays::Strays;
use crate::text::{Piece, Sheet, Stretch};
use crate::{Budget, Kind, Source, Subject, View, note};

/// This many records are remembered at each end. No budget has more lines.
const END_RECORDS: usize = 2000;

/// This many are shown from the end of an output that is far too long.
const LAST_RECORDS: usize = 10;

/// A record that is too large to be shown whole gets this much, which holds what names it.
const RECORD_START_BYTES: usize = 400;

/// What a pass over the records remembers.
#[derive(Default)]
struct Records {
    header: Option<Stretch>,
    strays: Strays,
    count: u64,
    first: Vec<Stretch>,
    last: VecDeque<Stretch>,
    skimmer: Skimmer,
}

impl Records {
    #[inline]
    fn push(&mut self, record: Stretch) {
        self.count += 1;
        if self.first.len() < END_RECORDS {
            self.first.push(record.clone());
        }
        if self.last.len() == END_RECORDS {
            self.last.pop_front();
        }
        self.last.push_back(record);
    }

    /// Returns `None` if no record fits. `record_at` finds the record that starts at an offset.
    fn render(
        &self,
        subject: &Subject,
        budget: Budget,
        kind: Kind,
        fields: &Fields,
        mut record_at: impl FnMut(u64) -> io::Result<Stretch>,
    ) -> io::Result<Option<View>> {
        let mut notes = note(format_args!("{} records", self.count));
        if !self.skimmer.has_skimmed() {
            notes += &fields.counts(budget.share(1, 8));
        }
        let mut chosen = Chosen {
            sheet: Sheet::new(subject, budget.after(&notes))?,
            source: subject.source,
            max_record_bytes: budget.bytes() * 3 / 4,
        };
        self.strays.add_to(&mut chosen.sheet, subject.source)?;
        if let Some(header) = &self.header
            && !chosen.add(header)?
        {
            return Ok(None);
        }

        let mut wanted = Vec::new();
        for standout in fields.standouts() {
            wanted.push(record_at(standout.place)?);
        }
        let ends = self.first.first().into_iter().chain(self.last.back());
        let after_best = wanted.len().min(1);
        wanted.splice(after_best..after_best, ends.cloned());
        let mut is_any_shown = false;
        for record in &wanted {
            is_any_shown |= chosen.add(record)?;
        }
        if !is_any_shown {
            return Ok(None);
        }

        let is_nearly_shown = subject.size() <= 4 * budget.bytes() as u64;
        self.add_ends(&mut chosen, is_nearly_shown)?;
        Ok(Some(chosen.sheet.finish_with(kind, &notes)))
    }

    /// Adds two records from the start for each one from the end, while they fit and are news.
    fn add_ends(&self, chosen: &mut Chosen, wants_repeats: bool) -> io::Result<()> {
        let max_last = if wants_repeats { END_RECORDS } else { LAST_RECORDS };
        let mut last = self.last.iter().rev().take(max_last);
        let mut end_is_open = true;
        let mut repeats = Repeats::default();
        for (index, record) in self.first.iter().enumerate() {
            let pieces = chosen.pieces_of(record)?;
            let is_enough = repeats.are_enough_after(pieces.iter().map(|it| it.text.as_str()));
            if pieces.is_empty() || !chosen.sheet.add_all(pieces) {
                break;
            }
            if index % 2 == 1
                && end_is_open
                && let Some(record) = last.next()
            {
                end_is_open = chosen.add(record)?;
            }
            if is_enough && !wants_repeats {
                break;
            }
        }
        Ok(())
    }
}

/// The records that a view shows.
struct Chosen<'a> {
    sheet: Sheet<'a>,
    source: &'a dyn Source,
    /// Only the start is shown of a larger record.
    max_record_bytes: usize,
}

impl Chosen<'_> {
    fn add(&mut self, record: &Stretch) -> io::Result<bool> {
        let pieces = self.pieces_of(record)?;
        Ok(!pieces.is_empty() && self.sheet.add_all(pieces))
    }

    fn pieces_of(&self, record: &Stretch) -> io::Result<Vec<Piece>> {
        if record.size() <= self.max_record_bytes as u64 {
            return record.start(self.source, self.max_record_bytes, usize::MAX);
        }
        let room = RECORD_START_BYTES.max(self.max_record_bytes / 8);
        record.start(self.source, room - 1, room)
    }
}
