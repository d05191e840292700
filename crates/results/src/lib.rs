//! Receipts, views and pages of stored tool results.
//!
//! Every front door answers through [`Results`], so a budget, a receipt and a note mean the same behind each.

mod answer;
mod error;
mod keep;
mod list;
mod read;
mod receipt;
mod search;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

pub use answer::Answer;
pub use error::{Error, MAX_MESSAGE_BYTES, Result, bounded_message};
pub use keep::Keep;
pub use list::Listing;
pub use read::{LineRange, Read, bytes_of, page_of, range_of};
pub use receipt::Receipt;
use toolspool_store::{Record, ResultId, Role, Store};
use toolspool_view::{Budget, Input, Route, render};

/// As many results as a listing shows.
const RECENT: usize = 50;

/// How the reader of an answer gets back to an original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Door {
    /// `toolspool read`, with the store's directory when the reader would not find it alone.
    Cli { store: Option<String> },
    /// A tool of this name that takes `read_result`'s arguments.
    Tool { name: String },
}

/// A store as seen through one front door. Clones share their list of recent results.
#[derive(Clone)]
pub struct Results {
    /// A store that did not open leaves its reason, because commands and views work without one.
    store: Result<Store, String>,
    door: Door,
    budget: Budget,
    recent: Arc<Mutex<VecDeque<ResultId>>>,
}

impl Results {
    pub fn new(store: Store, door: Door, budget: Budget) -> Self {
        Self {
            store: Ok(store),
            door,
            budget,
            recent: Arc::default(),
        }
    }

    /// For a store that could not be opened. Views then say that the original was not kept, and why.
    pub fn without_store(cause: &toolspool_store::Error, door: Door, budget: Budget) -> Self {
        Self {
            store: Err(cause.to_string()),
            door,
            budget,
            recent: Arc::default(),
        }
    }

    pub fn store(&self) -> toolspool_store::Result<&Store> {
        self.store
            .as_ref()
            .map_err(|reason| toolspool_store::Error::Unavailable(reason.clone()))
    }

    pub fn budget(&self) -> Budget {
        self.budget
    }

    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            budget,
            ..self.clone()
        }
    }

    #[must_use]
    pub fn with_door(&self, door: Door) -> Self {
        Self {
            door,
            ..self.clone()
        }
    }

    /// The way from a note to this record's original.
    pub fn route(&self, record: &Record) -> Route {
        let id = record.id.to_string();
        match (&record.totals.unstored, &self.door) {
            (Some(reason), _) => Route::NotStored {
                reason: error::brief(reason),
            },
            (None, Door::Cli { store }) => Route::Cli {
                id,
                store: store.clone(),
            },
            (None, Door::Tool { name }) => Route::Tool {
                id,
                name: name.clone(),
            },
        }
    }

    /// The receipt, a view of `input` and then `notes`, all within the budget.
    pub fn show(
        &self,
        record: &Record,
        input: &Input,
        receipt: Receipt,
        notes: &str,
    ) -> io::Result<Answer> {
        let room = self
            .budget
            .after(&receipt.at_its_longest().line())
            .after(notes)
            .less(1, 0);
        let view = render(input, room, &self.route(record))?;
        let line_end = if notes.is_empty() || view.text.is_empty() || view.text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let receipt = Receipt {
            kind: Some(view.kind),
            elided: view.elided,
            lossy: view.lossy,
            ..receipt
        };
        Ok(Answer::new(
            receipt,
            &[&view.text, line_end, notes].concat(),
        ))
    }

    /// Puts on record that an answer is given, with its kept fields as a JSON object in their marked order.
    ///
    /// The record serves statistics and the gateway. A store that refuses it must not cost the reader the answer.
    pub fn deliver(
        &self,
        record: &Record,
        answer: Answer,
        role: Role,
        kept: Option<&str>,
    ) -> Answer {
        if let Ok(store) = &self.store {
            let _ = store.record_answer(
                (&record.id, &record.origin.tool),
                &answer.text,
                role,
                self.budget.bytes(),
                kept,
            );
        }
        if role != Role::Page {
            self.remember(&record.id);
        }
        answer
    }

    /// Adds a result to those that [`Self::list_own`] shows.
    pub fn remember(&self, id: &ResultId) {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if !recent.contains(id) {
            recent.truncate(RECENT - 1);
            recent.push_front(id.clone());
        }
    }
}
