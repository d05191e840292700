//! Whole originals of tool output, and the ledger that indexes them.
//!
//! An original is a plain file. The ledger is a database that many processes share. Bytes always reach their file
//! before the ledger names them, and leave it after the ledger forgets them, so a crash leaves at worst a stray file,
//! which retention removes.

mod answers;
pub mod batches;
pub mod drafts;
mod error;
mod id;
mod layout;
mod ledger;
mod original;
mod record;
mod results;
mod retention;
mod verify;

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

pub use answers::{AnswerRecord, Role, Usage};
pub use error::{Error, Result};
pub use id::ResultId;
pub use ledger::Durability;
pub use original::{Original, Reader, Spool, Unkept};
pub use record::{Origin, Record, Run, Status, Totals};
pub use retention::{Removed, Retention};
pub use verify::Verdict;

use layout::Layout;
use ledger::Ledger;

/// A handle to one store. Clones share its connection.
#[derive(Clone)]
pub struct Store {
    layout: Arc<Layout>,
    ledger: Arc<Ledger>,
    retention: Retention,
}

impl Store {
    /// Opens the store in `directory`, creating it if need be.
    pub fn open(directory: &Path, retention: Retention) -> Result<Self> {
        let layout = Layout::create(directory)?;
        let ledger = Ledger::embedded(&layout)?;
        Ok(Self { layout: Arc::new(layout), ledger: Arc::new(ledger), retention })
    }

    /// The store's directory, as an absolute path.
    pub fn directory(&self) -> &Path {
        self.layout.root()
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// The plain file that holds an original, or its start if it outgrew [`Retention::max_result`].
    pub fn path_of(&self, id: &ResultId) -> std::path::PathBuf {
        self.layout.original(id)
    }

    /// Where the supervisor of a running command listens.
    pub fn socket_of(&self, id: &ResultId) -> std::path::PathBuf {
        self.layout.socket(id)
    }
}

/// The ledger's clock: milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
