//! Putting a file in place with one rename, without losing the file that it displaces.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use cap_std::fs::Dir;
use rustix::fs::{Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Errno;
use toolspool_records::ResultId;
use toolspool_records::drafts::ContentId;

use super::{Found, Root, find};
use crate::path::{RelPath, as_path};

/// A spare's name is this prefix, the call's id, a `-`, and the start of the hash of the path.
const SPARE_PREFIX: &str = ".toolspool-";
const SPARE_HASH_DIGITS: usize = 16;

/// Linux allows this much for the names of a file's extended attributes, and for one value.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// A file's name, and a spare name in the same directory. The spare holds the new content before
/// the swap, and the old content after it.
pub(crate) struct Swap {
    directory: Dir,
    name: Vec<u8>,
    spare_name: Vec<u8>,
    /// How many of the file's directories [`Self::open`] made, counted from the innermost.
    pub made_directories: usize,
}

impl Swap {
    /// Opens the directory of `path`. The spare's name depends only on the call and the path, so
    /// the journal has all that is needed to find it after a crash.
    pub fn open(
        root: &Root,
        path: &RelPath,
        call: &ResultId,
        make_directories: bool,
    ) -> io::Result<Self> {
        let parent = path.directory();
        let (directory, made_directories) = match root.open_directory(&parent) {
            Ok(directory) => (directory, 0),
            Err(error) if make_directories && error.kind() == ErrorKind::NotFound => {
                root.make_directory(&parent)?
            }
            Err(error) => return Err(error),
        };
        let hash = ContentId::of(path);
        let spare_name = format!("{SPARE_PREFIX}{call}-{hash:.SPARE_HASH_DIGITS$}");
        Ok(Self {
            directory,
            name: path.name().to_owned(),
            spare_name: spare_name.into_bytes(),
            made_directories,
        })
    }

    /// What is under the file's name now.
    pub fn file(&self) -> io::Result<Found> {
        find(&self.directory, &self.name)
    }

    /// What is under the spare name now.
    pub fn spare(&self) -> io::Result<Found> {
        find(&self.directory, &self.spare_name)
    }

    /// Writes `content` to the spare, checks that its hash is `expected`, and syncs it.
    ///
    /// The spare gets the metadata of the file that it will replace. If there is no such file it
    /// gets `mode`, or else the mode of any new file.
    pub fn stage(&self, content: File, expected: ContentId, mode: Option<u32>) -> io::Result<()> {
        let replaced = self.file()?;
        // A spare whose mode is set afterwards is private until then.
        let gets_mode_later = matches!(replaced, Found::File(_)) || mode.is_some();
        let initial_mode = if gets_mode_later { 0o600 } else { 0o666 };
        let spare = self.create_spare(Mode::from_raw_mode(initial_mode))?;

        let written = ContentId::of_stream(Tee {
            source: content,
            copy: &spare,
        })?;
        if written != expected {
            return Err(io::Error::other("its content is damaged in the store"));
        }

        if let Found::File(replaced) = replaced {
            copy_metadata(&replaced, &spare)?;
        } else if let Some(mode) = mode {
            spare.set_permissions(Permissions::from_mode(mode))?;
        }
        spare.sync_all()
    }

    /// Gives the spare the file's name, which must be free.
    pub fn move_in(&self) -> io::Result<()> {
        self.rename(&self.spare_name, &self.name, RenameFlags::NOREPLACE)
    }

    /// Gives the file the spare name.
    pub fn move_out(&self) -> io::Result<()> {
        self.rename(&self.name, &self.spare_name, RenameFlags::NOREPLACE)
    }

    /// Exchanges the file and the spare. On a file system that cannot do that, the spare replaces
    /// the file and no spare is left.
    pub fn exchange(&self) -> io::Result<()> {
        self.rename(&self.spare_name, &self.name, RenameFlags::EXCHANGE)
    }

    /// Removes the spare, if there is one.
    pub fn remove_spare(&self) -> io::Result<()> {
        match self.directory.remove_file(as_path(&self.spare_name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn create_spare(&self, mode: Mode) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let descriptor = rustix::fs::openat(&self.directory, &self.spare_name[..], flags, mode)?;
        Ok(descriptor.into())
    }

    /// Renames with `flags`, or without them on a file system that does not support them.
    fn rename(&self, from: &[u8], to: &[u8], flags: RenameFlags) -> io::Result<()> {
        let directory = &self.directory;
        match rustix::fs::renameat_with(directory, from, directory, to, flags) {
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                directory.rename(as_path(from), directory, as_path(to))
            }
            result => Ok(result?),
        }
    }
}

pub(super) fn is_spare(name: &[u8]) -> bool {
    name.strip_prefix(SPARE_PREFIX.as_bytes())
        .is_some_and(|rest| rest.len() == ResultId::LEN + "-".len() + SPARE_HASH_DIGITS)
}

/// Copies a file's mode, and also its owner and extended attributes as far as this user may.
fn copy_metadata(from: &File, to: &File) -> io::Result<()> {
    let metadata = from.metadata()?;
    if fchown(to, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        // A user who cannot give a file away may still be able to set its group.
        let _ = fchown(to, None, Some(metadata.gid()));
    }
    copy_extended_attributes(from, to);
    to.set_permissions(metadata.permissions())
}

fn copy_extended_attributes(from: &File, to: &File) {
    let mut names = vec![0; MAX_ATTRIBUTE_BYTES];
    let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
    let names_length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..names_length].split(|&byte| byte == 0) {
        // File capabilities were granted to the old content, so the new content does not get them.
        if name.is_empty() || name == b"security.capability" {
            continue;
        }
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// A reader that writes everything it reads from `source` to `copy`.
struct Tee<'a> {
    source: File,
    copy: &'a File,
}

impl Read for Tee<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.copy.write_all(&buffer[..count])?;
        Ok(count)
    }
}
