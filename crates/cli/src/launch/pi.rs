//! Launching pi, with toolspool's extension.

use anyhow::Result;

use super::generic;
use super::plan::Launch;
use crate::setup::{self, pi, plugin};

/// pi recognises these only as its first argument.
const SUBCOMMANDS: [&str; 8] = [
    "install",
    "remove",
    "uninstall",
    "update",
    "list",
    "config",
    "auth",
    "mcp",
];

pub(super) fn prepare(launch: &mut Launch) -> Result<()> {
    generic::prepare(launch)?;

    let first_word = launch.arguments.words().first();
    let is_subcommand = first_word.is_some_and(|word| SUBCOMMANDS.iter().any(|name| word == name));
    let is_set_up = plugin::entry_file(&pi::extensions_directory()?).exists();
    if is_subcommand || is_set_up {
        return Ok(());
    }

    let directory = launch.new_directory(&std::env::temp_dir())?;
    setup::write_for_one_run(&pi::steps(&directory, &std::env::current_exe()?))?;
    let file = plugin::entry_file(&directory).display().to_string();
    launch.arguments.insert(0, ["--extension".to_owned(), file]);
    Ok(())
}
