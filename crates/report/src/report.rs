//! Gathering what a report shows, and choosing the result that it puts beside its view.

use toolspool_records::{Record, ResultId, now_ms};
use toolspool_results::Results;

use crate::entry::{Entries, Entry};
use crate::page::{self, Content, Timeline};
use crate::withheld::Withheld;
use crate::{Result, Stats};

/// The table of the largest results has at most this many rows.
const MAX_LARGE_RESULTS: u32 = 10;

/// This many of the newest results are searched for one that is over the budget.
const MAX_SEARCHED_RESULTS: u32 = 200;

/// What a report is to show.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The result to put beside its view. Without an id, the report takes the newest result that is
    /// over the budget, or else the largest, and never one that is withheld.
    pub id: Option<ResultId>,
    /// Whether the page may hold the text of that result even if it is withheld.
    pub include_withheld: bool,
    /// Whether tokens and passwords are left as they are. By default they are masked.
    pub include_secrets: bool,
}

/// A report on one store.
#[derive(Clone, Debug)]
pub struct Report {
    /// The report as one HTML page, which loads nothing and runs nothing.
    pub html: String,
    /// The result that the page puts beside its view, unless the store has none to show.
    pub id: Option<ResultId>,
    /// Whether that result is withheld. Its text is then in the page only if that was asked for.
    pub withheld: bool,
}

impl Report {
    /// Makes the report on the store of `results`.
    pub fn of(results: &Results, options: &Options) -> Result<Self> {
        let store = results.store()?;
        let withheld = Withheld::of(store)?;
        let largest_records = store.largest(MAX_LARGE_RESULTS)?;
        let entries = Entries {
            results,
            withheld: &withheld,
            options,
        };

        let record = match &options.id {
            Some(id) => Some(store.record(id)?),
            None => default_result(results, &withheld, &largest_records)?,
        };
        let chosen = record.map(|record| entries.chosen(record)).transpose()?;
        let chosen_id = chosen.as_ref().map(|chosen| chosen.record.id.clone());

        // The chosen result has one entry, so that it has the same sizes throughout the page.
        let mut others = Vec::new();
        for record in &largest_records {
            if chosen_id.as_ref() != Some(&record.id) {
                others.push(entries.listed(record.clone())?);
            }
        }
        let entry_of = |record: &Record| {
            let mut all = chosen.iter().chain(&others);
            all.find(|entry| entry.record.id == record.id)
        };
        let largest: Vec<&Entry> = largest_records.iter().filter_map(entry_of).collect();

        let html = page::html(&Content {
            stats: &Stats::of(store, None)?,
            largest: &largest,
            timeline: &Timeline::of(store)?,
            chosen: chosen.as_ref(),
            options,
            now_ms: now_ms(),
        });
        Ok(Self {
            html,
            id: chosen_id,
            withheld: chosen.is_some_and(|chosen| chosen.is_withheld),
        })
    }
}

/// Chooses the result to show when none was named. See [`Options::id`].
fn default_result(
    results: &Results,
    withheld: &Withheld,
    largest: &[Record],
) -> Result<Option<Record>> {
    let store = results.store()?;
    let budget_bytes = results.budget().bytes() as u64;

    let mut candidates = store.recent(MAX_SEARCHED_RESULTS)?;
    candidates.retain(|record| record.totals.bytes() > budget_bytes);
    candidates.extend_from_slice(largest);

    for record in candidates {
        let has_original = store.original(&record.id).is_ok();
        if has_original && !withheld.covers(&record)? {
            return Ok(Some(record));
        }
    }
    Ok(None)
}
