//! The hook that tells the model about views, and tells the viewer which calls Claude Code waits for.

use std::path::PathBuf;
use std::{env, io};

use anyhow::Result;
use serde_json::Value;
use toolspool_shell::claude::Calls;

use super::own_directory;
use crate::output;
use crate::setup::INSTRUCTION;
use crate::setup::claude::SHELL_VARIABLE;

/// The hidden subcommand that Claude Code runs as a hook.
pub(crate) const SUBCOMMAND: &str = "claude-hook";

/// Handles one event of Claude Code, which comes as JSON on standard input.
pub(crate) fn run() -> Result<()> {
    let event: Value = serde_json::from_reader(io::stdin().lock())?;
    let directory = own_directory()?;
    let calls = Calls::in_directory(&directory);

    match event["hook_event_name"].as_str() {
        Some("SessionStart") => {
            // A project or an administrator may have chosen another shell.
            let shell = PathBuf::from(env::var_os(SHELL_VARIABLE).unwrap_or_default());
            if shell.canonicalize()? == directory.program().canonicalize()? {
                output::print(format!("{INSTRUCTION}\n"))?;
            }
            calls.prune()?;
        }
        Some("PreToolUse") => {
            calls.start(event["tool_input"]["run_in_background"] == true)?;
            if let Some(project) = env::var_os("CLAUDE_PROJECT_DIR") {
                calls.set_project(project.as_ref())?;
            }
        }
        _ => {
            if let Some(task) = event["tool_response"]["backgroundTaskId"].as_str() {
                calls.move_to_background(task)?;
            }
        }
    }
    Ok(())
}
