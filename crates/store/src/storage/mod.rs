//! Where originals are stored: in the directory of an embedded store, or in an object store.

mod directory;
#[cfg(feature = "shared-store")]
pub(crate) mod objects;

use std::time::Duration;

use toolspool_records::{Durability, Origin, Record, ResultId};

use crate::error::Result;
use crate::original::snapshot::Original;
use crate::original::spool::Spool;
use crate::original::unstored::Unstored;

/// The search for orphans looks up this many ids in the ledger at a time.
const MAX_IDS_PER_LOOKUP: usize = 1024;

/// Asks the ledger about some ids, and returns the ones that have no record.
pub(crate) type FilterUnrecorded<'a> = &'a dyn Fn(Vec<ResultId>) -> Result<Vec<ResultId>>;

/// A place that holds originals. The caller keeps their records in the ledger.
pub(crate) trait Storage: Send + Sync {
    /// Starts an original, of which at most `max_bytes` will be stored.
    fn spool(&self, max_bytes: u64) -> Result<Spool>;

    /// Puts what a live spool has written where every reader can find it.
    fn publish(&self, record: &Record) -> Result<()>;

    /// Writes an original that is in memory. It is stored whole, whatever its size.
    fn write(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record>;

    /// Writes several originals whole. They become durable in the background.
    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)>;

    /// Opens an original, followed by `unstored`. `find_record` looks its record up in the ledger.
    fn open(
        &self,
        id: &ResultId,
        find_record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original>;

    /// Removes originals. An id that has none is not an error.
    fn remove_all(&self, ids: &[ResultId]) -> Result<()>;

    /// Removes orphans, which are the originals that a crash left without a record.
    ///
    /// A copy of a shared ledger, such as a restored backup, has the same bucket as the ledger. What
    /// looks like an orphan to one may belong to the other, so a bucket keeps it for `grace`.
    fn remove_orphans(&self, grace: Duration, filter_unrecorded: FilterUnrecorded) -> Result<()>;
}

/// Originals that are being made durable in the background.
#[derive(Default)]
pub struct Syncing {
    /// Each function waits for one piece of the background work.
    waits: Vec<Box<dyn FnOnce() -> Result<()> + Send>>,
}

impl Syncing {
    /// Waits until all the originals are durable.
    pub(crate) fn wait(self) -> Result<()> {
        for wait in self.waits {
            wait()?;
        }
        Ok(())
    }
}
