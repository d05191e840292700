//! How much of its disk the store may take.
//!
//! Other programs need the disk too, so the store never writes a file into its last space. A large
//! file stops sooner than a small one, which leaves room for the results that come after it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::statvfs;

/// No file is written into this much of the free space, or into an eighth of a small disk.
const MIN_FREE_BYTES: u64 = 16 << 20;

/// A file leaves as much free as it takes, up to this much.
const AMPLE_FREE_BYTES: u64 = 1 << 30;

/// The ledger's write-ahead log grows to this size before it is used again from its start. The
/// reserve is as large, so it has room for all that the log may add to the ledger.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// A writer measures the disk again after it has taken this fraction of what it may. So this many
/// writers can run together without going past the limit.
const MAX_WRITERS: u64 = 64;

/// However large the disk is, a writer measures it this often, since others fill it too.
const MAX_UNMEASURED_BYTES: u64 = 8 << 20;

/// The size of a file system at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Disk {
    total_bytes: u64,
    pub free_bytes: u64,
}

impl Disk {
    /// Measures the file system of `path`. One that does not tell its size counts as endless.
    pub fn of(path: &Path) -> Self {
        match statvfs(path) {
            Ok(disk) if disk.f_blocks > 0 => Self {
                total_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
                free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
            },
            _ => Self {
                total_bytes: u64::MAX,
                free_bytes: u64::MAX,
            },
        }
    }

    fn min_free_bytes(self) -> u64 {
        MIN_FREE_BYTES.min(self.total_bytes / 8)
    }

    /// The free space beyond that which the store never takes.
    pub fn spare_bytes(self) -> u64 {
        self.free_bytes.saturating_sub(self.min_free_bytes())
    }

    /// Whether so little is free that the disk may soon be full.
    pub fn is_tight(self) -> bool {
        self.free_bytes < AMPLE_FREE_BYTES
    }

    /// The size at which the ledger's write-ahead log starts again.
    pub fn log_bytes(self) -> u64 {
        MAX_LOG_BYTES.min(self.total_bytes / 32)
    }

    /// The size of the reserve. On a small disk a purge needs more than the short log's size.
    pub fn reserve_bytes(self) -> u64 {
        MAX_LOG_BYTES.min(self.total_bytes / 16)
    }

    /// Fails if the ledger may take no new records. They are small, and conversations stop without
    /// them, so they may have half of the space that files leave.
    pub fn check_room_for_records(self) -> io::Result<()> {
        if self.free_bytes < self.min_free_bytes() / 2 {
            return Err(self.full_error());
        }
        Ok(())
    }

    fn full_error(self) -> io::Error {
        let message = format!(
            "the disk is full but for {} KiB, which toolspool leaves free",
            self.free_bytes >> 10
        );
        io::Error::new(ErrorKind::StorageFull, message)
    }

    /// What a file of `size` bytes could still take after it has grown by `growth`, or `None` if it
    /// may not grow by that much.
    fn left_after(self, size: u64, growth: u64) -> Option<u64> {
        let must_leave = (size + growth).clamp(self.min_free_bytes(), AMPLE_FREE_BYTES);
        self.free_bytes.checked_sub(growth + must_leave)
    }
}

/// The leave of one writer to take space on a disk.
pub(crate) struct Allowance {
    directory: PathBuf,
    /// The writer may take this much more before it must measure the disk again.
    unmeasured_bytes: u64,
}

impl Allowance {
    /// Fails if the disk of `directory` has no room for a new file.
    pub fn new(directory: &Path) -> io::Result<Self> {
        let mut allowance = Self {
            directory: directory.to_owned(),
            unmeasured_bytes: 0,
        };
        allowance.take(0, 1)?;
        Ok(allowance)
    }

    /// Fails unless a file of `size` bytes may grow by `growth`.
    pub fn take(&mut self, size: u64, growth: u64) -> io::Result<()> {
        if let Some(left) = self.unmeasured_bytes.checked_sub(growth) {
            self.unmeasured_bytes = left;
            return Ok(());
        }
        let disk = Disk::of(&self.directory);
        let Some(left) = disk.left_after(size, growth) else {
            return Err(disk.full_error());
        };
        self.unmeasured_bytes = MAX_UNMEASURED_BYTES.min(left / MAX_WRITERS);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The MiB that one file gets, if it is written a MiB at a time until it is refused.
    fn largest_file(total_mib: u64, free_mib: u64) -> u64 {
        let may_grow = |size_mib: &u64| {
            let disk = Disk {
                total_bytes: total_mib * MIB,
                free_bytes: (free_mib - size_mib) * MIB,
            };
            disk.left_after(size_mib * MIB, MIB).is_some()
        };
        (0..free_mib).take_while(may_grow).count() as u64
    }

    #[test]
    fn a_file_leaves_as_much_as_it_takes_and_never_takes_the_last_space() {
        assert_eq!(largest_file(500_000, 5000), 5000 - 1024);
        assert_eq!(largest_file(500_000, 300), 150);
        assert_eq!(largest_file(500_000, 20), 4);
        assert_eq!(largest_file(500_000, 16), 0);
        assert_eq!(largest_file(16, 16), 8);
        assert_eq!(largest_file(16, 3), 1);
    }
}
