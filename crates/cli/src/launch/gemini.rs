//! Launching Gemini CLI, with toolspool's hooks.
//!
//! Gemini CLI takes hooks only from settings files and from installed extensions. So the run gets
//! an extension of its own, which is removed when the run ends, and does nothing in any other run.

use std::fs;

use anyhow::Result;

use super::generic;
use super::plan::Launch;
use crate::setup::{self, gemini};

/// The variable that names this run's extension. Gemini CLI hides no variable with this prefix
/// from its hooks.
const RUN_VARIABLE: &str = "GEMINI_CLI_TOOLSPOOL_RUN";

pub(super) fn prepare(launch: &mut Launch) -> Result<()> {
    generic::prepare(launch)?;

    let extensions = gemini::settings_directory()?.join("extensions");
    if extensions.join(gemini::EXTENSION).exists() {
        return Ok(());
    }
    fs::create_dir_all(&extensions)?;
    let directory = launch.new_directory(&extensions)?;
    let name = directory.file_name().unwrap_or_default().display();

    let hook = gemini::hook_command(&std::env::current_exe()?)?;
    let command = format!("[ \"${RUN_VARIABLE}\" = {name} ] && {hook}");
    setup::write_for_one_run(&gemini::extension_steps(&directory, &command))?;
    launch.variables.push((RUN_VARIABLE, name.to_string()));
    Ok(())
}
