//! What toolspool saved, as numbers and as one HTML page.
//!
//! ```
//! use toolspool_report::{Options, Report, Stats};
//! use toolspool_results::{Door, Results};
//! use toolspool_store::{Origin, Store};
//! # let directory = tempfile::tempdir()?;
//!
//! let store = Store::open(directory.path(), Default::default())?;
//! let results = Results::new(store.clone(), Door::Cli { store: None }, Default::default());
//! let answer = results.view(Origin::default(), "All work and no play.\n".repeat(10_000).as_bytes())?;
//!
//! assert_eq!(Stats::of(&store, None)?.total.saved(), 220_000 - answer.text.len() as i64);
//! assert_eq!(Report::of(&results, &Options::default())?.id, answer.receipt.id);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batches;
mod comparison;
mod page;
mod report;
mod stats;
mod words;

use std::io;
use std::ops::Range;

pub use report::{Options, Report};
pub use stats::{DayTally, Stats, Tally, ToolTally};
use toolspool_view::Source;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    #[error("cannot read the original: {0}")]
    Original(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Original(error)
    }
}

/// What lies of `range` on each side of the source's gap.
fn kept_parts(source: &dyn Source, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let gap = source.gap().unwrap_or(range.end..range.end);
    [
        range.start..range.end.min(gap.start),
        range.start.max(gap.end)..range.end,
    ]
    .into_iter()
    .filter(|part| !part.is_empty())
}
