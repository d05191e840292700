//! The list of results that a gateway has withheld, for a summary when it stops.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolspool_guard::Withheld;

/// A summary needs no more results than this, and the ledger has all of them.
const MAX_RESULTS: usize = 1000;

/// The results that one gateway has withheld since it started. Clones share the list.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Vec<Withheld>>>);

impl Tally {
    /// The first thousand results that were withheld, oldest first.
    pub fn withheld(&self) -> Vec<Withheld> {
        self.lock().clone()
    }

    pub(crate) fn add(&self, result: Withheld) {
        let mut results = self.lock();
        if results.len() < MAX_RESULTS {
            results.push(result);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Withheld>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
