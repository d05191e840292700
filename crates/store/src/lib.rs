//! Whole originals of tool output, and the ledger that indexes them.
//!
//! An original is a plain file. The ledger is a database that many processes share. Bytes always reach their file
//! before the ledger names them, and leave it after the ledger forgets them, so a crash leaves at worst a stray file,
//! which retention removes.
//!
//! With the feature `shared-store`, the ledger can be in PostgreSQL and the originals in an object store. Only the two
//! seams differ, `Ledger` and `Originals`: all else is written once.

mod answers;
mod batches;
mod clock;
mod drafts;
mod error;

mod layout;
mod ledger;
mod original;
mod originals;

mod reserve;
mod results;
mod retention;
#[cfg(feature = "shared-store")]
mod shared;
mod tenant;
mod verify;

use std::path::Path;
use std::sync::Arc;

pub use answers::NewAnswer;
pub use drafts::{ContentsHold, MountLedger, MountLock};
pub use error::{Error, Result};

pub use original::{Original, Reader, Spool, Unstored};
pub use originals::Syncing;
pub use retention::{Removed, Retention};
#[cfg(feature = "shared-store")]
pub use shared::{Migrated, Shared};
pub use tenant::Tenant;
pub use verify::Verdict;

use layout::Layout;
use ledger::Ledger;
use originals::Originals;
use toolspool_records::{
    AnswerRecord, Durability, Origin, Record, ResultId, Role, Run, Shown, Status, Totals, Usage,
    now_ms,
};

/// A handle to one store. Clones share its connection.
#[derive(Clone)]
pub struct Store {
    layout: Arc<Layout>,
    ledger: Arc<Ledger>,
    originals: Arc<dyn Originals>,
    retention: Retention,
    #[cfg(feature = "shared-store")]
    shared: Option<Arc<shared::Share>>,
}

impl Store {
    /// Opens the embedded store in `directory`, creating it if need be.
    pub fn open(directory: &Path, retention: Retention) -> Result<Self> {
        let layout = Arc::new(Layout::create(directory)?);
        Ok(Self {
            ledger: Arc::new(layout.reserve().drawn_on(|| Ledger::embedded(&layout))?),
            originals: layout.clone(),
            layout,
            retention,
            #[cfg(feature = "shared-store")]
            shared: None,
        })
    }

    /// Whether there is an embedded store in `directory`.
    pub fn is_in(directory: &Path) -> bool {
        Layout::is_in(directory)
    }

    /// The URL of a shared store, without its password. Such a store has no directory, files or sockets.
    pub fn url(&self) -> Option<&str> {
        #[cfg(feature = "shared-store")]
        if let Some(shared) = &self.shared {
            return Some(&shared.url);
        }
        None
    }

    pub fn is_shared(&self) -> bool {
        self.url().is_some()
    }

    /// Refuses a shared store for `what`, which is a plural.
    pub fn embedded(&self, what: &'static str) -> Result<&Self> {
        if self.is_shared() {
            Err(Error::NotEmbedded(what))
        } else {
            Ok(self)
        }
    }

    /// An embedded store's directory, as an absolute path.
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

/// Whether a URL with this scheme names a shared store.
pub fn is_postgres(scheme: &str) -> bool {
    ["postgres", "postgresql"]
        .iter()
        .any(|known| scheme.trim().eq_ignore_ascii_case(known))
}
