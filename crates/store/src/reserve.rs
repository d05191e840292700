//! Disk space that is set aside for the day when other programs have filled the disk.
//!
//! Only work that must not fail may borrow it: a purge, a prune, an upgrade, and the record of a
//! command that has already started. New results never do, so it is still there when it is needed.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};

use crate::error::Result;
use crate::files::PRIVATE_FILE_MODE;
use crate::room::Disk;

/// A file of allocated blocks. Failures to change it are ignored, since they only mean that there
/// is less room.
pub(crate) struct Reserve<'a> {
    directory: &'a Path,
    path: PathBuf,
}

impl<'a> Reserve<'a> {
    pub fn in_directory(directory: &'a Path) -> Self {
        Self {
            directory,
            path: directory.join("reserve"),
        }
    }

    /// Brings the reserve to its full size, as far as the disk has room to spare.
    pub fn set_aside(&self) {
        let disk = Disk::of(self.directory);
        let present_bytes = self.bytes();
        let missing_bytes = disk.reserve_bytes().saturating_sub(present_bytes);
        self.grow(present_bytes, missing_bytes.min(disk.spare_bytes()));
    }

    /// Frees the reserve while `work` runs, and then takes back what is left of it.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> T {
        let lent_bytes = self.bytes();
        let _ = fs::remove_file(&self.path);
        let outcome = work();
        self.grow(0, lent_bytes.min(Disk::of(self.directory).free_bytes));
        outcome
    }

    /// Runs `work`. If the disk is full, this runs it once more, and lends it the reserve.
    pub fn retry_if_full<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.is_full_disk() => self.lend(work),
            outcome => outcome,
        }
    }

    fn bytes(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |file| file.len())
    }

    fn grow(&self, offset: u64, bytes: u64) {
        if bytes == 0 {
            return;
        }
        let mut options = File::options();
        options.write(true).create(true).mode(PRIVATE_FILE_MODE);
        if let Ok(file) = options.open(&self.path) {
            let _ = fallocate(file, FallocateFlags::empty(), offset, bytes);
        }
    }
}
