//! Copying an embedded store, the *source*, into a shared one, the *target*.
//!
//! The copy may be run again, and then copies only what is new.

mod batches;
mod results;
mod rows;

use serde::Serialize;
use toolspool_records::{Durability, ResultId};

use self::batches::{Outcome, copy_batch};
use self::results::copy_results;
use self::rows::{IDS_PER_PAGE, IdPages, insert_rows, query_values};
use crate::cap;
use crate::error::{Error, Result};
use crate::ledger::value::{Value, params};
use crate::removal::INSERT_REMOVED;
use crate::store::Store;

/// What [`Store::migrate_to`] has done.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Migrated {
    /// The number of results that were new to the shared store.
    pub results: u64,
    /// The size of their originals.
    pub bytes: u64,
    /// The number of batches that were new, or had taken steps since the last copy.
    pub batches: u64,
    /// The number of batches that took different steps in the shared store. They stay as they are
    /// in the shared store.
    pub decided_there: u64,
    /// The number of commands that are still running. They are not copied.
    pub running: u64,
    /// One line for each original that could not be read. Its record was copied, so its view and
    /// its stub still work, and the next run tries the original again.
    pub problems: Vec<String>,
}

impl Store {
    /// Copies the results, the guard's records and the usage of this embedded store to a shared
    /// one. `progress` is called now and then with the totals so far.
    ///
    /// The copying does not change this store. But if the store had an older format, opening it has
    /// already upgraded it, so an older toolspool can no longer use it.
    pub fn migrate_to(
        &self,
        target: &Self,
        mut progress: impl FnMut(&Migrated),
    ) -> Result<Migrated> {
        let objects = match &target.shared {
            Some(shared) if !self.is_shared() => &shared.objects,
            _ => {
                return Err(Error::Setting(
                    "a migration goes from an embedded store to a shared one".into(),
                ));
            }
        };
        target.reach_originals()?;

        let mut migrated = Migrated {
            running: self.running()?.len() as u64,
            ..Migrated::default()
        };
        // A batch that is staged from now on is left for the next run, since this run may miss
        // its results.
        let sql = "SELECT coalesce(max(sequence), 0) FROM batches";
        let last_batch: i64 = self.ledger.column(sql, &[])?[0];

        let mut pages = IdPages::new(&self.ledger, "results", "open = 0");
        while let Some(ids) = pages.next_page()? {
            let copied = copy_results(self, target, objects, ids)?;
            migrated.results += copied.results;
            migrated.bytes += copied.bytes;
            migrated.problems.extend(copied.problems);
            progress(&migrated);
        }

        let mut pages = IdPages::new(
            &self.ledger,
            "batches",
            &format!("sequence <= {last_batch}"),
        );
        while let Some(ids) = pages.next_page()? {
            for id in &ids {
                match copy_batch(&self.ledger, &target.ledger, id)? {
                    Outcome::Copied => migrated.batches += 1,
                    Outcome::Diverged => migrated.decided_there += 1,
                    Outcome::UpToDate => {}
                }
            }
            progress(&migrated);
        }

        repeat_purges(self, target)?;
        // Copying a batch can pin or unpin results, which changes what counts toward the cap.
        target.ledger.session(cap::recount)?;
        copy_removed_ids_and_usage(self, target)?;
        Ok(migrated)
    }
}

/// Purges from the target what an earlier run copied, and an operator has since purged from the
/// source.
fn repeat_purges(source: &Store, target: &Store) -> Result<()> {
    let sql = "SELECT id FROM removed WHERE purged = 1";
    let purged: Vec<ResultId> = source.ledger.column(sql, &[])?;
    for ids in purged.chunks(IDS_PER_PAGE as usize) {
        for id in target.ids_in_table("results", ids)? {
            target.purge(Some(&id))?;
        }
    }
    Ok(())
}

/// This is the last step. Its commit is synchronous, which makes all earlier commits durable too.
fn copy_removed_ids_and_usage(source: &Store, target: &Store) -> Result<()> {
    const USAGE_COLUMNS: &str = "day, tool, answers, produced, shown, read_back,
        client_cuts, client_cut_bytes, failures_shown";

    let select = |sql: &str| {
        source
            .ledger
            .session(|session| query_values(session, sql, &[]))
    };
    let removed = select("SELECT id, purged, removed_ms FROM removed")?;
    let mut usage = select(&format!("SELECT {USAGE_COLUMNS} FROM usage"))?;
    let shard = usage_shard_of(source)?;
    for row in &mut usage {
        row.push(Value::from(shard));
    }

    target.ledger.transaction(Durability::Synced, |session| {
        for row in &removed {
            session.defer(INSERT_REMOVED, row)?;
        }
        session.defer("DELETE FROM usage WHERE lane = ?1", params![shard])?;
        insert_rows(session, "usage", &format!("{USAGE_COLUMNS}, lane"), &usage)?;
        // PostgreSQL flushes its log only for a transaction that has written something.
        session.defer("UPDATE format SET version = version", &[])
    })
}

/// The shard of the target's `usage` that holds the usage of `source`.
///
/// The number is negative, so no connection uses it. It comes from the source's random name, so a
/// second copy replaces the rows of the first, and leaves those of other sources alone.
fn usage_shard_of(source: &Store) -> Result<i64> {
    let name: u64 = source.ledger.column("SELECT name FROM upkeep", &[])?[0];
    Ok(-1 - (name >> 2).cast_signed())
}
