//! Putting a file in place in one step, and keeping hold of the one that it displaces.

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

const SPARE_PREFIX: &str = ".toolspool-";

/// The most that Linux allows for a file's list of attributes, and for one value.
const ATTRIBUTE_BYTES: usize = 64 << 10;

/// A file's name, and a spare name beside it. The spare holds the new content before the swap and the old after it.
pub(crate) struct Swap {
    directory: Dir,
    name: Vec<u8>,
    spare: Vec<u8>,
    pub made_directories: usize,
}

impl Swap {
    /// The spare's name follows from the call and the path, so that the journal leads to it after a crash.
    pub fn at(
        root: &Root,
        path: &RelPath,
        call: &ResultId,
        make_directories: bool,
    ) -> io::Result<Self> {
        let parent = path.parent().unwrap_or_default();
        let (directory, made_directories) = match root.directory(&parent) {
            Err(error) if make_directories && error.kind() == ErrorKind::NotFound => {
                root.make_directory(&parent)?
            }
            opened => (opened?, 0),
        };
        let spare = format!("{SPARE_PREFIX}{call}-{:.16}", ContentId::of(path)).into_bytes();
        Ok(Self {
            directory,
            name: path.name().to_owned(),
            spare,
            made_directories,
        })
    }

    pub fn file(&self) -> io::Result<Found> {
        find(&self.directory, &self.name)
    }

    pub fn spare(&self) -> io::Result<Found> {
        find(&self.directory, &self.spare)
    }

    /// Writes the spare and syncs it. It takes after the file that it will replace, or else gets `mode`, or else what
    /// any new file gets.
    pub fn stage(&self, content: File, expected: ContentId, mode: Option<u32>) -> io::Result<()> {
        let model = if let Found::File(file) = self.file()? {
            Some(file)
        } else {
            None
        };
        let first_mode = if model.is_some() || mode.is_some() {
            0o600
        } else {
            0o666
        };
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let spare = File::from(rustix::fs::openat(
            &self.directory,
            &self.spare[..],
            flags,
            Mode::from_raw_mode(first_mode),
        )?);
        if ContentId::of_stream(Copying {
            from: content,
            to: &spare,
        })? != expected
        {
            return Err(io::Error::other("its content is damaged in the store"));
        }
        match (model, mode) {
            (Some(model), _) => take_after(&spare, &model)?,
            (None, Some(mode)) => spare.set_permissions(Permissions::from_mode(mode))?,
            (None, None) => {}
        }
        spare.sync_all()
    }

    /// Gives the spare the file's name, which must be free.
    pub fn move_in(&self) -> io::Result<()> {
        self.rename(&self.spare, &self.name, RenameFlags::NOREPLACE)
    }

    /// Gives the file the spare name.
    pub fn move_out(&self) -> io::Result<()> {
        self.rename(&self.name, &self.spare, RenameFlags::NOREPLACE)
    }

    /// On a file system that cannot exchange, the spare replaces the file and no spare is left.
    pub fn exchange(&self) -> io::Result<()> {
        self.rename(&self.spare, &self.name, RenameFlags::EXCHANGE)
    }

    pub fn remove_spare(&self) -> io::Result<()> {
        match self.directory.remove_file(as_path(&self.spare)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn rename(&self, from: &[u8], to: &[u8], flags: RenameFlags) -> io::Result<()> {
        match rustix::fs::renameat_with(&self.directory, from, &self.directory, to, flags) {
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                self.directory
                    .rename(as_path(from), &self.directory, as_path(to))
            }
            outcome => Ok(outcome?),
        }
    }
}

pub(super) fn is_spare(name: &[u8]) -> bool {
    name.strip_prefix(SPARE_PREFIX.as_bytes())
        .is_some_and(|rest| rest.len() == ResultId::LEN + 1 + 16)
}

/// Gives a file the mode of another and, as far as this user may, its owner and extended attributes.
fn take_after(file: &File, model: &File) -> io::Result<()> {
    let metadata = model.metadata()?;
    let _ = fchown(file, Some(metadata.uid()), Some(metadata.gid()))
        .or_else(|_| fchown(file, None, Some(metadata.gid())));
    let (mut names, mut value) = (vec![0; ATTRIBUTE_BYTES], vec![0; ATTRIBUTE_BYTES]);
    let listed = rustix::fs::flistxattr(model, &mut names[..]).unwrap_or(0);
    // File capabilities were granted to the old content.
    for name in names[..listed]
        .split(|&byte| byte == 0)
        .filter(|&name| !matches!(name, b"" | b"security.capability"))
    {
        let _ = rustix::fs::fgetxattr(model, name, &mut value[..]).and_then(|length| {
            rustix::fs::fsetxattr(file, name, &value[..length], XattrFlags::empty())
        });
    }
    file.set_permissions(metadata.permissions())
}

/// Writes down what is read through it.
struct Copying<'a> {
    from: File,
    to: &'a File,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.to.write_all(&buffer[..count]).map(|()| count)
    }
}
