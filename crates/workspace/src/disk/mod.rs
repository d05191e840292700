//! Reaching the files of a mount on disk.
//!
//! Every file is reached from its mount's open root, one name at a time and without following a
//! symlink. So a symlink that someone puts in place of a directory cannot lead out of the mount.

mod identity;
mod ignores;
mod spelling;
mod stamp;
mod swap;
mod walk;
mod writers;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
pub(crate) use stamp::Stamp;
pub(crate) use swap::Swap;
pub(crate) use walk::{OnFile, Walk, Walked, WalkedFile};
pub(crate) use writers::Writers;

use crate::path::{LEAVES_MOUNT, RelPath, as_path};

/// Linux follows this many symlinks in one path.
const MAX_SYMLINKS: usize = 40;

/// A mount's open directory.
pub(crate) struct Root {
    directory: Dir,
    path: PathBuf,
}

/// What is at a path.
pub(crate) enum Found<F = File> {
    Nothing,
    /// A regular file.
    File(F),
    /// Something that prevents a regular file from being there. The text says what.
    Obstacle(&'static str),
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            directory: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
            path: path.to_owned(),
        })
    }

    /// Follows the symlinks in a path, so that a file has one draft whichever way it is reached.
    /// The error is the reason for refusing the path.
    pub fn resolve(&self, path: &RelPath) -> Result<RelPath, &'static str> {
        // These are the names that remain to be resolved, with the next one last.
        let mut remaining: Vec<_> = path.names().rev().map(<[u8]>::to_vec).collect();
        let mut resolved = RelPath::default();
        let mut symlinks = 0;
        while let Some(name) = remaining.pop() {
            if name == b".." {
                resolved = resolved.parent().ok_or(LEAVES_MOUNT)?;
                continue;
            }
            let next = resolved.join(&name);
            let Ok(link) = self.directory.read_link_contents(as_path(&next)) else {
                // The name is not a symlink. Any other problem shows when the path is opened.
                resolved = next;
                continue;
            };

            symlinks += 1;
            if symlinks > MAX_SYMLINKS {
                return Err("its symlinks form a loop");
            }
            let mut target = link.as_path();
            if target.is_absolute() {
                target = target.strip_prefix(&self.path).map_err(|_| LEAVES_MOUNT)?;
                resolved = RelPath::default();
            }
            for name in target.iter().rev() {
                if name != "." {
                    remaining.push(name.as_encoded_bytes().to_vec());
                }
            }
        }
        Ok(resolved)
    }

    pub fn open_directory(&self, path: &RelPath) -> io::Result<Dir> {
        let mut directory = open_directory(&self.directory, b".")?;
        for name in path.names() {
            directory = open_directory(&directory, name)?;
        }
        Ok(directory)
    }

    /// Opens a directory, and first makes whichever parts of its path are missing. Also returns the
    /// number of directories that are new.
    fn make_directory(&self, path: &RelPath) -> io::Result<(Dir, usize)> {
        let mut directory = open_directory(&self.directory, b".")?;
        let mut made = 0;
        for name in path.names() {
            match directory.create_dir(as_path(name)) {
                Ok(()) => made += 1,
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                // A directory inside a new one is new too. Another thread has just made it.
                Err(_) if made > 0 => made += 1,
                Err(_) => {}
            }
            directory = open_directory(&directory, name)?;
        }
        Ok((directory, made))
    }

    /// Removes a directory if it is empty.
    pub fn remove_directory(&self, path: &RelPath) -> io::Result<()> {
        let parent = self.open_directory(&path.directory())?;
        parent.remove_dir(as_path(path.name()))
    }

    /// Makes a directory's entries survive a power cut. It is not an error if the directory is gone
    /// or its file system cannot sync it.
    pub fn sync_directory(&self, path: &RelPath) -> io::Result<()> {
        let synced = self
            .open_directory(path)
            .and_then(|directory| directory.into_std_file().sync_all());
        let Err(error) = synced else {
            return Ok(());
        };
        let is_unsupported = matches!(
            error.kind(),
            ErrorKind::InvalidInput | ErrorKind::Unsupported
        );
        if is_gone(&error) || is_unsupported {
            return Ok(());
        }
        Err(error)
    }

    /// Looks at a path, and opens it if it is a regular file.
    pub fn find(&self, path: &RelPath) -> io::Result<Found> {
        match self.open_directory(&path.directory()) {
            Ok(parent) => find(&parent, path.name()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
            Err(error) if is_not_a_directory(&error) => {
                Ok(Found::Obstacle("one of its directories is not a directory"))
            }
            Err(error) => Err(error),
        }
    }
}

/// Looks at a name in a directory, and opens it if it is a regular file.
fn find(directory: &Dir, name: &[u8]) -> io::Result<Found> {
    match open_if_regular(directory, name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
        found => found,
    }
}

/// Checks the type first, because opening a FIFO or a device has effects of its own.
fn open_if_regular(directory: &Dir, name: &[u8]) -> io::Result<Found> {
    let found = match file_type(directory, name)? {
        FileType::RegularFile => Found::File(open_file(directory, name)?),
        FileType::Directory => Found::Obstacle("it is a directory"),
        FileType::Symlink => Found::Obstacle("it is a symlink"),
        _ => Found::Obstacle("it is not a regular file"),
    };
    Ok(found)
}

fn file_type(directory: &Dir, name: &[u8]) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(stat(directory, name)?.st_mode))
}

fn stat(directory: &Dir, name: &[u8]) -> io::Result<Stat> {
    let stat = rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(stat)
}

/// Opens a name that was a regular file a moment ago. If something else has taken its place, this
/// fails without blocking.
fn open_file(directory: &Dir, name: &[u8]) -> io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(directory, name, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it was replaced while it was opened"));
    }
    Ok(file)
}

fn open_directory(parent: &Dir, name: &[u8]) -> io::Result<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let descriptor = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    Ok(Dir::from_std_file(descriptor.into()))
}

/// Whether opening a directory failed because a file or a symlink has its name.
fn is_not_a_directory(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOTDIR | Errno::LOOP)
    )
}

/// Whether the error proves that its path no longer exists.
fn is_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || is_not_a_directory(error)
}
