//! Deleting results: first from the ledger, and then their originals.

use std::collections::HashSet;

use serde::Serialize;
use toolspool_records::{Durability, ResultId, now_ms};

use crate::cap;
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::store::Store;

/// A large removal takes several transactions, so that other writers get their turn.
const MAX_REMOVALS_PER_TRANSACTION: usize = 500;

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

/// Why results are removed.
#[derive(Clone, Copy)]
pub(crate) enum Reason {
    /// An operator asked for it.
    Purged,
    /// A sweep chose the results.
    Expired {
        /// A result may have been pinned since the sweep chose it. A pinned result is removed only
        /// if its last use was before this time.
        pinned_cutoff_ms: u64,
    },
}

impl Store {
    /// Deletes one result, and leaves no trace of its text. Without an id, this deletes every
    /// result except those of running commands, and the workspace's history too.
    pub fn purge(&self, only: Option<&ResultId>) -> Result<Removed> {
        self.layout.reserve().retry_if_full(|| {
            let removed = match only {
                Some(id) => self.purge_one(id)?,
                None => self.purge_all()?,
            };
            self.ledger.scrub()?;
            Ok(removed)
        })
    }

    fn purge_one(&self, id: &ResultId) -> Result<Removed> {
        let ids = std::slice::from_ref(id);
        match self.record(id) {
            Ok(record) if record.open => Err(Error::StillRunning(id.clone())),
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
        let sql = "SELECT id FROM results WHERE open = 0";
        let ids: Vec<ResultId> = self.ledger.column(sql, &[])?;
        let removed = self.remove(&ids, Reason::Purged)?;
        self.remove_orphans()?;
        self.expire_workspace_history(now_ms())?;
        Ok(removed)
    }

    /// Removes results with their originals, and recounts what is left toward the cap.
    pub(crate) fn remove(&self, ids: &[ResultId], reason: Reason) -> Result<Removed> {
        let durability = self.durability_for_ids(Durability::Written);
        let mut removed = Removed::default();
        for chunk in ids.chunks(MAX_REMOVALS_PER_TRANSACTION) {
            let deleted = self.ledger.transaction(durability, |session| {
                delete_records(session, chunk, reason, &mut removed)
            })?;
            self.storage.remove_all(&deleted)?;
        }
        self.ledger.session(cap::recount)?;
        Ok(removed)
    }

    /// Removes the originals that a crash left without a record.
    pub(crate) fn remove_orphans(&self) -> Result<()> {
        self.storage.remove_orphans(&|mut ids| {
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

/// Deletes results from the ledger, adds them to `removed`, and returns the ids that were deleted.
/// The answers, texts and replacements of a result go with it, through their foreign keys.
fn delete_records(
    session: &mut dyn Session,
    ids: &[ResultId],
    reason: Reason,
    removed: &mut Removed,
) -> Result<Vec<ResultId>> {
    let pinned_cutoff_ms = match reason {
        Reason::Purged => i64::MAX as u64,
        Reason::Expired { pinned_cutoff_ms } => pinned_cutoff_ms,
    };
    let delete = "DELETE FROM results WHERE id IN ({list}) AND (pinned = 0 OR used_ms < ?1)
        RETURNING id, disk_bytes, pinned";
    let deleted = session.rows_in(delete, params![pinned_cutoff_ms], ids, |mut row| {
        let id: ResultId = row.take()?;
        removed.results += 1;
        removed.bytes += row.take::<u64>()?;
        removed.pinned += row.take::<u64>()?;
        Ok(id)
    })?;

    let is_purge = matches!(reason, Reason::Purged);
    for id in &deleted {
        session.defer(INSERT_REMOVED, params![id, is_purge, now_ms()])?;
    }
    Ok(deleted)
}
