//! How a client is to be started.

use std::ffi::OsString;

use tempfile::NamedTempFile;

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
}
