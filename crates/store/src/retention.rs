//! What the store lets go of, and when.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::OnFile;
use crate::ledger::{Session, params};
use crate::{Durability, Error, Result, ResultId, Store, batches, drafts, now_ms};

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A result of at most this size is spared for its first hour: an agent is probably still working with it, and
/// removing it would free little.
const SMALL_BYTES: u64 = 1 << 20;

/// A file younger than this may be about to get its record.
const IN_FLIGHT: Duration = Duration::from_secs(60);

/// How long the id of a removed result is remembered.
const REMEMBER_REMOVED: Duration = DAY.saturating_mul(365);

/// Removals per transaction, so that other writers get their turn during a large sweep.
const REMOVALS_AT_ONCE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// Past this, one result keeps only its start and its true end.
    pub max_result: u64,
    /// Past this, the largest results go. Pinned ones do not count.
    pub max_store: u64,
    pub keep_for: Duration,
    /// How long after its last use something is kept that a conversation or a workspace depends on.
    pub keep_pinned_for: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_result: 2 << 30, max_store: 10 << 30, keep_for: DAY * 14, keep_pinned_for: DAY * 90 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Removed {
    pub results: u64,
    pub bytes: u64,
    /// Those among the results that a conversation or a workspace depended on.
    pub pinned: u64,
}

impl Store {
    /// Applies retention if that is due, sparing `newest`, whose id was just given out. Whoever adds results calls this.
    pub fn tidy(&self, newest: &ResultId) -> Result<()> {
        let now = now_ms();
        let interval = millis(HOUR.min(self.retention.keep_for / 10));
        let due = self.ledger.session(|session| {
            let sql = "SELECT 1 FROM upkeep WHERE abs(?1 - swept_ms) >= ?2 OR capped_bytes > ?3";
            session.first(sql, params![now, interval, self.retention.max_store])
        })?;
        if due.is_some() {
            self.sweep(now, Some(newest))?;
        }
        Ok(())
    }

    /// Applies retention now.
    pub fn prune(&self) -> Result<Removed> {
        self.sweep(now_ms(), None)
    }

    /// Deletes one result, or with no id every result but the running commands, and leaves no trace of its text.
    pub fn purge(&self, only: Option<&ResultId>) -> Result<Removed> {
        let ids = match only {
            Some(id) if self.record(id)?.open => return Err(Error::StillRunning(id.clone())),
            Some(id) => vec![id.clone()],
            None => self.ledger.session(|session| session.column("SELECT id FROM results WHERE open = 0", &[]))?,
        };
        let removed = self.remove(&ids, Removal::Purge)?;
        if only.is_none() {
            self.remove_strays()?;
            drafts::expire(self, now_ms())?;
        }
        self.ledger.scrub()?;
        Ok(removed)
    }

    fn sweep(&self, now: u64, spared: Option<&ResultId>) -> Result<Removed> {
        let before = |age| now.saturating_sub(millis(age));
        let (old, old_pinned) = (before(self.retention.keep_for), before(self.retention.keep_pinned_for));
        let mut doomed = self.ledger.transaction(Durability::Written, |session| {
            session.execute("UPDATE upkeep SET swept_ms = ?1", params![now])?;
            session.execute("DELETE FROM removed WHERE removed_ms < ?1", params![before(REMEMBER_REMOVED)])?;
            batches::expire(session, old_pinned)?;
            let sql = "SELECT id FROM results WHERE open = 0 AND (used_ms < ?1 AND pinned = 0 OR used_ms < ?2 AND pinned = 1)";
            session.column::<ResultId>(sql, params![old, old_pinned])
        })?;
        doomed.extend(self.ledger.session(|session| self.over_cap(session, old, before(HOUR), spared))?);
        doomed.retain(|id| Some(id) != spared);
        let removed = self.remove(&doomed, Removal::Expire { pinned_before: old_pinned })?;
        self.remove_strays()?;
        drafts::expire(self, old_pinned)?;
        Ok(removed)
    }

    /// The largest results, as many as bring those that were used since `old` under the cap.
    fn over_cap(
        &self,
        session: &mut dyn Session,
        old: u64,
        young: u64,
        spared: Option<&ResultId>,
    ) -> Result<Vec<ResultId>> {
        const CAPPED: &str = "FROM results WHERE open = 0 AND pinned = 0 AND used_ms >= ?1";
        let total = format!("SELECT CAST(coalesce(sum(disk_bytes), 0) AS BIGINT) {CAPPED}");
        let mut bytes = session.column::<u64>(&total, params![old])?[0];
        let mut doomed = Vec::new();
        if bytes <= self.retention.max_store {
            return Ok(doomed);
        }
        // Some room is left, so that a full store is not swept for every new result.
        let target = self.retention.max_store - self.retention.max_store / 50;
        let largest = format!(
            "SELECT id, disk_bytes {CAPPED} AND (disk_bytes > ?2 OR used_ms < ?3) ORDER BY disk_bytes DESC, sequence"
        );
        for mut row in session.query(&largest, params![old, SMALL_BYTES, young])? {
            let (id, size): (ResultId, u64) = (row.take()?, row.take()?);
            if bytes <= target {
                break;
            }
            // The spared result counts as gone, so that nothing smaller pays for it. The next sweep takes it.
            bytes = bytes.saturating_sub(size);
            doomed.extend((Some(&id) != spared).then_some(id));
        }
        Ok(doomed)
    }

    fn remove(&self, ids: &[ResultId], removal: Removal) -> Result<Removed> {
        let mut removed = Removed::default();
        for some in ids.chunks(REMOVALS_AT_ONCE) {
            let gone =
                self.ledger.transaction(Durability::Written, |session| forget(session, some, removal, &mut removed))?;
            gone.into_iter().try_for_each(|id| self.layout.remove(id))?;
        }
        let recount = "UPDATE upkeep SET capped_bytes =
            (SELECT coalesce(sum(disk_bytes), 0) FROM results WHERE open = 0 AND pinned = 0)";
        self.ledger.session(|session| session.execute(recount, &[]))?;
        Ok(removed)
    }

    /// Removes the files that a crash left without a record.
    fn remove_strays(&self) -> Result<()> {
        let known = self.ledger.session(|session| session.column("SELECT id FROM results", &[]))?;
        let known: HashSet<ResultId> = known.into_iter().collect();
        let directory = self.layout.originals();
        for entry in fs::read_dir(&directory).on("list", &directory)?.flatten() {
            let id = entry.path().file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            let Some(id) = id.filter(|id| !known.contains(id)) else { continue };
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            let old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= IN_FLIGHT));
            if old && !self.layout.has_writer(&id) && self.select("WHERE id = ?1", params![&id])?.is_empty() {
                self.layout.remove(&id)?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Removal {
    Purge,
    /// A result that was pinned since it was chosen stays, unless its last use was before this.
    Expire {
        pinned_before: u64,
    },
}

/// Takes results out of the ledger, and returns those whose files can go.
fn forget<'a>(
    session: &mut dyn Session,
    ids: &'a [ResultId],
    removal: Removal,
    removed: &mut Removed,
) -> Result<Vec<&'a ResultId>> {
    let (purged, pinned_before) = match removal {
        Removal::Purge => (true, i64::MAX as u64),
        Removal::Expire { pinned_before } => (false, pinned_before),
    };
    let mut gone = Vec::new();
    for id in ids {
        let delete = "DELETE FROM results WHERE id = ?1 AND (pinned = 0 OR used_ms < ?2) RETURNING disk_bytes, pinned";
        let Some(mut row) = session.first(delete, params![id, pinned_before])? else { continue };
        session.execute(
            "INSERT INTO removed (id, purged, removed_ms) VALUES (?1, ?2, ?3)",
            params![id, purged, now_ms()],
        )?;
        removed.results += 1;
        removed.bytes += row.take::<u64>()?;
        removed.pinned += row.take::<u64>()?;
        gone.push(id);
    }
    Ok(gone)
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(i64::MAX as u128) as u64
}
