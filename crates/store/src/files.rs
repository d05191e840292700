//! Creating, syncing and removing files. Whatever is created here is private to its owner.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::error::{FileContext, Result};

pub(crate) const PRIVATE_DIRECTORY_MODE: u32 = 0o700;
pub(crate) const PRIVATE_FILE_MODE: u32 = 0o600;

/// Creates a directory and its parents, or makes an existing directory private.
pub(crate) fn create_directory(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE_DIRECTORY_MODE)
        .create(path)
        .context("create", path)?;
    let private = Permissions::from_mode(PRIVATE_DIRECTORY_MODE);
    fs::set_permissions(path, private).context("create", path)
}

/// Creates a file that must not exist yet.
pub(crate) fn create_file(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(PRIVATE_FILE_MODE)
        .open(path)
        .context("create", path)?;
    // The umask may have taken bits from the mode that the file was created with.
    let private = Permissions::from_mode(PRIVATE_FILE_MODE);
    file.set_permissions(private).context("create", path)?;
    Ok(file)
}

/// Removes a file, if it exists.
pub(crate) fn remove_file(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path)).context("remove", path)?;
    Ok(())
}

/// Makes a file's bytes, or a directory's entries, survive a power cut.
pub(crate) fn sync(path: &Path) -> Result<()> {
    let file = File::open(path).context("sync", path)?;
    file.sync_all().context("sync", path)
}

/// Whether `directory` exists and is not empty.
pub(crate) fn has_entries(directory: &Path) -> Result<bool> {
    let entries = if_present(fs::read_dir(directory)).context("list", directory)?;
    Ok(entries.is_some_and(|mut entries| entries.next().is_some()))
}

/// Whether anybody holds an exclusive lock on a file.
pub(crate) fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path)?.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Turns a "not found" error into `None`.
pub(crate) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
