//! Gathering what a report shows, and choosing the result that it puts beside its view.

use toolspool_records::{Record, ResultId, now_ms};
use toolspool_results::Results;

use crate::comparison::Comparison;
use crate::largest::{LargeResult, largest_results};
use crate::page::{self, Timeline};
use crate::withheld::Withheld;
use crate::{Result, Stats};

/// This many of the newest results are searched for one that is over the budget.
const MAX_SEARCHED_RESULTS: u32 = 200;

/// What a report is to show.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The result to put beside its view. Without an id, the report takes the newest result that is
    /// over the budget, or else the largest, and never one that is withheld.
    pub id: Option<ResultId>,
    /// Whether the page may hold the text of a withheld result.
    pub include_withheld: bool,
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

/// The result that a report puts beside its view.
pub(crate) struct ChosenResult {
    pub record: Record,
    pub is_withheld: bool,
    /// This is `None` if the text is withheld and was not asked for.
    pub comparison: Option<Comparison>,
}

impl Report {
    /// Makes the report on the store of `results`.
    pub fn of(results: &Results, options: &Options) -> Result<Self> {
        let store = results.store()?;
        let withheld = Withheld::of(store)?;
        let largest = largest_results(store)?;

        let record = match &options.id {
            Some(id) => Some(store.record(id)?),
            None => default_result(results, &withheld, &largest)?,
        };
        let chosen = match record {
            Some(record) => Some(ChosenResult::of(results, &withheld, record, options)?),
            None => None,
        };

        let stats = Stats::of(store, None)?;
        let timeline = Timeline::of(store)?;
        let html = page::html(&stats, &largest, &timeline, chosen.as_ref(), now_ms());
        Ok(Self {
            html,
            withheld: chosen.as_ref().is_some_and(|chosen| chosen.is_withheld),
            id: chosen.map(|chosen| chosen.record.id),
        })
    }
}

impl ChosenResult {
    fn of(
        results: &Results,
        withheld: &Withheld,
        mut record: Record,
        options: &Options,
    ) -> Result<Self> {
        let is_withheld = withheld.covers(&record)?;
        let comparison = if is_withheld && !options.include_withheld {
            None
        } else {
            Some(Comparison::of(results, &mut record)?)
        };
        Ok(Self {
            record,
            is_withheld,
            comparison,
        })
    }
}

/// Chooses the result to show when none was named. See [`Options::id`].
fn default_result(
    results: &Results,
    withheld: &Withheld,
    largest: &[LargeResult],
) -> Result<Option<Record>> {
    let store = results.store()?;
    let budget_bytes = results.budget().bytes() as u64;

    let mut candidates = store.recent(MAX_SEARCHED_RESULTS)?;
    candidates.retain(|record| record.totals.bytes() > budget_bytes);
    candidates.extend(largest.iter().map(|large| large.record.clone()));

    for record in candidates {
        let has_original = store.original(&record.id).is_ok();
        if has_original && !withheld.covers(&record)? {
            return Ok(Some(record));
        }
    }
    Ok(None)
}
