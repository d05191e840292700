//! The command by which a model reads an original back in its own shell.

use std::path::Path;

/// The name of the subcommand that reads an original back.
pub const RECALL: &str = "recall";

/// The words before the id in a note's command, which are also the prefix for an allow rule. The
/// path of `program` is spelled out, because a client's `PATH` may not lead to it.
pub fn recall_command(program: &Path) -> String {
    let path = program.to_string_lossy();
    // Quoting fails only on a NUL, which no path has.
    let word = shlex::try_quote(&path).unwrap_or_default();
    format!("{word} {RECALL}")
}
