//! Copies of this binary, and telling whether one is up to date.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, io};

use tempfile::{NamedTempFile, TempPath};

/// The size and the time of last change, which a copy shares with its source.
pub(crate) fn stamp(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    Ok(format!("{} bytes at {}", metadata.len(), metadata.mtime()))
}

/// Copies this binary to a temporary file in `directory`.
pub(crate) fn of_this_binary(directory: &Path) -> io::Result<TempPath> {
    let mut source = File::open(env::current_exe()?)?;
    let metadata = source.metadata()?;
    let mut copy = NamedTempFile::new_in(directory)?;
    let file = copy.as_file_mut();
    io::copy(&mut source, file)?;
    file.set_permissions(metadata.permissions())?;
    file.set_modified(metadata.modified()?)?;
    file.sync_all()?;
    Ok(copy.into_temp_path())
}
