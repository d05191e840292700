//! The processes that serve Claude Code's stand-in shell: the one that makes a view, and the hook.
//!
//! Both run from the stand-in's copy of the binary, and skip the argument parser.

use std::env;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::Value;
use toolspool_results::Door;
use toolspool_shell::claude::{self, Calls, Cut};
use toolspool_shell::stand_in::Directory;
use toolspool_shell::{Capture, Outcome};

use crate::launch::ClaudeLayers;
use crate::output;

/// The hidden subcommand that Claude Code runs as a hook.
pub(crate) const HOOK_SUBCOMMAND: &str = "claude-hook";

/// Agents pipe commands through `tail` to protect their context, which discards the evidence.
const GUIDANCE: &str = "Long output of the Bash tool is handled for you: you get the errors and \
    the other parts that matter, and the whole output is kept, with a command that reads or \
    searches it. So run builds and tests as they are, without piping them through tail, head or \
    grep.\n";

/// The directory of this binary, which is a stand-in's if [`Directory::exists`] says so.
pub(super) fn own_directory() -> Result<Directory> {
    Ok(Directory::holding(&env::current_exe()?))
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

/// Prints the view of the output on standard input, or nothing if that must stay as it is.
pub(crate) fn view() -> Result<()> {
    let mut arguments = env::args().skip(2);
    let mut next_argument = || arguments.next().context("an argument is missing");
    let path = PathBuf::from(next_argument()?);
    let exit_code: i32 = next_argument()?.parse()?;
    let command = claude::command_in(&next_argument()?);

    let directory = own_directory()?;
    let calls = Calls::in_directory(&directory);
    let layers = ClaudeLayers::readable();
    let cut = cut(&layers);
    let mut start = Vec::new();
    io::stdin()
        .take(cut.start_bytes())
        .read_to_end(&mut start)?;
    if cut.passes_whole(&start, &command, exit_code) || !calls.is_in_foreground(&path) {
        return Ok(());
    }

    let capture = Capture {
        output: start.chain(io::stdin()),
        exit_code: Some(exit_code),
        command: &command,
        tool: "Bash",
    };
    let has_left_sandbox = layers.is_on("/sandbox/enabled") && !claude::is_in_sandbox();
    let outcome = toolspool_shell::bound(capture, cut.limits(exit_code), || {
        let results = claude::open(&directory)?.results().clone();
        // `recall` would run in the sandbox, where the user's store can be read but not opened.
        if has_left_sandbox {
            return Ok(results.with_door(Door::File));
        }
        Ok(results)
    })?;

    // The command may have been moved to the background while the view was made.
    if let Outcome::View(answer) = outcome
        && calls.is_in_foreground(&path)
    {
        output::print(&answer.text)?;
    }
    Ok(())
}

/// Handles one event of Claude Code, which comes as JSON on standard input.
pub(crate) fn hook() -> Result<()> {
    let event: Value = serde_json::from_reader(io::stdin().lock())?;
    let directory = own_directory()?;
    let calls = Calls::in_directory(&directory);

    match event["hook_event_name"].as_str() {
        Some("SessionStart") => {
            // A project or an administrator may have chosen another shell.
            let shell = PathBuf::from(env::var_os("CLAUDE_CODE_SHELL").unwrap_or_default());
            if shell.canonicalize()? == directory.program().canonicalize()? {
                output::print(GUIDANCE)?;
            }
            calls.prune()?;
        }
        Some("PreToolUse") => calls.start(event["tool_input"]["run_in_background"] == true)?,
        _ => {
            if let Some(task) = event["tool_response"]["backgroundTaskId"].as_str() {
                calls.move_to_background(task)?;
            }
        }
    }
    Ok(())
}
