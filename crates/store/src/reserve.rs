//! Room that is set aside, so that a store which has filled its disk can still record that, and be emptied.

use std::fs;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::{Error, Result, layout};

/// Some dozens of the ledger's writes.
const MAX_BYTES: u64 = 1 << 20;

/// What stays free beside it, for the record of the result that is about to be written.
const LEFT_BYTES: u64 = 128 << 10;

/// A file of allocated blocks. Every step here may fail, and then there is only less room.
#[derive(Clone)]
pub(crate) struct Reserve(pub PathBuf);

impl Reserve {
    /// Whoever is about to write an original calls this, so output never takes the room that was freed for the ledger.
    pub fn set_aside(&self) {
        let Some(disk) = self
            .0
            .parent()
            .filter(|_| !self.0.exists())
            .and_then(|root| statvfs(root).ok())
        else {
            return;
        };
        let bytes = disk
            .f_bavail
            .saturating_mul(disk.f_frsize)
            .saturating_sub(LEFT_BYTES)
            .min(MAX_BYTES);
        if bytes > 0
            && let Ok(file) = layout::create_file(&self.0)
        {
            // Where blocks cannot be allocated the empty file stays, so that this is not tried for every result.
            if fallocate(file, FallocateFlags::empty(), 0, bytes) == Err(rustix::io::Errno::NOSPC) {
                let _ = fs::remove_file(&self.0);
            }
        }
    }

    pub fn release_for(&self, error: &Error) {
        if error.is_full_disk() {
            let _ = fs::remove_file(&self.0);
        }
    }

    /// Tries once more if the disk was full.
    pub fn drawn_on<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        match work().inspect_err(|error| self.release_for(error)) {
            Err(error) if error.is_full_disk() => work(),
            outcome => outcome,
        }
    }
}
