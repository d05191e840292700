//! Deleting results: first from the ledger, and then their originals.

use std::collections::HashSet;
use std::ops::Add;
use std::time::Duration;

use serde::Serialize;
use toolspool_records::{Durability, ResultId, now_ms};

use crate::cap;
use crate::error::{Error, Result};
use crate::layout::Writer;
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::store::Store;

/// A large removal takes several transactions, so that other writers get their turn.
const MAX_REMOVALS_PER_TRANSACTION: usize = 8192;

/// A transaction needs room for every page that it changes, so on a full disk they are small.
const MAX_REMOVALS_ON_FULL_DISK: usize = 16;

/// The SQL condition for the rows of `results` that a removal takes. See [`Reason::cutoff_ms`].
const IS_CHOSEN: &str = "id IN ({list}) AND (pinned = 0 OR used_ms < ?1)";

/// Remembers the id of a removed result. Its parameters are the columns of `removed`, in order.
pub(crate) const INSERT_REMOVED: &str =
    "INSERT INTO removed (id, purged, removed_ms) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";

/// What a prune or a purge removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Removed {
    /// The number of results.
    pub results: u64,
    /// The size of their originals.
    pub bytes: u64,
    /// How many of the results were pinned, which means that a conversation depended on them.
    pub pinned: u64,
}

impl Add for Removed {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            results: self.results + other.results,
            bytes: self.bytes + other.bytes,
            pinned: self.pinned + other.pinned,
        }
    }
}

/// Why results are removed.
#[derive(Clone, Copy)]
pub(crate) enum Reason {
    /// An operator asked for it.
    Purged,
    /// A sweep chose the results.
    Expired {
        /// A result may have been pinned since the sweep chose it, so its age is checked again.
        pinned_cutoff_ms: u64,
    },
}

impl Reason {
    /// A pinned result is removed only if its last use was before this time.
    fn cutoff_ms(self) -> u64 {
        match self {
            Self::Purged => i64::MAX as u64,
            Self::Expired { pinned_cutoff_ms } => pinned_cutoff_ms,
        }
    }
}

impl Store {
    /// Deletes one result, with the copies that the guard is known to have made of it. Without an
    /// id, this deletes every result except those of running commands, and the workspace's history
    /// too.
    pub fn purge(&self, only: Option<&ResultId>) -> Result<Removed> {
        self.layout.reserve().lend(|| {
            let removed = match only {
                Some(id) => self.purge_one(id)?,
                None => self.purge_all()?,
            };
            self.ledger.scrub()?;
            Ok(removed)
        })
    }

    fn purge_one(&self, id: &ResultId) -> Result<Removed> {
        // The result goes first, since on a full disk the rest needs the room that it leaves. The
        // workspace's copies may have outlived it, so they go even if it is not found.
        let removed = self.purge_result(id);
        self.purge_workspace_history_of(id)?;

        let copies = self.copies_of(id)?;
        if copies.is_empty() {
            return removed;
        }
        match removed {
            Ok(removed) => Ok(removed + self.remove(&copies, Reason::Purged)?),
            // The guard's copies are pinned, so they can outlive the result too.
            Err(Error::Expired(_)) => self.remove(&copies, Reason::Purged),
            Err(error) => Err(error),
        }
    }

    fn purge_result(&self, id: &ResultId) -> Result<Removed> {
        let ids = std::slice::from_ref(id);
        match self.record(id) {
            // A command whose files are gone may never be known to have ended, so it can be purged.
            Ok(record) if record.open && self.layout.writer(id) != Writer::WithoutFiles => {
                Err(Error::StillRunning(id.clone()))
            }
            Ok(_) => self.remove(ids, Reason::Purged),
            // An earlier purge may have failed after it changed the ledger, so this one finishes
            // the work.
            Err(Error::Purged(_)) => {
                self.storage.remove_all(ids)?;
                self.ledger.session(cap::recount)?;
                Ok(Removed::default())
            }
            Err(error) => Err(error),
        }
    }

    fn purge_all(&self) -> Result<Removed> {
        let sql = "SELECT id FROM results WHERE open = 0 ORDER BY id";
        let ids: Vec<ResultId> = self.ledger.column(sql, &[])?;
        let removed = self.remove(&ids, Reason::Purged)?;
        self.remove_orphans(Duration::ZERO)?;
        self.expire_workspace_history(now_ms())?;
        Ok(removed)
    }

    /// Removes results with their originals, and recounts what is left toward the cap.
    pub(crate) fn remove(&self, ids: &[ResultId], reason: Reason) -> Result<Removed> {
        let mut removed = Removed::default();
        for chunk in ids.chunks(MAX_REMOVALS_PER_TRANSACTION) {
            match self.remove_chunk(chunk, reason, &mut removed) {
                Err(Error::LedgerFull(_)) => {
                    self.remove_on_full_disk(chunk, reason, &mut removed)?
                }
                outcome => outcome?,
            }
        }
        match self.ledger.session(cap::recount) {
            // A total that is too high does no harm.
            Ok(()) | Err(Error::LedgerFull(_)) => Ok(removed),
            Err(error) => Err(error),
        }
    }

    fn remove_chunk(&self, ids: &[ResultId], reason: Reason, removed: &mut Removed) -> Result<()> {
        let durability = self.durability_for_ids(Durability::Written);
        let deleted = self
            .ledger
            .transaction(durability, |session| delete_records(session, ids, reason))?;

        let mut deleted_ids = Vec::new();
        for result in deleted {
            removed.results += 1;
            removed.bytes += result.disk_bytes;
            removed.pinned += u64::from(result.was_pinned);
            deleted_ids.push(result.id);
        }
        self.storage.remove_all(&deleted_ids)
    }

    /// Removes the originals before their records, which gives the ledger room to be written. A
    /// crash in between leaves records that the same purge or prune removes when it is run again.
    fn remove_on_full_disk(
        &self,
        ids: &[ResultId],
        reason: Reason,
        removed: &mut Removed,
    ) -> Result<()> {
        let select = format!("SELECT id FROM results WHERE {IS_CHOSEN}");
        let chosen: Vec<ResultId> = self.ledger.session(|session| {
            session.rows_in(&select, params![reason.cutoff_ms()], ids, |mut row| {
                row.take()
            })
        })?;
        self.storage.remove_all(&chosen)?;

        for chunk in chosen.chunks(MAX_REMOVALS_ON_FULL_DISK) {
            if self.remove_chunk(chunk, reason, removed).is_err() {
                // Emptying the write-ahead log gives its room back.
                self.ledger.scrub()?;
                self.remove_chunk(chunk, reason, removed)?;
            }
        }
        Ok(())
    }

    /// Removes the originals that a crash left without a record. For `grace`, see
    /// [`crate::storage::Storage::remove_orphans`].
    pub(crate) fn remove_orphans(&self, grace: Duration) -> Result<()> {
        self.storage.remove_orphans(grace, &|mut ids| {
            let recorded = self.ids_in_table("results", &ids)?;
            ids.retain(|id| !recorded.contains(id));
            Ok(ids)
        })
    }

    /// The members of `ids` that have a row in `table`, which is `results` or `removed`.
    pub(crate) fn ids_in_table(&self, table: &str, ids: &[ResultId]) -> Result<HashSet<ResultId>> {
        let sql = format!("SELECT id FROM {table} WHERE id IN ({{list}})");
        let found = self.ledger.rows_in(&sql, ids, |mut row| row.take())?;
        Ok(found.into_iter().collect())
    }
}

/// A result whose record has been deleted.
struct Deleted {
    id: ResultId,
    disk_bytes: u64,
    was_pinned: bool,
}

/// Deletes results from the ledger. The answers, texts and replacements of a result go with it,
/// through their foreign keys.
fn delete_records(
    session: &mut dyn Session,
    ids: &[ResultId],
    reason: Reason,
) -> Result<Vec<Deleted>> {
    let delete = format!("DELETE FROM results WHERE {IS_CHOSEN} RETURNING id, disk_bytes, pinned");
    let deleted = session.rows_in(&delete, params![reason.cutoff_ms()], ids, |mut row| {
        Ok(Deleted {
            id: row.take()?,
            disk_bytes: row.take()?,
            was_pinned: row.take()?,
        })
    })?;

    let is_purge = matches!(reason, Reason::Purged);
    let removed_ms = now_ms();
    for result in &deleted {
        session.defer(INSERT_REMOVED, params![&result.id, is_purge, removed_ms])?;
    }
    Ok(deleted)
}
