//! Whole originals of tool output, and the ledger that indexes them.
//!
//! An original is a plain file. The ledger is a database that many processes share. An original is
//! written before the ledger names it, and is removed after the ledger has forgotten it. So a crash
//! leaves at worst an orphaned file, one without a record, which retention removes later.
//!
//! With the feature `shared-store`, the ledger can be in PostgreSQL and the originals in an object
//! store. Only the modules `ledger` and `storage` have a backend for each kind of store. The code
//! above them is written once for both.

// No module imports from a group that is listed after its own.

// Settings and helpers.
mod error;
mod files;
mod layout;
#[cfg(feature = "shared-store")]
mod network;
mod reserve;
mod retention;
mod room;
mod scheme;
mod tenant;

// The database, and the format of one original.
mod ledger;
mod original;

// The places that hold originals.
mod storage;

// The handle, and the accounts that retention keeps in the ledger.
mod cap;
mod clock;
mod store;

// The records of results, of answers and of the workspace.
mod answers;
mod drafts;
mod results;

// The guard's records, and the deletion of results.
mod batches;
mod removal;

// Work on a whole store.
#[cfg(feature = "shared-store")]
mod shared;
mod sweep;
mod verify;

pub use answers::NewAnswer;
pub use drafts::content::ContentsHold;
pub use drafts::mount::{MountLedger, MountLock};
pub use error::{Error, Result};
pub use ledger::sqlite::ForkPause;
pub use original::reader::Reader;
pub use original::snapshot::Original;
pub use original::spool::Spool;
pub use original::unstored::Unstored;
pub use removal::Removed;
pub use retention::Retention;
pub use scheme::is_postgres;
#[cfg(feature = "shared-store")]
pub use shared::{Shared, migrate::Migrated};
pub use storage::Syncing;
pub use store::Store;
pub use tenant::Tenant;
pub use verify::Verdict;
