//! Real directories. Every file is reached from its mount's open root, one name at a time and through no symlink, so
//! nothing that is swapped in on the way leads out.

mod identity;
mod ignores;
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
pub(crate) use walk::{Meet, Met, Walk, Walked};
pub(crate) use writers::Writers;

use crate::path::{LEAVES_MOUNT, RelPath, as_path};

/// As many as Linux follows.
const MAX_SYMLINKS: usize = 40;

pub(crate) struct Root {
    directory: Dir,
    path: PathBuf,
}

/// What is at a path.
pub(crate) enum Found<F = File> {
    Nothing,
    File(F),
    /// Something that keeps a file from being there, in words.
    Obstacle(&'static str),
}

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            directory: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
            path: path.to_owned(),
        })
    }

    /// Where a path leads after its symlinks, so that a file has one draft whichever way it is reached.
    pub fn resolve(&self, path: &RelPath) -> Result<RelPath, &'static str> {
        let mut ahead: Vec<_> = path.names().rev().map(<[u8]>::to_vec).collect();
        let (mut real, mut followed) = (RelPath::default(), 0);
        while let Some(name) = ahead.pop() {
            if name == b".." {
                real = real.parent().ok_or(LEAVES_MOUNT)?;
                continue;
            }
            let next = real.join(&name);
            // Whatever else is wrong with the path shows when it is opened.
            let Ok(mut target) = self.directory.read_link_contents(as_path(&next)) else {
                real = next;
                continue;
            };
            followed += 1;
            if followed > MAX_SYMLINKS {
                return Err("its symlinks form a loop");
            }
            if target.is_absolute() {
                target = target
                    .strip_prefix(&self.path)
                    .map_err(|_| LEAVES_MOUNT)?
                    .to_owned();
                real = RelPath::default();
            }
            ahead.extend(
                target
                    .iter()
                    .rev()
                    .filter(|&name| name != ".")
                    .map(|name| name.as_encoded_bytes().to_vec()),
            );
        }
        Ok(real)
    }

    pub fn directory(&self, path: &RelPath) -> io::Result<Dir> {
        path.names()
            .try_fold(open_directory(&self.directory, b".")?, |parent, name| {
                open_directory(&parent, name)
            })
    }

    /// Also says how many directories had to be made.
    fn make_directory(&self, path: &RelPath) -> io::Result<(Dir, usize)> {
        path.names().try_fold(
            (open_directory(&self.directory, b".")?, 0),
            |(parent, made), name| {
                let made = match parent.create_dir(as_path(name)) {
                    Ok(()) => made + 1,
                    // Another thread was quicker, inside a directory that this one made.
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                        made + usize::from(made > 0)
                    }
                    Err(error) => return Err(error),
                };
                Ok((open_directory(&parent, name)?, made))
            },
        )
    }

    /// Removes a directory if it is empty.
    pub fn remove_directory(&self, path: &RelPath) -> io::Result<()> {
        self.directory(&path.parent().unwrap_or_default())?
            .remove_dir(as_path(path.name()))
    }

    /// Makes a directory's entries survive a power cut, unless it is gone or its file system cannot do that.
    pub fn sync_directory(&self, path: &RelPath) -> io::Result<()> {
        use ErrorKind::{InvalidInput, NotFound, Unsupported};
        match self
            .directory(path)
            .and_then(|directory| directory.into_std_file().sync_all())
        {
            Err(error)
                if is_no_directory(&error)
                    || matches!(error.kind(), NotFound | InvalidInput | Unsupported) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub fn find(&self, path: &RelPath) -> io::Result<Found> {
        match self.directory(&path.parent().unwrap_or_default()) {
            Ok(parent) => find(&parent, path.name()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
            Err(error) if is_no_directory(&error) => {
                Ok(Found::Obstacle("one of its directories is not a directory"))
            }
            Err(error) => Err(error),
        }
    }
}

/// Opens a name only if it is a regular file, since opening a FIFO or a device has effects of its own.
fn find(directory: &Dir, name: &[u8]) -> io::Result<Found> {
    let found = status(directory, name).and_then(|status| {
        Ok(match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile => Found::File(open_file(directory, name)?),
            FileType::Directory => Found::Obstacle("it is a directory"),
            FileType::Symlink => Found::Obstacle("it is a symlink"),
            _ => Found::Obstacle("it is not a regular file"),
        })
    });
    found.or_else(|error| {
        if error.kind() == ErrorKind::NotFound {
            Ok(Found::Nothing)
        } else {
            Err(error)
        }
    })
}

fn status(directory: &Dir, name: &[u8]) -> io::Result<Stat> {
    Ok(rustix::fs::statat(
        directory,
        name,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

/// For a name that was a regular file a moment ago. Whatever has taken its place cannot block this, and is not read.
fn open_file(directory: &Dir, name: &[u8]) -> io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::openat(directory, name, flags, Mode::empty())?);
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it was replaced while it was opened"))
    }
}

fn open_directory(parent: &Dir, name: &[u8]) -> io::Result<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(Dir::from_std_file(
        rustix::fs::openat(parent, name, flags, Mode::empty())?.into(),
    ))
}

fn is_no_directory(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOTDIR | Errno::LOOP)
    )
}
