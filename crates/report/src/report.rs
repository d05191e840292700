//! Gathering what a report shows.

use toolspool_records::batches::State;
use toolspool_records::{Record, ResultId, now_ms};
use toolspool_results::Results;
use toolspool_store::Store;

use crate::batches::Batches;
use crate::comparison::Comparison;
use crate::{Result, Stats, page};

/// Rows in the table of the largest results.
const LARGEST: u32 = 10;

/// How far back a result worth comparing is looked for, before the largest is taken.
const RECENT: u32 = 200;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The result to put beside its view. Without one, it is the newest that is over the budget and not withheld.
    pub id: Option<ResultId>,
    pub include_withheld: bool,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// A page that loads nothing and runs nothing.
    pub html: String,
    /// The result that it puts beside its view.
    pub id: Option<ResultId>,
    /// That result is withheld, so its text is in the page only if that was asked for.
    pub withheld: bool,
}

/// A row of the largest results.
pub(crate) struct Large {
    pub record: Record,
    /// Bytes of its views, if it had any.
    pub shown: Option<u64>,
    pub withheld: bool,
}

pub(crate) struct Chosen {
    pub record: Record,
    pub withheld: bool,
    /// Absent when the text is withheld and was not asked for.
    pub comparison: Option<Comparison>,
}

impl Report {
    pub fn of(results: &Results, options: &Options) -> Result<Self> {
        let store = results.store()?;
        let batches = Batches::of(store)?;
        let largest = store
            .largest(LARGEST)?
            .into_iter()
            .map(|record| Large::of(store, &batches, record));
        let largest = largest.collect::<Result<Vec<_>>>()?;
        let record = match &options.id {
            Some(id) => Some(store.record(id)?),
            None => worth_comparing(results, &batches, &largest)?,
        };
        let chosen = record
            .map(|record| Chosen::of(results, &batches, record, options))
            .transpose()?;
        let html = page::page(
            &Stats::of(store, None)?,
            &largest,
            &page::Timeline::of(store)?,
            chosen.as_ref(),
            now_ms(),
        );
        let withheld = chosen.as_ref().is_some_and(|chosen| chosen.withheld);
        Ok(Self {
            html,
            id: chosen.map(|chosen| chosen.record.id),
            withheld,
        })
    }
}

impl Large {
    fn of(store: &Store, batches: &Batches, record: Record) -> Result<Self> {
        if let Some((batch, member)) = batches.find(&record.id)? {
            let withheld = batch.state == State::Withheld;
            return Ok(Self {
                record,
                shown: (!withheld).then(|| member.view_bytes.unwrap_or(member.bytes)),
                withheld,
            });
        }
        let views = store
            .answers(&record.id)?
            .into_iter()
            .filter(|answer| !answer.page);
        let passed_on = Some(record.cursor).filter(|&cursor| cursor > 0);
        let shown = views
            .map(|answer| answer.bytes as u64)
            .reduce(|sum, bytes| sum + bytes)
            .or(passed_on);
        let withheld = store
            .own_results(std::slice::from_ref(&record.id))?
            .iter()
            .any(|result| result.withheld);
        Ok(Self {
            record,
            shown,
            withheld,
        })
    }
}

impl Chosen {
    fn of(
        results: &Results,
        batches: &Batches,
        mut record: Record,
        options: &Options,
    ) -> Result<Self> {
        let withheld = batches.withholds(&record)?;
        let wanted = options.include_withheld || !withheld;
        let comparison = wanted
            .then(|| Comparison::of(results, batches, &mut record))
            .transpose()?;
        Ok(Self {
            record,
            withheld,
            comparison,
        })
    }
}

fn worth_comparing(
    results: &Results,
    batches: &Batches,
    largest: &[Large],
) -> Result<Option<Record>> {
    let recent = results.store()?.recent(RECENT)?;
    let over_budget = recent
        .iter()
        .filter(|record| record.totals.bytes() > results.budget().bytes() as u64);
    for record in over_budget.chain(largest.iter().map(|large| &large.record)) {
        if results.store()?.original(&record.id).is_ok() && !batches.withholds(record)? {
            return Ok(Some(record.clone()));
        }
    }
    Ok(None)
}
