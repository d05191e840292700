//! Adding results to the store.

use toolspool_records::{Durability, Origin, Record};

use super::rows::{Pinned, insert_record};
use crate::error::Result;
use crate::original::spool::Spool;
use crate::store::Store;

#[doc(hidden)]
impl Store {
    /// Starts an original. The ledger learns of it through [`Self::add`].
    pub fn spool(&self) -> Result<Spool> {
        self.ledger.ensure_exists()?;
        self.storage.spool(self.retention.max_result)
    }

    /// Removes the original of a spool that will get no record.
    pub fn discard(&self, spool: &Spool) -> Result<()> {
        self.storage.remove_all(std::slice::from_ref(spool.id()))
    }

    /// Stores and records an original that is in memory. It is stored whole, whatever its size.
    pub fn put(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record> {
        self.ledger.ensure_exists()?;
        let record = self.storage.write(origin, bytes, durability)?;
        let durability = self.durability_for_ids(durability);
        self.ledger.transaction(durability, |session| {
            insert_record(session, &record, Pinned::No)
        })?;
        Ok(record)
    }

    /// Records an original, whose spool must still be alive. If the record cannot be written, the
    /// original is removed.
    pub fn add(&self, record: &Record) -> Result<()> {
        self.storage.publish(record)?;

        let durability = self.durability_for_ids(Durability::Written);
        let added = self.ledger.transaction(durability, |session| {
            insert_record(session, record, Pinned::No)
        });
        if added.is_err() {
            let _ = self.storage.remove_all(std::slice::from_ref(&record.id));
        }
        added
    }
}
