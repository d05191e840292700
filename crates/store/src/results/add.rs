//! Adding results to the store.

use toolspool_records::{Durability, Origin, Record};

use super::rows::{Pinned, insert_record};
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::original::spool::Spool;
use crate::store::Store;

/// An agent that has this many commands running has lost track of them.
const MAX_RUNNING: usize = 64;

#[doc(hidden)]
impl Store {
    /// Starts an original. The ledger learns of it through [`Self::add`].
    pub fn spool(&self) -> Result<Spool> {
        self.ledger.ensure_exists()?;
        self.storage.spool(self.retention.max_result)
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

    /// Records an original, whose spool must still be alive. An open result is refused when too
    /// many commands are running. If the record cannot be written, the original is removed.
    pub fn add(&self, record: &Record) -> Result<()> {
        self.storage.publish(record)?;

        let durability = self.durability_for_ids(Durability::Written);
        let added = self.ledger.transaction(durability, |session| {
            if record.open {
                check_room_for_command(session)?;
            }
            insert_record(session, record, Pinned::No)
        });
        if added.is_err() {
            let _ = self.storage.remove_all(std::slice::from_ref(&record.id));
        }
        added
    }
}

fn check_room_for_command(session: &mut dyn Session) -> Result<()> {
    let sql = "SELECT count(*) FROM results WHERE open = 1";
    let running: u64 = session.column(sql, &[])?[0];
    if running >= MAX_RUNNING as u64 {
        return Err(Error::TooManyCommands(MAX_RUNNING));
    }
    Ok(())
}
