//! Finding out whether a process holds a file open for writing.
//!
//! Such a file must not be replaced by a rename, because the process's later writes would go to the
//! displaced inode.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

/// The processes that have files open for writing. One value serves a whole call, so that the
/// processes are listed at most once.
#[derive(Default)]
pub(crate) struct Writers {
    /// The device and inode of every file that a visible process has open for writing.
    open_files: OnceLock<HashSet<(u64, u64)>>,
}

impl Writers {
    fn is_listed(&self, file: &File) -> bool {
        let open_files = self.open_files.get_or_init(system::files_open_for_writing);
        file.metadata()
            .is_ok_and(|metadata| open_files.contains(&(metadata.dev(), metadata.ino())))
    }
}
