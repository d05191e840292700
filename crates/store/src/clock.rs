//! The time that retention goes by. A wall clock that leaps forward must not make fresh results old.

use std::fs;
use std::time::Duration;

use crate::Result;
use crate::ledger::{Session, params};

/// The wall clock and the time since boot are read a moment apart, and the first is slewed.
const DRIFT_MS: u64 = 10_000;

/// The present, and how much of the recent past never took place.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub ms: u64,
    /// The sum of the forward leaps that can still matter, and when the last one was noticed.
    leap_ms: u64,
    leapt_ms: u64,
}

impl Now {
    /// Believes the wall clock.
    pub fn at(ms: u64) -> Self {
        Self {
            ms,
            leap_ms: 0,
            leapt_ms: 0,
        }
    }

    /// Puts a sweep at `ms` on record, and notices a leap since the one before. `longest` is the greatest age that
    /// will be asked for.
    pub fn of_sweep(
        session: &mut dyn Session,
        ms: u64,
        boot: Option<Boot>,
        longest: Duration,
    ) -> Result<Self> {
        let mut row = session
            .query(
                "SELECT swept_ms, boot, uptime_ms, leap_ms, leapt_ms FROM upkeep",
                &[],
            )?
            .remove(0);
        let (swept_ms, last_boot, uptime_ms): (u64, Option<String>, u64) =
            (row.take()?, row.take()?, row.take()?);
        let mut now = Self {
            ms,
            leap_ms: row.take()?,
            leapt_ms: row.take()?,
        };
        let same_boot = boot
            .as_ref()
            .filter(|boot| Some(&boot.id) == last_boot.as_ref());
        let leap = same_boot.map_or(0, |boot| {
            ms.saturating_sub(swept_ms + boot.uptime_ms.saturating_sub(uptime_ms))
        });
        if leap > DRIFT_MS {
            let earlier = Self {
                ms: ms - leap,
                ..now
            }
            .leap_within(longest);
            now = Self {
                ms,
                leap_ms: earlier + leap,
                leapt_ms: ms,
            };
        }
        let (boot, uptime_ms) = boot.map_or((None, 0), |boot| (Some(boot.id), boot.uptime_ms));
        session.defer(
            "UPDATE upkeep SET swept_ms = ?1, boot = ?2, uptime_ms = ?3, leap_ms = ?4, leapt_ms = ?5",
            params![ms, boot, uptime_ms, now.leap_ms, now.leapt_ms],
        )?;
        Ok(now)
    }

    /// Whatever bears an earlier time is really older than `age`.
    pub fn before(self, age: Duration) -> u64 {
        self.ms
            .saturating_sub(millis(age))
            .saturating_sub(self.leap_within(age))
    }

    /// Once `age` has passed since a leap, all that came before it is that old by any clock.
    fn leap_within(self, age: Duration) -> u64 {
        if self.ms.saturating_sub(self.leapt_ms) < millis(age) {
            self.leap_ms
        } else {
            0
        }
    }
}

/// One run of this machine, and a clock that nobody can set. It counts sleep too.
pub(crate) struct Boot {
    id: String,
    uptime_ms: u64,
}

impl Boot {
    /// Only Linux tells.
    pub fn current() -> Option<Self> {
        let seconds: f64 = fs::read_to_string("/proc/uptime")
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()?;
        Some(Self {
            id: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?,
            uptime_ms: (seconds * 1e3) as u64,
        })
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(i64::MAX as u128) as u64
}
