//! The file `ID.live`, which stands beside an original for as long as its writer may append.
//!
//! A command may search a tree that holds the store. If it matched its own output there, each match
//! would add a line for it to match again. So a live original starts with a NUL, which makes `grep`
//! and its kind take it for binary, and `ID.live` holds the true first byte. That byte is put back
//! when the original is complete.
//!
//! The writer also locks this file, so it is still known to be alive if the original is removed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use toolspool_view::Source;

use super::part::BoxedSource;
use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::layout::live_of;

/// The writer's end of `ID.live`.
pub(super) struct LiveFile {
    path: PathBuf,
    file: File,
}

impl LiveFile {
    pub fn create(original: &Path) -> Result<Self> {
        let path = live_of(original);
        let file = files::create_file(&path)?;
        file.lock().context("lock", &path)?;
        Ok(Self { path, file })
    }

    /// Takes the first of an original's bytes, and returns what to write in place of all of them.
    pub fn mask(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let mut masked = bytes.to_vec();
        let first_byte = std::mem::take(&mut masked[0]);
        let written = self.file.write_all(&[first_byte]);
        written.context("write", &self.path)?;
        Ok(masked)
    }

    /// The exact bytes of the original whose file is `data`, even if both files have been removed.
    pub fn exact_bytes(&self, data: BoxedSource) -> io::Result<BoxedSource> {
        let mut first_byte = [0];
        self.file.read_at(&mut first_byte, 0)?;
        let [first_byte] = first_byte;
        Ok(Box::new(Unmasked { data, first_byte }))
    }
}

/// Makes a complete original a file of the exact bytes. It reads back the same if this fails.
pub(crate) fn unmask(original: &Path) -> io::Result<()> {
    if let Some(byte) = masked_byte(original)? {
        let file = File::options().write(true).open(original)?;
        // The write that the byte was taken from may have failed.
        if file.metadata()?.len() > 0 {
            file.write_all_at(&[byte], 0)?;
        }
    }
    if_present(fs::remove_file(live_of(original)))?;
    Ok(())
}

/// The exact bytes of `original`, whose file the caller has already measured and opened as `data`.
///
/// `ID.live` gets its byte before the original has any, and is removed after the byte is put back.
/// So if it is missing now, `data` needs no correction.
pub(super) fn exact_bytes(original: &Path, data: BoxedSource) -> io::Result<BoxedSource> {
    match masked_byte(original)? {
        Some(first_byte) => Ok(Box::new(Unmasked { data, first_byte })),
        None => Ok(data),
    }
}

fn masked_byte(original: &Path) -> io::Result<Option<u8>> {
    let bytes = if_present(fs::read(live_of(original)))?;
    Ok(bytes.and_then(|bytes| bytes.first().copied()))
}

struct Unmasked {
    data: BoxedSource,
    first_byte: u8,
}

impl Source for Unmasked {
    fn len(&self) -> u64 {
        self.data.len()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.data.read_at(offset, buffer)?;
        if offset == 0 && count > 0 {
            buffer[0] = self.first_byte;
        }
        Ok(count)
    }
}
