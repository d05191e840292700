//! Receipts, views and pages of stored tool results.
//!
//! Every front door answers through [`Results`], so a budget, a receipt and a note mean the same behind each.

mod answer;
mod error;

mod list;
mod names;
mod path;
mod read;
mod receipt;
mod search;
pub mod show;

use std::collections::VecDeque;

use std::sync::{Arc, Mutex, PoisonError};

pub use answer::Answer;
pub use error::{Error, MAX_MESSAGE_BYTES, Result, bounded_message};
pub use list::Listing;
pub use names::{READ_RESULT, is_tool};
pub use path::{Content, NewResult};
pub use read::{LineRange, Read, range_of};
pub use receipt::Receipt;
use toolspool_records::{Record, ResultId};
use toolspool_store::Store;
use toolspool_view::{Budget, Route};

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

    /// Adds a result to those that [`Self::list_own`] shows.
    pub fn remember(&self, id: &ResultId) {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if !recent.contains(id) {
            recent.truncate(RECENT - 1);
            recent.push_front(id.clone());
        }
    }
}
