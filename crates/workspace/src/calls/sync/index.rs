//! The index of a mount's files as the last sync saw them.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use toolspool_records::drafts::ContentId;

use crate::disk::{Stamp, WalkedFile};
use crate::path::RelPath;

/// What the index has of one file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct IndexedFile {
    pub hash: [u8; 32],
    /// This is `None` if the file was too new for its stamp to stand in for its hash.
    pub stamp: Option<Stamp>,
}

/// The files that may differ from the index, each with what is on disk now. `None` means that there
/// is no file.
pub(super) type Updates = BTreeMap<RelPath, Option<IndexedFile>>;

/// A decoded index, which borrows its paths from the saved bytes. A scan marks the files that it
/// finds unchanged.
#[derive(Default)]
pub(super) struct Index<'a>(HashMap<&'a [u8], Slot>);

struct Slot {
    file: IndexedFile,
    is_unchanged: AtomicBool,
}

impl IndexedFile {
    pub fn id(self) -> ContentId {
        ContentId(self.hash)
    }
}

impl<'a> Index<'a> {
    /// Reads what [`Self::encode_with`] wrote. Returns `None` for a damaged index, which the scan
    /// then builds anew.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (encoded, checksum) = bytes.split_last_chunk()?;
        if ContentId::of(encoded).0 != *checksum {
            return None;
        }
        let entries: Vec<(&[u8], IndexedFile)> = postcard::from_bytes(encoded).ok()?;
        let slots = entries.into_iter().map(|(path, file)| {
            let is_unchanged = AtomicBool::new(false);
            (path, Slot { file, is_unchanged })
        });
        Some(Self(slots.collect()))
    }

    /// Encodes the index with `updates` applied: first the entries, and then their checksum.
    pub fn encode_with(&self, updates: &Updates) -> Vec<u8> {
        let mut entries: Vec<(&[u8], IndexedFile)> = Vec::new();
        for (&path, slot) in &self.0 {
            if !updates.contains_key(path) {
                entries.push((path, slot.file));
            }
        }
        for (path, update) in updates {
            if let Some(file) = update {
                entries.push((path, *file));
            }
        }
        let mut bytes = postcard::to_stdvec(&entries).expect("an index is plain data");
        bytes.extend(ContentId::of(&bytes).0);
        bytes
    }

    pub fn get(&self, path: &[u8]) -> Option<IndexedFile> {
        Some(self.0.get(path)?.file)
    }

    /// Marks a file as unchanged if it still has its indexed stamp, and says whether it does.
    pub fn mark_if_unchanged(&self, file: &WalkedFile) -> io::Result<bool> {
        if let Some(slot) = self.0.get(&*file.path)
            && let Some(stamp) = slot.file.stamp
            && stamp == file.stamp()?
        {
            slot.is_unchanged.store(true, Ordering::Relaxed);
            return Ok(true);
        }
        Ok(false)
    }

    /// What the index has of a file, if the file was marked as unchanged.
    pub fn get_if_unchanged(&self, path: &[u8]) -> Option<IndexedFile> {
        match self.0.get(path) {
            Some(slot) if slot.is_unchanged.load(Ordering::Relaxed) => Some(slot.file),
            _ => None,
        }
    }

    /// The indexed paths that were not marked as unchanged.
    pub fn unmarked_paths(&self) -> impl Iterator<Item = &'a [u8]> {
        self.0
            .iter()
            .filter(|(_, slot)| !slot.is_unchanged.load(Ordering::Relaxed))
            .map(|(&path, _)| path)
    }
}
