//! What readers were shown and what they missed, as numbers and as one HTML page.
//!
//! ```
//! use toolspool_records::Origin;
//! use toolspool_report::{Options, Report, Stats};
//! use toolspool_results::{Door, Results};
//! use toolspool_store::Store;
//! # let directory = tempfile::tempdir()?;
//!
//! let store = Store::open(directory.path(), Default::default())?;
//! let results = Results::new(store.clone(), Door::Cli { store: None }, Default::default());
//! let output = "All work and no play.\n".repeat(10_000);
//! let answer = results.view(Origin::default(), output.as_bytes())?;
//!
//! let stats = Stats::of(&store, None)?;
//! assert_eq!(stats.total.saved(), 220_000 - answer.text.len() as i64);
//!
//! let report = Report::of(&results, &Options::default())?;
//! assert_eq!(report.id, answer.receipt.id);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod comparison;
mod entry;
mod page;
mod ranges;
mod report;
mod secrets;
mod staged;
mod stats;
mod withheld;
mod words;

use std::io;

pub use report::{Options, Report};
pub use stats::{DayTally, Stats, Tally, ToolTally};

/// A sandboxed command can tamper with the store that it writes, so nothing outside the sandbox
/// opens that store. The stats and the report say so in these words.
pub const SANDBOX_NOTICE: &str =
    "Commands that ran in a client's sandbox have their own store, and are left out.";

/// A `Result` whose error is this crate's [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the stats or the report could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed, or it does not have the result that was named.
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
    /// Reading the stored bytes of a result failed.
    #[error("cannot read the original: {0}")]
    Original(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Original(error)
    }
}
