//! Receipts, views and pages of stored tool results.
//!
//! Every front door answers through [`Results`], so a budget, a receipt and a note mean the same
//! behind each of them.

mod answer;
mod error;
mod late_store;
mod list;
mod names;
mod path;
mod read;
mod receipt;
mod search;
pub mod show;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

pub use answer::Answer;
pub use error::{Error, MAX_MESSAGE_BYTES, Result, bounded_message};
pub use late_store::LateStore;
pub use list::Listing;
pub use names::{
    FILE_TOOLS, READ_RESULT, is_file_tool, is_read_result, is_read_tool, is_spelling_of, is_tool,
};
pub use path::{Content, NewResult};
pub use read::{LineRange, Read, range_of};
pub use receipt::Receipt;
use toolspool_records::{Record, ResultId};
use toolspool_store::Store;
use toolspool_view::{Budget, Route};

/// The front door through which a reader gets answers. It decides how a note tells that reader to
/// get back to an original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Door {
    /// The reader runs `toolspool read`.
    Cli {
        /// The store's directory, if the command would not find the store without being told.
        store: Option<String>,
    },
    /// The reader runs another command that takes an id and the selectors of `toolspool read`.
    Shell {
        /// The words before the id, quoted for a shell.
        command: String,
    },
    /// The reader opens the original's file with its own tools. This needs an embedded store.
    File,
    /// The reader calls a tool that takes the arguments of `read_result`.
    Tool {
        /// The name by which the reader knows that tool.
        name: String,
    },
}

/// Stores results and answers about them, within one budget and for one front door.
///
/// Clones share the store, and the results that [`Self::list_own`] shows.
#[derive(Clone)]
pub struct Results {
    /// The store, or the way to one that did not open. Commands and views work without one.
    store: Result<Store, Arc<LateStore>>,
    door: Door,
    budget: Budget,
    /// The ids that [`Self::list_own`] shows, newest first.
    own_ids: Arc<Mutex<VecDeque<ResultId>>>,
}

impl Results {
    /// Answers from `store`. Every answer fits `budget`, and its notes are written for `door`.
    pub fn new(store: Store, door: Door, budget: Budget) -> Self {
        Self {
            store: Ok(store),
            door,
            budget,
            own_ids: Arc::default(),
        }
    }

    /// Answers although the store could not be opened. Until it opens, each view says that its
    /// original was not stored, and why.
    #[doc(hidden)]
    pub fn without_store(store: LateStore, door: Door, budget: Budget) -> Self {
        Self {
            store: Err(Arc::new(store)),
            door,
            budget,
            own_ids: Arc::default(),
        }
    }

    /// Returns the store, or an error that says why it could not be opened.
    pub fn store(&self) -> toolspool_store::Result<&Store> {
        match &self.store {
            Ok(store) => Ok(store),
            Err(late_store) => late_store.get(),
        }
    }

    /// Returns the budget that every answer fits.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// Returns a clone whose answers fit another budget.
    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            budget,
            ..self.clone()
        }
    }

    /// Returns a clone whose notes are written for another front door.
    #[must_use]
    pub fn with_door(&self, door: Door) -> Self {
        Self {
            door,
            ..self.clone()
        }
    }

    /// Returns the way from a note to the original of `record`.
    #[doc(hidden)]
    pub fn route(&self, record: &Record) -> Route {
        if let Some(reason) = &record.totals.unstored {
            return Route::NotStored {
                reason: error::brief(reason),
            };
        }

        let id = record.id.to_string();
        match &self.door {
            Door::Cli { store } => Route::Cli {
                id,
                store: store.clone(),
            },
            Door::Shell { command } => Route::Shell {
                id,
                command: command.clone(),
            },
            Door::File => match self.store() {
                Ok(store) if !store.is_shared() => Route::File {
                    id,
                    path: store.path_of(&record.id).to_string_lossy().into_owned(),
                },
                _ => Route::Operator { id },
            },
            Door::Tool { name } => Route::Tool {
                id,
                name: name.clone(),
            },
        }
    }
}
