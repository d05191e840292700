//! Setting up Codex, as far as that is possible inside its sandbox.
//!
//! Codex has no setting for its shell, and its hooks run outside the sandbox and see only output
//! that is cut already. So the model is asked to pipe to a filter where it would pipe to `tail`.
//! The filter is a part of the command, and so it is sandboxed and approved with the command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::installation::client_directory;
use super::plan::{Plan, Step};
use super::{Client, Installation, probe};
use crate::shell::filter::SUBCOMMAND;

pub(super) const CLIENT: Client = Client {
    name: "codex",
    plan,
    exercise,
};

const NOTE: &str = "Codex has no supported way to pass every command's output to toolspool inside \
    its sandbox. So this only asks the model to pipe long output to a filter, in place of tail or \
    grep. Output that it does not pipe is cut as before. The sandbox and approvals are unchanged.";

/// The directory of the user's settings.
pub(crate) fn home() -> Result<PathBuf> {
    client_directory("CODEX_HOME", ".codex")
}

/// The filter is a script that outlives the binary, and then passes its input on, so that the
/// model's commands still work.
pub(crate) fn filter_step(directory: &Path, binary: &Path) -> Result<Step> {
    let binary = quoted(binary)?;
    let script = format!(
        "#!/bin/sh\n\
         [ -x {binary} ] || exec cat\n\
         exec {binary} {SUBCOMMAND}\n"
    );
    Ok(Step::file(filter_path(directory), script))
}

/// What the model is told about the filter in `directory`.
pub(crate) fn instruction(directory: &Path) -> Result<String> {
    let filter = quoted(&filter_path(directory))?;
    Ok(format!(
        "Where you would pipe a command's long output to `tail`, `head` or `grep`, pipe it to \
         `{filter}` instead, with `2>&1` and `set -o pipefail`. Short output passes unchanged, \
         and long output is kept whole and shown as its errors and its end, with a command that \
         reads the rest."
    ))
}

fn plan(installation: &Installation) -> Result<Plan> {
    let directory = &installation.directory;
    let steps = vec![
        filter_step(directory, &installation.binary)?,
        Step::paragraph(instructions_file()?, instruction(directory)?),
    ];
    let notes = vec![NOTE.to_owned()];
    Ok(Plan { steps, notes })
}

/// Codex reads only the first of its two files of instructions that is not blank.
fn instructions_file() -> Result<PathBuf> {
    let home = home()?;
    let overriding = home.join("AGENTS.override.md");
    match fs::read(&overriding) {
        Ok(text) if !text.trim_ascii().is_empty() => Ok(overriding),
        _ => Ok(home.join("AGENTS.md")),
    }
}

fn exercise(installation: &Installation) -> Result<()> {
    let mut filter = Command::new(filter_path(&installation.directory));
    let view = probe::output_of(&mut filter, &probe::failing_log())?;
    probe::ensure_readable(&view, &installation.binary)
}

/// The script in `directory` that the model pipes to.
pub(crate) fn filter_path(directory: &Path) -> PathBuf {
    directory.join("view")
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned())
}
