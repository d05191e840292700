//! Where the files of an embedded store are.

use std::fs;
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

/// What is known of the process that writes an original.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Writer {
    Alive,
    /// It has finished or died.
    Gone,
    /// Its files have been removed, so it may be alive or not.
    WithoutFiles,
    /// Its files cannot be opened or locked, so it may be alive or not.
    Unknown,
}

impl Layout {
    pub fn at(directory: &Path) -> Result<Self> {
        let root = std::path::absolute(directory).context("find the store", directory)?;
        Ok(Self { root })
    }

    /// Creates whichever of the store's directories are missing.
    pub fn create(&self) -> Result<()> {
        // A directory that already holds something keeps the mode that its owner gave it.
        if !self.root.is_dir() || !files::has_entries(&self.root)? {
            files::create_directory(&self.root)?;
        }
        for directory in [self.originals(), self.sockets()] {
            if !directory.is_dir() {
                files::create_directory(&directory)?;
            }
        }
        Ok(())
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

    /// The ledger's write-ahead log.
    pub fn ledger_log(&self) -> PathBuf {
        self.ledger().with_extension("db-wal")
    }

    pub fn reserve(&self) -> Reserve<'_> {
        Reserve::in_directory(&self.root)
    }

    pub fn originals(&self) -> PathBuf {
        self.root.join("originals")
    }

    pub fn original(&self, id: &ResultId) -> PathBuf {
        self.originals().join(id.as_str())
    }

    pub fn sockets(&self) -> PathBuf {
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
    pub fn holds_anything(&self) -> Result<bool> {
        Ok(files::has_entries(&self.originals())? || files::has_entries(&self.contents())?)
    }

    /// Whether the whole directory has been removed since the store was opened.
    pub fn is_removed(&self) -> bool {
        matches!(self.root.try_exists(), Ok(false))
    }

    /// A writer locks the original and `ID.live`, and the operating system releases the locks when
    /// the writer dies. Only a file that is found unlocked proves that it has gone.
    pub fn writer(&self, id: &ResultId) -> Writer {
        let original = self.original(id);
        let mut writer = Writer::WithoutFiles;
        for path in [live_of(&original), original] {
            match if_present(files::is_locked(&path)) {
                Ok(Some(true)) => return Writer::Alive,
                Ok(Some(false)) => writer = Writer::Gone,
                Ok(None) => {}
                Err(_) => return Writer::Unknown,
            }
        }
        writer
    }

    /// Removes every file of one result.
    pub fn remove(&self, id: &ResultId) -> Result<()> {
        let original = self.original(id);
        let tail = tail_of(&original);
        if_present(fs::remove_dir_all(&tail)).context("remove", &tail)?;
        remove_part(&original)?;
        files::remove_file(&live_of(&original))?;
        files::remove_file(&copy_of(&original))?;
        files::remove_file(&self.socket(id))
    }
}

/// The file that holds the marks of one part of an original.
pub(crate) fn marks_of(part: &Path) -> PathBuf {
    part.with_extension("marks")
}

/// The file that stands beside an original while it is being written.
pub(crate) fn live_of(original: &Path) -> PathBuf {
    original.with_extension("live")
}

/// The name under which a live original is copied, before the copy takes its place.
pub(crate) fn copy_of(original: &Path) -> PathBuf {
    original.with_extension("copy")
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
