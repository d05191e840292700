//! The contents of the workspace's files. Each is stored as a plain file that is named by its hash.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;

use toolspool_records::ResultId;
use toolspool_records::drafts::ContentId;

use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::room::Allowance;
use crate::store::Store;

/// This is large enough for the hash's widest instructions, and small enough to stay in the cache.
const COPY_BUFFER_BYTES: usize = 64 << 10;

/// A file system commits the syncs that wait together as one, so it pays to have more threads than
/// cores.
const MAX_SYNC_THREADS: usize = 16;

/// While this value lives, no content is removed, even if no record names it yet.
pub struct ContentsHold {
    /// The directory of contents, on which a shared lock is held.
    _directory: File,
}

#[doc(hidden)]
impl Store {
    /// Keeps retention from removing contents until the returned value is dropped.
    pub fn hold_contents(&self) -> Result<ContentsHold> {
        let path = self.layout.contents();
        let directory = File::open(&path).context("lock", &path)?;
        directory.lock_shared().context("lock", &path)?;
        Ok(ContentsHold {
            _directory: directory,
        })
    }

    /// The plain file that holds a content, if the store has that content.
    pub fn path_of_content(&self, id: ContentId) -> PathBuf {
        self.layout.contents().join(id.to_string())
    }

    /// Opens a content for reading, without checking its hash.
    pub fn open_content(&self, id: ContentId) -> Result<File> {
        let path = self.path_of_content(id);
        File::open(&path).context("read the stored content", &path)
    }

    /// The bytes of a content. This is `None` if the content is missing, is damaged, or has more
    /// than `max_bytes`.
    pub fn content(&self, id: ContentId, max_bytes: u64) -> Result<Option<Vec<u8>>> {
        let path = self.path_of_content(id);
        let metadata = if_present(fs::metadata(&path)).context("read the stored content", &path)?;
        if metadata.is_none_or(|metadata| metadata.len() > max_bytes) {
            return Ok(None);
        }

        let bytes = fs::read(&path).context("read the stored content", &path)?;
        // A power cut can damage a content that no synced record had named yet.
        if ContentId::of(&bytes) != id {
            return Ok(None);
        }
        Ok(Some(bytes))
    }

    /// Stores a content. It stays while the caller has a [`ContentsHold`], and after that for as
    /// long as a record names it.
    pub fn put_content(&self, bytes: &[u8]) -> Result<ContentId> {
        let id = ContentId::of(bytes);
        if self.has_intact_content(id) {
            return Ok(id);
        }
        self.put_content_from(bytes)
    }

    /// Like [`Self::put_content`], but reads the content a buffer at a time.
    pub fn put_content_from(&self, source: impl Read) -> Result<ContentId> {
        let temporary = self.layout.contents().join(ResultId::random().as_str());
        let stored = self.put_content_through(source, &temporary);
        if stored.is_err() {
            let _ = fs::remove_file(&temporary);
        }
        stored
    }
}

impl Store {
    /// Copies `source` to the file `temporary`, and then names that file by its hash.
    fn put_content_through(&self, source: impl Read, temporary: &Path) -> Result<ContentId> {
        let directory = self.layout.contents();
        let file = files::create_file(temporary)?;
        let id =
            copy_and_hash(source, file, &directory).context("store a content in", &directory)?;

        // An existing copy may be synced already, so it must not be replaced by one that is not.
        if self.has_intact_content(id) {
            files::remove_file(temporary)?;
        } else {
            fs::rename(temporary, self.path_of_content(id)).context("rename", temporary)?;
        }
        Ok(id)
    }

    /// Whether a content is stored, and still has its hash.
    pub(super) fn has_intact_content(&self, id: ContentId) -> bool {
        let Ok(file) = File::open(self.path_of_content(id)) else {
            return false;
        };
        ContentId::of_stream(file).is_ok_and(|found| found == id)
    }

    /// Makes contents survive a power cut. A content that is not stored is skipped.
    pub(super) fn sync_contents(&self, ids: &[ContentId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        if ids.len() < MAX_SYNC_THREADS {
            self.sync_each_content(ids)?;
        } else {
            self.sync_contents_in_parallel(ids)?;
        }
        files::sync(&self.layout.contents())
    }

    fn sync_contents_in_parallel(&self, ids: &[ContentId]) -> Result<()> {
        thread::scope(|scope| {
            let threads: Vec<_> = ids
                .chunks(ids.len().div_ceil(MAX_SYNC_THREADS))
                .map(|chunk| scope.spawn(move || self.sync_each_content(chunk)))
                .collect();
            for thread in threads {
                thread.join().expect("syncing does not panic")?;
            }
            Ok(())
        })
    }

    fn sync_each_content(&self, ids: &[ContentId]) -> Result<()> {
        for &id in ids {
            let path = self.path_of_content(id);
            if let Some(file) = if_present(File::open(&path)).context("sync", &path)? {
                file.sync_all().context("sync", &path)?;
            }
        }
        Ok(())
    }
}

fn copy_and_hash(mut source: impl Read, mut file: File, directory: &Path) -> io::Result<ContentId> {
    let mut allowance = Allowance::new(directory)?;
    let mut hasher = blake3::Hasher::new();
    let mut buffer = vec![0; COPY_BUFFER_BYTES];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(ContentId(hasher.finalize().into())),
            Ok(count) => {
                allowance.take(hasher.count(), count as u64)?;
                hasher.update(&buffer[..count]);
                file.write_all(&buffer[..count])?;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                let message = format!("reading it failed: {error}");
                return Err(io::Error::new(error.kind(), message));
            }
        }
    }
}
