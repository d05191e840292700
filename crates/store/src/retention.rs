//! What the store lets go of, and when.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::{Boot, Now, millis};
use crate::ledger::{Session, params};
use crate::{Durability, Error, Result, ResultId, Store, batches, drafts, now_ms};

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A result of at most this size is spared for its first hour: an agent is probably still working with it, and
/// removing it would free little.
const SMALL_BYTES: u64 = 1 << 20;

/// Between the sweeps of a shared store that is over its cap, or else each replica would make its own.
const SHARED_PAUSE: Duration = Duration::from_secs(60);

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
        Self {
            max_result: 2 << 30,
            max_store: 10 << 30,
            keep_for: DAY * 14,
            keep_pinned_for: DAY * 90,
        }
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
        let now = self.ledger.now_ms()?;
        let interval = millis(HOUR.min(self.retention.keep_for / 10));
        let due = self.ledger.session(|session| {
            let sql = "SELECT swept_ms FROM upkeep WHERE abs(?1 - swept_ms) >= ?2
                OR capped_bytes > ?3 AND abs(?1 - swept_ms) >= ?4";
            let pause = if self.is_shared() {
                millis(SHARED_PAUSE)
            } else {
                0
            };
            session.first(sql, params![now, interval, self.retention.max_store, pause])
        })?;
        let Some(swept_ms) = due.map(|mut row| row.take::<u64>()).transpose()? else {
            return Ok(());
        };
        self.sweep(self.start_sweep(now)?, Some(newest))?;
        // Listing a bucket is slow, and is charged for.
        if self.is_shared() && swept_ms / millis(DAY) == now / millis(DAY) {
            Ok(())
        } else {
            self.remove_strays()
        }
    }

    /// Applies retention now, and believes the wall clock.
    pub fn prune(&self) -> Result<Removed> {
        let removed = self.layout.reserve().drawn_on(|| {
            let now = self.start_sweep(self.ledger.now_ms()?)?;
            self.sweep(Now::at(now.ms), None)
        })?;
        self.remove_strays().map(|()| removed)
    }

    /// Deletes one result, or with no id every result but the running commands, and leaves no trace of its text.
    pub fn purge(&self, only: Option<&ResultId>) -> Result<Removed> {
        self.layout.reserve().drawn_on(|| self.purge_once(only))
    }

    fn purge_once(&self, only: Option<&ResultId>) -> Result<Removed> {
        let ids = match only {
            // An earlier purge may have failed between the ledger and the files.
            Some(id) if matches!(self.record(id), Err(Error::Purged(_))) => {
                self.originals.remove_all(std::slice::from_ref(id))?;
                Vec::new()
            }
            Some(id) if self.record(id)?.open => return Err(Error::StillRunning(id.clone())),
            Some(id) => vec![id.clone()],
            None => self
                .ledger
                .session(|session| session.column("SELECT id FROM results WHERE open = 0", &[]))?,
        };
        let removed = self.remove(&ids, Removal::Purge)?;
        if only.is_none() {
            self.remove_strays()?;
            self.expire_drafts(now_ms())?;
        }
        self.ledger.scrub()?;
        Ok(removed)
    }

    fn start_sweep(&self, now_ms: u64) -> Result<Now> {
        // A shared ledger is swept from many machines, and checks their clocks against its own.
        let boot = (!self.is_shared()).then(Boot::current).flatten();
        let longest = self
            .retention
            .keep_for
            .max(self.retention.keep_pinned_for)
            .max(REMEMBER_REMOVED);
        self.ledger.transaction(Durability::Written, |session| {
            Now::of_sweep(session, now_ms, boot, longest)
        })
    }

    fn sweep(&self, now: Now, spared: Option<&ResultId>) -> Result<Removed> {
        let (old, old_pinned) = (
            now.before(self.retention.keep_for),
            now.before(self.retention.keep_pinned_for),
        );
        let mut doomed = self.ledger.transaction(Durability::Written, |session| {
            session.defer("DELETE FROM removed WHERE removed_ms < ?1", params![now.before(REMEMBER_REMOVED)])?;
            batches::expire(session, old_pinned)?;
            let sql = "SELECT id FROM results WHERE open = 0 AND (used_ms < ?1 AND pinned = 0 OR used_ms < ?2 AND pinned = 1)";
            session.column::<ResultId>(sql, params![old, old_pinned])
        })?;
        doomed.extend(
            self.ledger
                .session(|session| self.over_cap(session, old, now.before(HOUR), spared))?,
        );
        doomed.retain(|id| Some(id) != spared);
        let removed = self.remove(
            &doomed,
            Removal::Expire {
                pinned_before: old_pinned,
            },
        )?;
        self.expire_drafts(old_pinned).map(|()| removed)
    }

    fn expire_drafts(&self, before_ms: u64) -> Result<()> {
        if self.is_shared() {
            Ok(())
        } else {
            drafts::expire(self, before_ms)
        }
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
        let total =
            format!("SELECT CAST(coalesce(sum(disk_bytes + answer_bytes), 0) AS BIGINT) {CAPPED}");
        let mut bytes = session.column::<u64>(&total, params![old])?[0];
        let mut doomed = Vec::new();
        if bytes <= self.retention.max_store {
            return Ok(doomed);
        }
        // Some room is left, so that a full store is not swept for every new result.
        let target = self.retention.max_store - self.retention.max_store / 50;
        let largest = format!(
            "SELECT id, disk_bytes + answer_bytes {CAPPED} AND (disk_bytes > ?2 OR used_ms < ?3) ORDER BY disk_bytes DESC, sequence"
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
            let durability = self.for_an_id(Durability::Written);
            let gone = self.ledger.transaction(durability, |session| {
                forget(session, some, removal, &mut removed)
            })?;
            self.originals.remove_all(&gone)?;
        }
        let recount = "UPDATE upkeep SET capped_bytes =
            (SELECT coalesce(sum(disk_bytes + answer_bytes), 0) FROM results WHERE open = 0 AND pinned = 0)";
        self.ledger
            .session(|session| session.execute(recount, &[]))?;
        Ok(removed)
    }

    fn remove_strays(&self) -> Result<()> {
        self.originals.remove_strays(&|mut ids| {
            let sql = "SELECT id FROM results WHERE id IN ({list})";
            let known = self
                .ledger
                .session(|session| session.rows_in(sql, &[], &ids, |mut row| row.take()))?;
            let known: HashSet<ResultId> = known.into_iter().collect();
            ids.retain(|id| !known.contains(id));
            Ok(ids)
        })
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

/// Takes results out of the ledger, and returns those whose originals can go.
fn forget(
    session: &mut dyn Session,
    ids: &[ResultId],
    removal: Removal,
    removed: &mut Removed,
) -> Result<Vec<ResultId>> {
    let (purged, pinned_before) = match removal {
        Removal::Purge => (true, i64::MAX as u64),
        Removal::Expire { pinned_before } => (false, pinned_before),
    };
    let delete = "DELETE FROM results WHERE id IN ({list}) AND (pinned = 0 OR used_ms < ?1)
        RETURNING id, disk_bytes, pinned";
    let gone = session.rows_in(delete, params![pinned_before], ids, |mut row| {
        let id: ResultId = row.take()?;
        removed.results += 1;
        removed.bytes += row.take::<u64>()?;
        removed.pinned += row.take::<u64>()?;
        Ok(id)
    })?;
    let remember =
        "INSERT INTO removed (id, purged, removed_ms) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
    gone.iter()
        .try_for_each(|id| session.defer(remember, params![id, purged, now_ms()]))?;
    Ok(gone)
}
