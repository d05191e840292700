//! Listing recent results.

use std::collections::VecDeque;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use toolspool_records::{Record, ResultId, now_ms};
use toolspool_store::Error::{Expired, Purged, Unknown};
use toolspool_view::note;

use crate::{Answer, Receipt, Result, Results};

/// A listing shows at most this many of the newest results.
const MAX_LISTED_RESULTS: usize = 50;

/// This much of a command line is enough to recognise it.
const MAX_LABEL_BYTES: usize = 100;

/// The room that is set aside for the listing's own receipt and its note.
const FRAME_BYTES: usize = 80;
const FRAME_LINES: usize = 2;

/// An answer that lists results, with one line for each.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// The listing as the reader receives it.
    #[serde(flatten)]
    pub answer: Answer,
    /// The receipts of the results that the answer shows, in the same order.
    pub results: Vec<Receipt>,
}

impl Results {
    /// Lists the commands that still run, and then the newest of the store's other results.
    pub fn list(&self) -> Result<Listing> {
        let store = self.store()?;
        let mut records = store.running()?;
        records.reverse();

        let recent = store.recent(MAX_LISTED_RESULTS as u32)?;
        records.extend(recent.into_iter().filter(|record| !record.open));
        self.listing(records)
    }

    /// Lists the newest results that went through this value or its clones.
    ///
    /// Whoever knows an id can read its original, so this is the listing to give to an agent.
    pub fn list_own(&self) -> Result<Listing> {
        let store = self.store()?;
        let ids = self.lock_own_ids().clone();

        let mut records = Vec::new();
        for id in &ids {
            match store.record(id) {
                Ok(record) => records.push(record),
                Err(Expired(_) | Purged(_) | Unknown(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.listing(records)
    }

    /// Adds a result to those that [`Self::list_own`] shows.
    #[doc(hidden)]
    pub fn remember(&self, id: &ResultId) {
        let mut ids = self.lock_own_ids();
        if !ids.contains(id) {
            ids.truncate(MAX_LISTED_RESULTS - 1);
            ids.push_front(id.clone());
        }
    }

    /// The ids of the results that [`Self::list_own`] shows.
    #[doc(hidden)]
    pub fn own_ids(&self) -> Vec<ResultId> {
        self.lock_own_ids().iter().cloned().collect()
    }

    fn lock_own_ids(&self) -> MutexGuard<'_, VecDeque<ResultId>> {
        self.own_ids.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists as many of `records` as the budget holds, from the first on.
    fn listing(&self, records: Vec<Record>) -> Result<Listing> {
        let total = records.len();
        let mut room = self.budget.less(FRAME_BYTES, FRAME_LINES);
        let mut body = String::new();
        let mut results = Vec::new();

        for mut record in records {
            // A command whose original has been removed is listed with its recorded counts.
            if record.open
                && let Ok(original) = self.store()?.original(&record.id)
            {
                original.refresh(&mut record);
            }
            let receipt = listed_receipt(&record);
            let line = receipt.line();
            if !room.holds(line.as_bytes()) {
                break;
            }
            room = room.after(&line);
            body += &line;
            results.push(receipt);
        }

        let left_out = total - results.len();
        if left_out > 0 {
            body += &note(format_args!("{left_out} older results not shown"));
        }
        let receipt = Receipt {
            elided: left_out > 0,
            ..Receipt::default()
        };
        let answer = Answer::new(receipt.with("results", results.len()), &body);
        Ok(Listing { answer, results })
    }
}

/// Returns a result's receipt, with the facts by which a reader recognises the result in a list.
fn listed_receipt(record: &Record) -> Receipt {
    let age_seconds = now_ms().saturating_sub(record.created_ms) / 1000;
    let exact_age = humantime::format_duration(Duration::from_secs(age_seconds)).to_string();
    // The largest unit is enough, so `2h 5m 10s` becomes `2h`.
    let age = exact_age.split(' ').next();

    let label = &record.origin.label;
    let label = &label[..label.floor_char_boundary(MAX_LABEL_BYTES)];
    Receipt::of(record)
        .with("age", age)
        .with("tool", record.origin.tool.as_str())
        .with("label", label)
}
