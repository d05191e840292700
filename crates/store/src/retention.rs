//! The settings that say how much the store holds, and for how long.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const HOUR: Duration = Duration::from_secs(60 * 60);
pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// How much a store holds, and for how long.
///
/// A result is *pinned* while a conversation depends on it: a stub or a view points at the
/// result, or may come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// The maximum bytes of one original. Only the start and the end of a larger one are stored.
    pub max_result: u64,
    /// The maximum bytes of all results that are not pinned, with the texts of their views. Past
    /// this cap, the largest results are removed.
    pub max_store: u64,
    /// How long a result that is not pinned stays.
    pub keep_for: Duration,
    /// How long pinned results and batches stay after their last use, and the workspace's history
    /// after the call that made it.
    pub keep_pinned_for: Duration,
}

impl Retention {
    /// The longest that any result stays after its last use.
    pub(crate) fn max_age(&self) -> Duration {
        self.keep_for.max(self.keep_pinned_for)
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            max_result: 2 << 30,
            max_store: 10 << 30,
            keep_for: DAY * 14,
            keep_pinned_for: DAY * 90,
        }
    }
}
