//! Telling a mount's directory apart from a later directory at the same path.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use super::Root;

/// The number by which Linux's `statfs` reports overlayfs.
const OVERLAY_FILE_SYSTEM: u32 = 0x794c_7630;

/// What distinguishes a directory from any that replaces it.
pub(crate) struct Identity {
    inode: u64,
    /// An inode number can be reused at once, so it is not enough by itself. This is the
    /// directory's time of birth, or its device where the time is unknown. The device is the worse
    /// choice, because its number can change at boot.
    origin: String,
    /// Whether overlayfs has copied the directory up from a container's image. The copy has a new
    /// time of birth. But the directory in the image still has the inode number, so no other
    /// directory can reuse it, and the number alone is enough.
    is_copied_up: bool,
}

impl Root {
    pub fn identity(&self) -> io::Result<Identity> {
        let directory = self.directory.try_clone()?.into_std_file();
        let metadata = directory.metadata()?;
        // Overlayfs reports a single link for a directory that is in several of its layers.
        let is_copied_up = metadata.nlink() == 1
            && rustix::fs::fstatfs(&directory)?.f_type as u32 == OVERLAY_FILE_SYSTEM;
        Ok(Identity {
            inode: metadata.ino(),
            origin: origin_of(&metadata),
            is_copied_up,
        })
    }
}

fn origin_of(metadata: &Metadata) -> String {
    if let Ok(born) = metadata.created()
        && let Ok(since_epoch) = born.duration_since(SystemTime::UNIX_EPOCH)
    {
        return format!("born {}", since_epoch.as_nanos());
    }
    format!("device {}", metadata.dev())
}

impl Identity {
    /// The form in which the ledger stores the identity.
    pub fn record(&self) -> String {
        format!("{} {}", self.inode, self.origin)
    }

    /// Whether `record` was made from this same directory.
    pub fn matches(&self, record: &str) -> bool {
        let (inode, origin) = record.split_once(' ').unwrap_or_default();
        let has_same_inode = inode.parse() == Ok(self.inode);
        has_same_inode && (origin == self.origin || self.is_copied_up)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_inode_is_another_directory_unless_it_was_copied_up() {
        let identity = |inode, origin: &str, is_copied_up| Identity {
            inode,
            origin: origin.into(),
            is_copied_up,
        };
        let record = identity(7, "born 1", false).record();
        assert!(identity(7, "born 1", false).matches(&record));
        assert!(identity(7, "born 2", true).matches(&record));
        assert!(!identity(7, "born 2", false).matches(&record));
        assert!(!identity(8, "born 1", true).matches(&record));
    }
}
