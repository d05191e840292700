//! Setting up pi, with an extension that replaces its cut of a command's output by a view.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::installation::client_directory;
use super::plan::{Plan, Step};
use super::{Client, Installation, plugin};

pub(super) const CLIENT: Client = Client {
    name: "pi",
    plan,
    exercise: plugin::exercise,
};

/// pi loads every extension in this directory.
pub(crate) fn extensions_directory() -> Result<PathBuf> {
    Ok(client_directory("PI_CODING_AGENT_DIR", ".pi/agent")?.join("extensions"))
}

/// The files of the extension in `directory`.
pub(crate) fn steps(directory: &Path, binary: &Path) -> Vec<Step> {
    plugin::steps(include_str!("plugins/pi.ts"), directory, binary)
}

fn plan(installation: &Installation) -> Result<Plan> {
    Ok(Plan {
        steps: steps(&extensions_directory()?, &installation.binary),
        notes: Vec::new(),
    })
}
