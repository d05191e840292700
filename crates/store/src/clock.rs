//! The time that retention goes by.
//!
//! A wall clock that leaps forward must not make fresh results look old. So each sweep compares
//! the wall clock with the time since boot, which nobody can set, and discounts any leap.

use std::time::Duration;

use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::params;

/// The two clocks are read a moment apart, and the wall clock is adjusted gradually. They may
/// disagree by this much without it being a leap.
const MAX_DRIFT_MS: u64 = 10_000;

/// The time of a sweep, and how far the wall clock has recently leapt forward.
#[derive(Clone, Copy)]
pub(crate) struct SweepTime {
    now_ms: u64,
    /// The sum of the forward leaps that can still matter.
    leap_ms: u64,
    /// When the latest leap was noticed.
    leap_noticed_ms: u64,
}

/// What the previous sweep recorded.
struct PreviousSweep {
    time: SweepTime,
    boot_id: Option<String>,
    uptime_ms: u64,
}

/// One run of this machine, from boot to shutdown.
pub(crate) struct Boot {
    id: String,
    /// The time since boot, including any time asleep.
    uptime_ms: u64,
}

impl SweepTime {
    /// A time that trusts the wall clock, and so discounts no leap.
    pub fn trusting(now_ms: u64) -> Self {
        Self {
            now_ms,
            leap_ms: 0,
            leap_noticed_ms: 0,
        }
    }

    /// Records a sweep at `now_ms`, and notices any leap since the previous sweep. `max_age` is the
    /// greatest age that will be passed to [`Self::cutoff`].
    pub fn record(
        session: &mut dyn Session,
        now_ms: u64,
        boot: Option<Boot>,
        max_age: Duration,
    ) -> Result<Self> {
        let previous = PreviousSweep::read(session)?;
        let mut time = Self {
            now_ms,
            ..previous.time
        };

        let new_leap_ms = previous.leap_until(now_ms, boot.as_ref());
        if new_leap_ms > MAX_DRIFT_MS {
            let without_new_leap = Self {
                now_ms: now_ms - new_leap_ms,
                ..time
            };
            time.leap_ms = without_new_leap.leap_within(max_age) + new_leap_ms;
            time.leap_noticed_ms = now_ms;
        }

        let uptime_ms = boot.as_ref().map_or(0, |boot| boot.uptime_ms);
        let boot_id = boot.map(|boot| boot.id);
        session.defer(
            "UPDATE upkeep
             SET swept_ms = ?1, boot = ?2, uptime_ms = ?3, leap_ms = ?4, leapt_ms = ?5",
            params![
                now_ms,
                boot_id,
                uptime_ms,
                time.leap_ms,
                time.leap_noticed_ms
            ],
        )?;
        Ok(time)
    }

    /// A record whose time is before the returned one is really older than `age`.
    pub fn cutoff(self, age: Duration) -> u64 {
        self.now_ms
            .saturating_sub(millis(age))
            .saturating_sub(self.leap_within(age))
    }

    /// The leap to discount for `age`. Once `age` has passed since a leap, every record from before
    /// the leap is that old by any clock, so the leap no longer matters.
    fn leap_within(self, age: Duration) -> u64 {
        let since_leap_ms = self.now_ms.saturating_sub(self.leap_noticed_ms);
        if since_leap_ms < millis(age) {
            self.leap_ms
        } else {
            0
        }
    }
}

impl PreviousSweep {
    fn read(session: &mut dyn Session) -> Result<Self> {
        let sql = "SELECT swept_ms, leap_ms, leapt_ms, boot, uptime_ms FROM upkeep";
        let mut row = session.query(sql, &[])?.remove(0);
        Ok(Self {
            time: SweepTime {
                now_ms: row.take()?,
                leap_ms: row.take()?,
                leap_noticed_ms: row.take()?,
            },
            boot_id: row.take()?,
            uptime_ms: row.take()?,
        })
    }

    /// How much further the wall clock has advanced since this sweep than the uptime has. Uptimes
    /// can be compared only within one boot, so otherwise the answer is 0.
    fn leap_until(&self, now_ms: u64, boot: Option<&Boot>) -> u64 {
        let Some(boot) = boot else {
            return 0;
        };
        if self.boot_id.as_ref() != Some(&boot.id) {
            return 0;
        }
        let elapsed_ms = boot.uptime_ms.saturating_sub(self.uptime_ms);
        now_ms.saturating_sub(self.time.now_ms + elapsed_ms)
    }
}

impl Boot {
    /// The present boot, if the system tells it.
    #[cfg(not(target_os = "macos"))]
    pub fn current() -> Option<Self> {
        let uptime = std::fs::read_to_string("/proc/uptime").ok()?;
        let seconds: f64 = uptime.split(' ').next()?.parse().ok()?;
        let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(Self {
            id,
            uptime_ms: (seconds * 1e3) as u64,
        })
    }

    /// The present boot, if the system tells it.
    #[cfg(target_os = "macos")]
    pub fn current() -> Option<Self> {
        use rustix::time::{ClockId, clock_gettime};

        let name = c"kern.bootsessionuuid".as_ptr();
        let mut id = [0_u8; 64];
        let mut length = id.len();
        let no_new_value = std::ptr::null_mut();
        // SAFETY: the call writes at most `length` bytes to `id`.
        let result = unsafe {
            libc::sysctlbyname(name, id.as_mut_ptr().cast(), &mut length, no_new_value, 0)
        };
        if result != 0 {
            return None;
        }
        // On macOS this clock goes on while the machine sleeps.
        let uptime = Duration::try_from(clock_gettime(ClockId::Monotonic)).ok()?;
        Some(Self {
            id: String::from_utf8_lossy(&id[..length]).into_owned(),
            uptime_ms: millis(uptime),
        })
    }
}

/// A duration in milliseconds, clamped so that it fits a signed column.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().min(i64::MAX as u128) as u64
}
