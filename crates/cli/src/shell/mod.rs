//! The hidden subcommands that serve an agent's own shell tool.

pub(crate) mod bound;
pub(crate) mod claude;
pub(crate) mod filter;
pub(crate) mod gemini;
pub(crate) mod recall;

use std::path::PathBuf;
use std::{env, io};

use toolspool_results::Door;
use toolspool_shell::recall_command;

/// The path of this binary. A note must spell it as the client's allow rule does, so the links in
/// the path by which it was started are not resolved.
fn own_program() -> io::Result<PathBuf> {
    let started_as = PathBuf::from(env::args_os().next().unwrap_or_default());
    if started_as.is_absolute() {
        return Ok(started_as);
    }
    env::current_exe()
}

/// The door whose notes name this binary's `recall`.
fn recall_door() -> io::Result<Door> {
    let command = recall_command(&own_program()?);
    Ok(Door::Shell { command })
}
