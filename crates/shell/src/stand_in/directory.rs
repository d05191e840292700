//! The directory that holds a stand-in and all that it needs.
//!
//! | Entry | What it is |
//! |---|---|
//! | `toolspool` | a copy of the binary |
//! | `bash` or `zsh` | a link to that copy. Claude Code chooses its syntax by this name |
//! | `shell` | a link to the real shell |
//! | `store`, `config` | links to the store and the settings file, if `launch` was given them |
//! | `calls` | the marks that say which commands run in the background |
//!
//! The binary is copied for two reasons. Claude Code fails every command once its shell is gone,
//! so removing or upgrading toolspool must not touch the stand-in. And the stand-in also runs
//! outside the sandbox, so it must be where no sandboxed command can write.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The names under which the binary acts as a shell.
pub const SHELL_NAMES: [&str; 2] = ["zsh", "bash"];

/// The paths of one stand-in's files.
#[derive(Clone, Debug)]
pub struct Directory(PathBuf);

impl Directory {
    /// The directory at `path`, which need not exist.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// The directory that holds `entry`.
    pub fn holding(entry: &Path) -> Self {
        Self(entry.parent().unwrap_or(entry).to_owned())
    }

    /// Whether a stand-in has been put here.
    pub fn exists(&self) -> bool {
        self.shell_link().is_symlink() && self.program().is_file()
    }

    /// The copy of the binary.
    pub fn program(&self) -> PathBuf {
        self.0.join("toolspool")
    }

    /// The link that stands in for the shell called `name`, which is one of [`SHELL_NAMES`].
    pub fn stand_in(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The link to the real shell.
    pub fn shell_link(&self) -> PathBuf {
        self.0.join("shell")
    }

    /// The shell that Claude Code would have used.
    pub fn real_shell(&self) -> io::Result<PathBuf> {
        fs::read_link(self.shell_link())
    }

    /// The link to a store other than the user's usual one.
    pub fn store_link(&self) -> PathBuf {
        self.0.join("store")
    }

    /// The link to a settings file other than the user's usual one.
    pub fn config_link(&self) -> PathBuf {
        self.0.join("config")
    }

    /// The directory of the marks that [`crate::claude::Calls`] writes.
    pub fn calls(&self) -> PathBuf {
        self.0.join("calls")
    }
}
