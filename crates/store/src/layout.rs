//! Where the store's files are, and how they are made private.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::OnFile;
use crate::reserve::Reserve;
use crate::{Result, ResultId};

const PRIVATE_DIRECTORY: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

const LEDGER: &str = "ledger.db";

pub(crate) struct Layout {
    root: PathBuf,
}

impl Layout {
    pub fn create(directory: &Path) -> Result<Self> {
        let layout = Self {
            root: std::path::absolute(directory).on("find the store", directory)?,
        };
        // A directory that already holds something is its owner's, and keeps its mode.
        if !fs::read_dir(&layout.root).is_ok_and(|mut entries| entries.next().is_some()) {
            create_directory(&layout.root)?;
        }
        for directory in [layout.originals(), layout.sockets()] {
            if !directory.is_dir() {
                create_directory(&directory)?;
            }
        }
        Ok(layout)
    }

    /// For a shared store. Nothing can be created here, so whatever needs a directory fails, and its error says why.
    #[cfg(feature = "shared-store")]
    pub fn nowhere() -> Self {
        Self {
            root: "/dev/null/a shared store has no directory".into(),
        }
    }

    pub fn is_in(directory: &Path) -> bool {
        directory.join(LEDGER).is_file()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn ledger(&self) -> PathBuf {
        self.root.join(LEDGER)
    }

    pub fn reserve(&self) -> Reserve {
        Reserve(self.root.join("reserve"))
    }

    /// Whether there is an original, or a workspace's content.
    pub fn holds_anything(&self) -> bool {
        let has_entry =
            |directory| fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some());
        has_entry(self.originals()) || has_entry(self.root.join("contents"))
    }

    pub fn originals(&self) -> PathBuf {
        self.root.join("originals")
    }

    pub fn original(&self, id: &ResultId) -> PathBuf {
        self.originals().join(id.as_str())
    }

    fn sockets(&self) -> PathBuf {
        self.root.join("sockets")
    }

    pub fn socket(&self, id: &ResultId) -> PathBuf {
        self.sockets().join(id.as_str())
    }

    /// Whether a live process is writing this original. Its writer holds a lock, which dies with it.
    pub fn has_writer(&self, id: &ResultId) -> bool {
        File::open(self.original(id))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Removes every file of one result.
    pub fn remove(&self, id: &ResultId) -> Result<()> {
        let original = self.original(id);
        let tail = tail_of(&original);
        if_present(fs::remove_dir_all(&tail)).on("remove", &tail)?;
        remove_part(&original)?;
        remove_file(&self.socket(id))
    }
}

/// The index beside a part of an original.
pub(crate) fn marks_of(part: &Path) -> PathBuf {
    part.with_extension("marks")
}

/// The directory that holds the last parts of an original that outgrew its limit, each named by its offset.
pub(crate) fn tail_of(original: &Path) -> PathBuf {
    original.with_extension("tail")
}

pub(crate) fn remove_part(part: &Path) -> Result<()> {
    remove_file(part)?;
    remove_file(&marks_of(part))
}

pub(crate) fn remove_file(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path))
        .map(drop)
        .on("remove", path)
}

pub(crate) fn create_directory(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE_DIRECTORY)
        .create(path)
        .and_then(|()| fs::set_permissions(path, Permissions::from_mode(PRIVATE_DIRECTORY)))
        .on("create", path)
}

pub(crate) fn create_file(path: &Path) -> Result<File> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(PRIVATE_FILE)
        .open(path)
        .on("create", path)?;
    file.set_permissions(Permissions::from_mode(PRIVATE_FILE))
        .on("create", path)?;
    Ok(file)
}

/// Makes a file's bytes, or a directory's entries, survive a power cut.
pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .on("sync", path)
}

pub(crate) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
