//! Deciding when a file's size and times may stand in for its hash.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

/// The kernel dates files by a clock that ticks at least every 10 ms. This allows for two ticks.
const TICK: Duration = Duration::from_millis(20);

/// The tick of a file system that records only whole seconds. FAT records only even seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The metadata that changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    inode: u64,
    /// The mtime, which a program can set back.
    modified_ns: i64,
    /// The ctime, which no program can set.
    changed_ns: i64,
}

impl Stamp {
    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self::from_stat(&rustix::fs::fstat(file)?))
    }

    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields' types differ between platforms"
    )]
    pub(super) fn from_stat(stat: &Stat) -> Self {
        Self {
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            modified_ns: total_nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed_ns: total_nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// Returns this stamp if it can stand in for a hash whose reading of the file began at
    /// `moment`.
    ///
    /// A file that last changed in the same tick as `moment` could change again and keep its stamp.
    pub fn if_older_than(self, moment: SystemTime) -> Option<Self> {
        let has_whole_seconds = self.changed_ns % NANOS_PER_SECOND == 0;
        let tick = if has_whole_seconds { COARSE_TICK } else { TICK };
        let newest_ns = self.modified_ns.max(self.changed_ns).max(0);
        let last_change = SystemTime::UNIX_EPOCH + Duration::from_nanos(newest_ns.cast_unsigned());
        if last_change + tick < moment {
            Some(self)
        } else {
            None
        }
    }
}

fn total_nanos(seconds: i64, nanos: i64) -> i64 {
    seconds
        .saturating_mul(NANOS_PER_SECOND)
        .saturating_add(nanos)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_for_a_file_that_is_older_than_the_scan() {
        let scan_started = SystemTime::UNIX_EPOCH + Duration::from_millis(10_500);
        let is_trusted = |modified_ms: i64, changed_ms: i64| {
            let stamp = Stamp {
                size: 0,
                inode: 0,
                modified_ns: modified_ms * 1_000_000,
                changed_ns: changed_ms * 1_000_000,
            };
            stamp.if_older_than(scan_started).is_some()
        };
        assert!(is_trusted(10_400, 10_400));
        assert!(!is_trusted(1, 10_495), "changed in the scan's tick");
        assert!(!is_trusted(99_000, 1), "dated in the future");
        assert!(!is_trusted(9_000, 9_000), "whole seconds");
    }
}
