//! Where the files of an embedded store are.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use toolspool_records::ResultId;

use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::reserve::Reserve;

const LEDGER_FILE: &str = "ledger.db";

/// The directory of an embedded store.
pub(crate) struct Layout {
    root: PathBuf,
}

impl Layout {
    /// Creates whichever of the store's directories are missing.
    pub fn create(directory: &Path) -> Result<Self> {
        let root = std::path::absolute(directory).context("find the store", directory)?;
        // A directory that already holds something keeps the mode that its owner gave it.
        if !files::has_entries(&root) {
            files::create_directory(&root)?;
        }

        let layout = Self { root };
        for directory in [layout.originals(), layout.sockets()] {
            if !directory.is_dir() {
                files::create_directory(&directory)?;
            }
        }
        Ok(layout)
    }

    /// The layout of a shared store. Nothing can be created under its root, so any code that needs
    /// a directory fails, and the path in the error message says why.
    #[cfg(feature = "shared-store")]
    pub fn without_directory() -> Self {
        Self {
            root: "/dev/null/a shared store has no directory".into(),
        }
    }

    pub fn is_in(directory: &Path) -> bool {
        directory.join(LEDGER_FILE).is_file()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn ledger(&self) -> PathBuf {
        self.root.join(LEDGER_FILE)
    }

    pub fn reserve(&self) -> Reserve {
        Reserve::at(self.root.join("reserve"))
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

    /// The directory of the file contents that the workspace has stored.
    pub fn contents(&self) -> PathBuf {
        self.root.join("contents")
    }

    /// The directory that holds a mount's index. It also serves as the mount's lock.
    pub fn mount(&self, id: i64) -> PathBuf {
        self.root.join(format!("mount-{id:016x}"))
    }

    /// Whether the store has any original, or any of the workspace's contents.
    pub fn holds_anything(&self) -> bool {
        files::has_entries(&self.originals()) || files::has_entries(&self.contents())
    }

    /// Whether a live process is writing an original. A writer holds a lock on the file, and the
    /// operating system releases that lock when the writer dies.
    pub fn has_writer(&self, id: &ResultId) -> bool {
        let Ok(file) = File::open(self.original(id)) else {
            return false;
        };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Removes every file of one result.
    pub fn remove(&self, id: &ResultId) -> Result<()> {
        let original = self.original(id);
        let tail = tail_of(&original);
        if_present(fs::remove_dir_all(&tail)).context("remove", &tail)?;
        remove_part(&original)?;
        files::remove_file(&self.socket(id))
    }
}

/// The file that holds the marks of one part of an original.
pub(crate) fn marks_of(part: &Path) -> PathBuf {
    part.with_extension("marks")
}

/// The directory that holds the last parts of an original that outgrew its maximum size. Each
/// part is named by its offset.
pub(crate) fn tail_of(original: &Path) -> PathBuf {
    original.with_extension("tail")
}

/// Removes one part of an original, and its marks.
pub(crate) fn remove_part(part: &Path) -> Result<()> {
    files::remove_file(part)?;
    files::remove_file(&marks_of(part))
}
