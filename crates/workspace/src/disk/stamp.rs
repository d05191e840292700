//! When a file's status may stand in for its hash.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use rustix::fs::Stat;
use serde::{Deserialize, Serialize};

/// The kernel dates files by a clock that ticks at least every 10 ms.
const TICK: Duration = Duration::from_millis(20);

/// The tick of a file system that keeps whole seconds. FAT keeps even ones.
const COARSE_TICK: Duration = Duration::from_secs(2);

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// What changes when a file does. A program can set `modified` back, but not `changed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    inode: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields' types differ between platforms"
    )]
    pub(super) fn from_status(status: &Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| {
            seconds
                .saturating_mul(NANOS_PER_SECOND)
                .saturating_add(nanos)
        };
        Self {
            size: status.st_size as u64,
            inode: status.st_ino as u64,
            modified: nanos(status.st_mtime as i64, status.st_mtime_nsec as i64),
            changed: nanos(status.st_ctime as i64, status.st_ctime_nsec as i64),
        }
    }

    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self::from_status(&rustix::fs::fstat(file)?))
    }

    /// This stamp, if it can vouch for what was read of the file after `moment`. A file that changed in the same tick
    /// could change again and keep its stamp.
    pub fn if_older_than(self, moment: SystemTime) -> Option<Self> {
        let tick = if self.changed % NANOS_PER_SECOND == 0 {
            COARSE_TICK
        } else {
            TICK
        };
        let newest = Duration::from_nanos(self.modified.max(self.changed).max(0).cast_unsigned());
        (SystemTime::UNIX_EPOCH + newest + tick < moment).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_vouches_only_for_a_file_that_is_older_than_the_scan() {
        let vouches = |modified_ms: i64, changed_ms: i64| {
            let stamp = Stamp {
                size: 0,
                inode: 0,
                modified: modified_ms * 1_000_000,
                changed: changed_ms * 1_000_000,
            };
            stamp
                .if_older_than(SystemTime::UNIX_EPOCH + Duration::from_millis(10_500))
                .is_some()
        };
        assert!(vouches(10_400, 10_400));
        assert!(!vouches(1, 10_495), "changed in the scan's tick");
        assert!(!vouches(99_000, 1), "dated in the future");
        assert!(!vouches(9_000, 9_000), "whole seconds");
    }
}
