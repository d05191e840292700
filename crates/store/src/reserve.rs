//! Disk space that is set aside for the ledger.
//!
//! When the disk fills, the reserve is deleted. The ledger then has room to record the failure,
//! and to prune or purge the store.

use std::fs;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;

use crate::error::{Error, Result};
use crate::files;

/// This is enough for a few dozen of the ledger's writes.
const MAX_RESERVE_BYTES: u64 = 1 << 20;

/// The reserve leaves this much free, for the record of the result that is about to be written.
const MIN_FREE_BYTES: u64 = 128 << 10;

/// A file of allocated blocks. Failures to create or delete it are ignored, since they only mean
/// that there is less room.
#[derive(Clone)]
pub(crate) struct Reserve {
    path: PathBuf,
}

impl Reserve {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    /// Creates the reserve if it is missing. This is called before each original is written, so
    /// that tool output never takes the room that was freed for the ledger.
    pub fn set_aside(&self) {
        if self.path.exists() {
            return;
        }
        let spare_bytes = self.free_bytes().saturating_sub(MIN_FREE_BYTES);
        let bytes = spare_bytes.min(MAX_RESERVE_BYTES);
        if bytes == 0 {
            return;
        }
        let Ok(file) = files::create_file(&self.path) else {
            return;
        };

        // After any other error the empty file stays, so that a file system which cannot allocate
        // blocks is not asked again for every result.
        if fallocate(file, FallocateFlags::empty(), 0, bytes) == Err(Errno::NOSPC) {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// The free space on the reserve's disk, or 0 if that is unknown.
    fn free_bytes(&self) -> u64 {
        let Some(directory) = self.path.parent() else {
            return 0;
        };
        match statvfs(directory) {
            Ok(disk) => disk.f_bavail.saturating_mul(disk.f_frsize),
            Err(_) => 0,
        }
    }

    /// Deletes the reserve if `error` says that the disk is full.
    pub fn release_if_full(&self, error: &Error) {
        if error.is_full_disk() {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Runs `work`. If the disk is full, this deletes the reserve and runs `work` once more.
    pub fn retry_if_full<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.is_full_disk() => {
                self.release_if_full(&error);
                work()
            }
            outcome => outcome,
        }
    }
}
