//! Telling a mount's directory from a later one at its place.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use super::Root;

/// What Linux calls overlayfs in `statfs`.
const OVERLAY: u32 = 0x794c_7630;

pub(crate) struct Identity {
    inode: u64,
    /// An inode number is reused at once, and a device number can change at boot. So this is the time of birth, and
    /// the device only where that is unknown.
    origin: String,
    /// A directory of a container's image is born again when it is first written to. Its inode stays taken by the
    /// image, so the number alone tells it.
    is_copied_up: bool,
}

impl Root {
    pub fn identity(&self) -> io::Result<Identity> {
        let directory = self.directory.try_clone()?.into_std_file();
        let metadata = directory.metadata()?;
        let born = metadata
            .created()
            .ok()
            .and_then(|born| born.duration_since(SystemTime::UNIX_EPOCH).ok());
        Ok(Identity {
            inode: metadata.ino(),
            origin: born.map_or_else(
                || format!("device {}", metadata.dev()),
                |born| format!("born {}", born.as_nanos()),
            ),
            // The overlay counts no links for a directory that is in several of its layers.
            is_copied_up: metadata.nlink() == 1
                && rustix::fs::fstatfs(&directory)?.f_type as u32 == OVERLAY,
        })
    }
}

impl Identity {
    pub fn record(&self) -> String {
        format!("{} {}", self.inode, self.origin)
    }

    /// Whether `record` was made of this same directory.
    pub fn matches(&self, record: &str) -> bool {
        let (inode, origin) = record.split_once(' ').unwrap_or_default();
        inode.parse() == Ok(self.inode) && (origin == self.origin || self.is_copied_up)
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
        assert!(
            identity(7, "born 1", false).matches(&record)
                && identity(7, "born 2", true).matches(&record)
        );
        assert!(
            !identity(7, "born 2", false).matches(&record)
                && !identity(8, "born 1", true).matches(&record)
        );
    }
}
