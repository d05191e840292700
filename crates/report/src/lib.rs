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

pub use report::{Options, Report};
pub use stats::{DayTally, Stats, Tally, ToolTally};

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
