//! A store that did not open at first, and is tried again when it is needed.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use toolspool_store::{Error, Result, Store};

/// The pause after a failed attempt is this many times as long as the attempt was. So a store that
/// fails slowly, as a locked one does, holds up few calls.
const PAUSE_FACTOR: u32 = 10;

/// A store that could not be opened, with the way to try again.
#[doc(hidden)]
pub struct LateStore {
    store: OnceLock<Store>,
    open: Box<dyn Fn() -> Result<Store> + Send + Sync>,
    last_failure: Mutex<Failure>,
}

struct Failure {
    reason: String,
    retry_at: Instant,
}

impl Failure {
    fn new(cause: &Error, attempt_time: Duration) -> Self {
        Self {
            reason: cause.to_string(),
            retry_at: Instant::now() + attempt_time * PAUSE_FACTOR,
        }
    }
}

impl LateStore {
    /// The first call of `open` has failed with `cause`, after `attempt_time`.
    pub fn new(
        cause: &Error,
        attempt_time: Duration,
        open: impl Fn() -> Result<Store> + Send + Sync + 'static,
    ) -> Self {
        Self {
            store: OnceLock::new(),
            open: Box::new(open),
            last_failure: Mutex::new(Failure::new(cause, attempt_time)),
        }
    }

    /// Returns the store if it is open or opens now, and otherwise the last failure.
    pub(crate) fn get(&self) -> Result<&Store> {
        let last_failure = self.last_failure.lock();
        let mut last_failure = last_failure.unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = self.store.get() {
            return Ok(store);
        }

        let started = Instant::now();
        if started >= last_failure.retry_at {
            match (self.open)() {
                Ok(store) => return Ok(self.store.get_or_init(|| store)),
                Err(cause) => *last_failure = Failure::new(&cause, started.elapsed()),
            }
        }
        Err(Error::Unavailable(last_failure.reason.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_failed_slowly_is_not_tried_again_at_once() {
        let cause = Error::Locked(Duration::from_secs(10));
        let store = LateStore::new(&cause, Duration::from_secs(10), || panic!("tried again"));
        let error = store.get().err().unwrap();
        assert_eq!(error.to_string(), cause.to_string());
    }
}
