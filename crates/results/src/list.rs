//! Recent results.

use std::sync::PoisonError;
use std::time::Duration;

use serde::Serialize;
use toolspool_records::{Record, now_ms};
use toolspool_store::Error;
use toolspool_view::note;

use crate::{Answer, RECENT, Receipt, Result, Results};

/// Enough of a command line to recognise it.
const LABEL_BYTES: usize = 100;

/// Room for the listing's own receipt and its note.
const FRAME_BYTES: usize = 80;

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    #[serde(flatten)]
    pub answer: Answer,
    /// Those that the text shows, newest first.
    pub results: Vec<Receipt>,
}

impl Results {
    /// The newest results of the whole store, after any older command that still runs.
    pub fn list(&self) -> Result<Listing> {
        let store = self.store()?;
        let mut records = store.running()?;
        records.reverse();
        records.extend(
            store
                .recent(RECENT as u32)?
                .into_iter()
                .filter(|record| !record.open),
        );
        self.listing(records)
    }

    /// The newest results that went through this front door. An id is the right to read, so an agent sees no others.
    pub fn list_own(&self) -> Result<Listing> {
        let store = self.store()?;
        let ids = self
            .recent
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let records = ids.iter().map(|id| store.record(id));
        let kept = records.filter(|record| {
            !matches!(
                record,
                Err(Error::Expired(_) | Error::Purged(_) | Error::Unknown(_))
            )
        });
        self.listing(kept.collect::<Result<_, _>>()?)
    }

    fn listing(&self, records: Vec<Record>) -> Result<Listing> {
        let total = records.len();
        let (mut body, mut results) = (String::new(), Vec::new());
        for mut record in records {
            if let Some(original) = record
                .open
                .then(|| self.store()?.original(&record.id))
                .transpose()?
            {
                original.refresh(&mut record);
            }
            let age = Duration::from_secs(now_ms().saturating_sub(record.created_ms) / 1000);
            let age = humantime::format_duration(age).to_string();
            let label = &record.origin.label;
            let receipt = Receipt::of(&record)
                .with("age", age.split(' ').next())
                .with("tool", &*record.origin.tool)
                .with("label", &label[..label.floor_char_boundary(LABEL_BYTES)]);
            let line = receipt.line();
            if !self
                .budget
                .less(FRAME_BYTES, 2)
                .after(&body)
                .holds(line.as_bytes())
            {
                break;
            }
            body += &line;
            results.push(receipt);
        }
        let elided = results.len() < total;
        if elided {
            body += &note(format_args!(
                "{} older results not shown",
                total - results.len()
            ));
        }
        let receipt = Receipt {
            elided,
            ..Receipt::default()
        }
        .with("results", results.len());
        Ok(Listing {
            answer: Answer::new(receipt, &body),
            results,
        })
    }
}
