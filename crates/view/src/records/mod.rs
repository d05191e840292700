//! The view of JSON Lines and CSV: whole records only. The first, the last, those that stand out, and the count.

pub(crate) mod csv;
pub(crate) mod jsonl;
mod skimmer;

use std::collections::VecDeque;
use std::io;

use skimmer::Skimmer;

use crate::standout::Fields;
use crate::strays::Strays;
use crate::text::{Sheet, Stretch};
use crate::{Budget, Kind, Subject, View, note};

/// Of a list that is far too long, this many first records show its nature. More would only fill the budget.
pub(crate) const FIRST_RECORDS: usize = 20;

/// Remembered at each end. No budget has more lines.
const END_RECORDS: usize = 2000;

/// What a pass over the records keeps.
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

    /// `None` if no record fits.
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
        let mut sheet = Sheet::new(subject, budget.after(&notes))?;
        self.strays.add_to(&mut sheet, subject.source)?;
        let mut add = |stretch: &Stretch| -> io::Result<bool> {
            Ok(stretch
                .whole(subject.source, sheet.left().bytes())?
                .is_some_and(|pieces| sheet.add_all(pieces)))
        };
        if self.header.as_ref().map(&mut add).transpose()? == Some(false) {
            return Ok(None);
        }

        let mut standouts = fields.standouts().into_iter();
        let best = standouts
            .next()
            .map(|standout| record_at(standout.place))
            .transpose()?;
        let mut is_any_shown = false;
        for record in best
            .iter()
            .chain(self.first.first())
            .chain(self.last.back())
        {
            is_any_shown |= add(record)?;
        }
        for standout in standouts {
            is_any_shown |= add(&record_at(standout.place)?)?;
        }

        // Two from the start for each one from the end, until each end meets a record that does not fit.
        let most = if subject.size() <= 4 * budget.bytes() as u64 {
            END_RECORDS
        } else {
            FIRST_RECORDS
        };
        let (mut start_is_open, mut end_is_open) = (true, true);
        for (first, last) in self
            .first
            .chunks(2)
            .zip(self.last.iter().rev())
            .take(most / 2)
        {
            for record in first {
                start_is_open = start_is_open && add(record)?;
            }
            end_is_open = end_is_open && add(last)?;
        }
        Ok(is_any_shown.then(|| sheet.finish_with(kind, &notes)))
    }
}
