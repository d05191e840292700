//! How a client is to be started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use tempfile::{NamedTempFile, TempDir};

use super::arguments::Arguments;
use super::gateways::Gateways;

/// The name of toolspool's MCP server in a client's settings.
pub(super) const SERVER_NAME: &str = "toolspool";

/// A client's command line and environment, which the client's module edits before it is started.
pub(super) struct Launch {
    pub program: OsString,
    pub arguments: Arguments,
    /// The variables to set, on top of this process's own.
    pub variables: Vec<(&'static str, String)>,
    pub gateways: Gateways,
    /// The program and arguments of toolspool's MCP server.
    pub server_command: Vec<String>,
    /// Whether `--commands` was given. The MCP server then replaces any that the user has set up
    /// under the same name.
    pub offers_commands: bool,
    /// A settings file that was written for this run. It is removed when the run ends.
    pub settings_file: Option<NamedTempFile>,
    /// A directory with a plugin or a script for this run. It is removed when the run ends.
    pub directory: Option<TempDir>,
}

impl Launch {
    /// The client's program, for a command that runs in another directory.
    pub fn program_from_anywhere(&self) -> Result<PathBuf> {
        let program = Path::new(&self.program);
        if program.components().count() > 1 {
            return Ok(std::path::absolute(program)?);
        }
        Ok(program.to_owned())
    }

    /// Creates this run's directory in `parent`. Its name has only letters, digits and a hyphen.
    pub fn new_directory(&mut self, parent: &Path) -> Result<PathBuf> {
        let created = tempfile::Builder::new()
            .prefix("toolspool-")
            .tempdir_in(parent);
        let directory = created.with_context(|| format!("cannot write {}", parent.display()))?;
        Ok(self.directory.insert(directory).path().to_owned())
    }
}
