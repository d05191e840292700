//! File contents, each a plain file named by its hash.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;

use toolspool_records::drafts::ContentId;

use crate::error::OnFile;
use crate::layout::{self, if_present};
use crate::{Result, ResultId, Store};

/// One read: large enough for the hash's widest instructions, small enough to stay in the cache.
const BLOCK: usize = 64 << 10;

/// A file system commits the syncs that wait together as one, so more threads than cores pay off.
const SYNCS_AT_ONCE: usize = 16;

/// While this lives, no content is removed, though no record names it yet.
pub struct ContentsHold {
    _shared: File,
}

impl Store {
    pub fn hold_contents(&self) -> Result<ContentsHold> {
        let path = self.contents();
        let shared = File::open(&path)
            .and_then(|file| file.lock_shared().map(|()| file))
            .on("lock", &path)?;
        Ok(ContentsHold { _shared: shared })
    }

    /// The plain file that holds a content, if the store has it.
    pub fn path_of_content(&self, id: ContentId) -> PathBuf {
        self.contents().join(id.to_string())
    }

    pub fn open_content(&self, id: ContentId) -> Result<File> {
        let path = self.path_of_content(id);
        File::open(&path).on("read the stored content", &path)
    }

    /// A content's bytes, unless it has more than `most` or was never stored.
    pub fn content(&self, id: ContentId, most: u64) -> Result<Option<Vec<u8>>> {
        let path = self.path_of_content(id);
        let read = || match if_present(fs::metadata(&path))? {
            Some(metadata) if metadata.len() <= most => fs::read(&path).map(Some),
            _ => Ok(None),
        };
        // A power cut can tear a content that no synced record named yet.
        Ok(read()
            .on("read the stored content", &path)?
            .filter(|bytes| ContentId::of(bytes) == id))
    }

    /// Stores a content. It stays while the caller has a [`ContentsHold`], and after that while a record names it.
    pub fn put_content(&self, bytes: &[u8]) -> Result<ContentId> {
        let id = ContentId::of(bytes);
        if self.has_whole(id) {
            Ok(id)
        } else {
            self.put_content_from(bytes)
        }
    }

    /// [`Self::put_content`] in flat memory.
    pub fn put_content_from(&self, bytes: impl Read) -> Result<ContentId> {
        let arriving = self.contents().join(ResultId::random().as_str());
        let put = || {
            let id = copy(bytes, layout::create_file(&arriving)?)
                .on("store a content in", &self.contents())?;
            // A content that is there may be synced already, which its new copy is not.
            if self.has_whole(id) {
                layout::remove_file(&arriving)?;
            } else {
                fs::rename(&arriving, self.path_of_content(id)).on("rename", &arriving)?;
            }
            Ok(id)
        };
        put().inspect_err(|_| drop(fs::remove_file(&arriving)))
    }

    pub(super) fn has_whole(&self, id: ContentId) -> bool {
        File::open(self.path_of_content(id))
            .and_then(ContentId::of_stream)
            .is_ok_and(|found| found == id)
    }

    /// Makes those of these contents that are stored survive a power cut.
    pub(super) fn sync_contents(&self, ids: &[ContentId]) -> Result<()> {
        let sync = |some: &[ContentId]| {
            some.iter()
                .map(|&id| self.path_of_content(id))
                .try_for_each(|path| sync_if_present(&path))
        };
        match ids.len() {
            0 => return Ok(()),
            1..SYNCS_AT_ONCE => sync(ids)?,
            many => thread::scope(|scope| {
                let shares = ids.chunks(many.div_ceil(SYNCS_AT_ONCE));
                let threads: Vec<_> = shares.map(|some| scope.spawn(move || sync(some))).collect();
                threads
                    .into_iter()
                    .try_for_each(|thread| thread.join().expect("syncing does not panic"))
            })?,
        }
        layout::sync(&self.contents())
    }

    pub(super) fn contents(&self) -> PathBuf {
        self.layout.root().join("contents")
    }
}

fn sync_if_present(path: &Path) -> Result<()> {
    if_present(File::open(path).and_then(|file| file.sync_all()))
        .map(drop)
        .on("sync", path)
}

fn copy(mut from: impl Read, mut to: File) -> io::Result<ContentId> {
    let (mut hasher, mut block) = (blake3::Hasher::new(), vec![0; BLOCK]);
    loop {
        match from.read(&mut block) {
            Ok(0) => return Ok(ContentId(hasher.finalize().into())),
            Ok(count) => {
                hasher.update(&block[..count]);
                to.write_all(&block[..count])?;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                return Err(io::Error::new(
                    error.kind(),
                    format!("reading it failed: {error}"),
                ));
            }
        }
    }
}
