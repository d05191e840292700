//! Sweeps, which apply retention: when one is due, and which results it removes.

use std::sync::atomic::Ordering;
use std::time::Duration;

use toolspool_records::{Durability, ResultId, now_ms};

use crate::batches::upkeep::expire_batches;
use crate::cap::{IS_CAPPED, RESULT_BYTES};
use crate::clock::{Boot, SweepTime, millis};
use crate::error::{Error, Result};
use crate::ledger::session::Session;
use crate::ledger::value::params;
use crate::removal::{Reason, Removed};
use crate::retention::{DAY, HOUR};
use crate::store::Store;

/// The cap spares an original of at most this size for its first hour. An agent is probably still
/// working with it, and removing it would free little.
const MAX_SPARED_BYTES: u64 = 1 << 20;

/// The time between sweeps of a shared store that is over its cap. Without this pause, every
/// replica would start a sweep of its own.
const MIN_SHARED_SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The time between the checks of [`Store::tidy_now_and_then`]. A gateway tidies more often than
/// this in the background, so its requests do not have to.
const TIDY_INTERVAL: Duration = Duration::from_secs(5 * 60);

/// How long the id of a removed result is remembered.
const REMEMBER_REMOVED: Duration = DAY.saturating_mul(365);

#[doc(hidden)]
impl Store {
    /// Applies retention if a sweep is due. Whoever adds a result calls this, and passes that
    /// result as `newest`. The sweep spares it, since its id was just given out.
    pub fn tidy(&self, newest: &ResultId) -> Result<()> {
        self.sweep_if_due(Some(newest))
    }

    /// Like [`Self::tidy`], for a writer that cannot spend a query on each write. This does nothing
    /// if the handle has tidied lately. A failure is ignored, since a later call tries again.
    pub fn tidy_now_and_then(&self, newest: Option<&ResultId>) {
        let tidied_ms = self.tidied_ms.load(Ordering::Relaxed);
        if now_ms().abs_diff(tidied_ms) >= millis(TIDY_INTERVAL) {
            let _ = self.sweep_if_due(newest);
        }
    }

    fn sweep_if_due(&self, spared: Option<&ResultId>) -> Result<()> {
        self.tidied_ms.store(now_ms(), Ordering::Relaxed);
        if self.layout.is_removed() {
            return Ok(());
        }
        let now_ms = self.ledger.now_ms()?;
        let Some(last_sweep_ms) = self.last_sweep_if_due(now_ms)? else {
            return Ok(());
        };
        let time = self.record_sweep(now_ms)?;
        self.remove_expired(time, spared)?;
        self.expire_history(time)?;

        // Listing a bucket is slow and costs money, so a shared store does it only once a day.
        let was_swept_today = last_sweep_ms / millis(DAY) == now_ms / millis(DAY);
        if self.is_shared() && was_swept_today {
            return Ok(());
        }
        self.remove_orphans(self.retention.max_age())
    }
}

impl Store {
    /// Applies retention now. Unlike an automatic sweep, this trusts the wall clock even if it has
    /// leapt forward.
    pub fn prune(&self) -> Result<Removed> {
        self.layout.reserve().lend(|| {
            // The originals go first, since on a full disk the rest needs the room that they leave.
            let now_ms = self.ledger.now_ms()?;
            let time = SweepTime::trusting(now_ms);
            let removed = self.remove_expired(time, None)?;
            self.remove_orphans(self.retention.max_age())?;

            let finish = || {
                self.expire_history(time)?;
                self.record_sweep(now_ms)?;
                self.ledger.scrub()
            };
            match finish() {
                // A later sweep does what is left, and none of it would free a result's room.
                Ok(()) | Err(Error::LedgerFull(_) | Error::Locked(_)) => Ok(removed),
                Err(error) => Err(error),
            }
        })
    }

    /// The time of the last sweep, if another is due. One is due at regular intervals, and sooner
    /// when the store is over its cap.
    fn last_sweep_if_due(&self, now_ms: u64) -> Result<Option<u64>> {
        let interval_ms = millis(HOUR.min(self.retention.keep_for / 10));
        let interval_over_cap_ms = if self.is_shared() {
            millis(MIN_SHARED_SWEEP_INTERVAL)
        } else {
            0
        };
        let sql = "SELECT swept_ms FROM upkeep
            WHERE abs(?1 - swept_ms) >= ?2 OR (capped_bytes > ?3 AND abs(?1 - swept_ms) >= ?4)";
        let max_store = self.retention.max_store;
        self.ledger.value(
            sql,
            params![now_ms, interval_ms, max_store, interval_over_cap_ms],
        )
    }

    fn record_sweep(&self, now_ms: u64) -> Result<SweepTime> {
        // Many machines sweep a shared ledger, so the uptime of one of them proves nothing. Their
        // clocks are checked against the database server's instead.
        let boot = if self.is_shared() {
            None
        } else {
            Boot::current()
        };
        let max_age = REMEMBER_REMOVED.max(self.retention.max_age());
        self.ledger.transaction(Durability::Written, |session| {
            SweepTime::record(session, now_ms, boot, max_age)
        })
    }

    /// Removes whatever is too old, and then enough results to bring the store under its cap.
    fn remove_expired(&self, time: SweepTime, spared: Option<&ResultId>) -> Result<Removed> {
        let cutoff_ms = time.cutoff(self.retention.keep_for);
        let pinned_cutoff_ms = time.cutoff(self.retention.keep_pinned_for);

        let too_old = "SELECT id FROM results WHERE open = 0
            AND (used_ms < ?1 AND pinned = 0 OR used_ms < ?2 AND pinned = 1)";
        let cutoffs = params![cutoff_ms, pinned_cutoff_ms];
        let mut to_remove: Vec<ResultId> = self.ledger.column(too_old, cutoffs)?;
        let over_cap = self
            .ledger
            .session(|session| self.results_over_cap(session, time))?;
        to_remove.extend(over_cap);

        // The spared result may be among those that were chosen to fit the cap. No smaller result
        // is removed in its place, because the next sweep can remove the spared one.
        to_remove.retain(|id| Some(id) != spared);

        self.remove(&to_remove, Reason::Expired { pinned_cutoff_ms })
    }

    /// Forgets the batches, the workspace's history and the removed ids that are too old.
    fn expire_history(&self, time: SweepTime) -> Result<()> {
        let pinned_cutoff_ms = time.cutoff(self.retention.keep_pinned_for);
        self.ledger.transaction(Durability::Written, |session| {
            let forget_ids = "DELETE FROM removed WHERE removed_ms < ?1";
            session.defer(forget_ids, params![time.cutoff(REMEMBER_REMOVED)])?;
            expire_batches(session, pinned_cutoff_ms)
        })?;
        self.expire_workspace_history(pinned_cutoff_ms)
    }

    /// The results that must go for the store to fit its cap, largest original first. Results that
    /// are too old are neither counted nor returned, since the sweep removes them anyway.
    fn results_over_cap(
        &self,
        session: &mut dyn Session,
        time: SweepTime,
    ) -> Result<Vec<ResultId>> {
        let max_store = self.retention.max_store;
        let cutoff_ms = time.cutoff(self.retention.keep_for);
        let counted = format!("FROM results WHERE {IS_CAPPED} AND used_ms >= ?1");

        let total = format!("SELECT CAST(coalesce(sum({RESULT_BYTES}), 0) AS BIGINT) {counted}");
        let mut total_bytes: u64 = session.column(&total, params![cutoff_ms])?[0];
        if total_bytes <= max_store {
            return Ok(Vec::new());
        }

        // The sweep frees 2% more than it must, so that a full store is not swept for every result.
        let target_bytes = max_store - max_store / 50;
        let candidates = format!(
            "SELECT id, {RESULT_BYTES} {counted} AND (disk_bytes > ?2 OR used_ms < ?3)
             ORDER BY disk_bytes DESC, sequence"
        );
        let candidates = session.query(
            &candidates,
            params![cutoff_ms, MAX_SPARED_BYTES, time.cutoff(HOUR)],
        )?;

        let mut chosen = Vec::new();
        for mut row in candidates {
            if total_bytes <= target_bytes {
                break;
            }
            let id = row.take()?;
            let bytes = row.take()?;
            total_bytes = total_bytes.saturating_sub(bytes);
            chosen.push(id);
        }
        Ok(chosen)
    }
}
