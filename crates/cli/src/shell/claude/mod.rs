//! The processes that serve Claude Code's stand-in shell: the viewer and the hook.
//!
//! Both run from the stand-in's copy of the binary, and skip the argument parser.

pub(crate) mod hook;
pub(crate) mod viewer;

use std::env;

use anyhow::Result;
use serde_json::Value;
use toolspool_shell::claude::{Calls, Cut};
use toolspool_shell::stand_in::Directory;

use crate::launch::ClaudeLayers;

/// The directory of this binary, which is a stand-in's if [`Directory::exists`] says so.
pub(super) fn own_directory() -> Result<Directory> {
    Ok(Directory::holding(&super::own_program()?))
}

/// Changes to the project's directory. A command may run anywhere, but Claude Code's settings, and
/// any relative path in toolspool's, belong to the project.
pub(super) fn enter_project(directory: &Directory) {
    if let Some(project) = Calls::in_directory(directory).project() {
        let _ = env::set_current_dir(project);
    }
}

/// Claude Code's limits, under the settings that it reads in the current directory.
pub(super) fn cut(layers: &ClaudeLayers) -> Cut {
    let setting = layers
        .setting("/bashOutputMaxChars")
        .and_then(Value::as_u64);
    let variable = env::var("BASH_MAX_OUTPUT_LENGTH").unwrap_or_default();
    Cut::new(
        setting.map(|bytes| bytes as usize),
        variable.trim().parse().ok(),
    )
}
