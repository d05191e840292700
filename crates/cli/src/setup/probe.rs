//! Exercising a set-up with a log that every client would cut.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use toolspool_shell::{RECALL, TRIAL_VARIABLE};

const ERROR_LINE: &str = "error: this is the failure that `toolspool setup` looks for";

/// At about 40 bytes each, this many lines are over every client's default limit.
const LOG_LINES: usize = 6000;

const REMEDY: &str = "`toolspool verify` checks the settings and the store";

/// A long log with one error in its middle.
pub(super) fn failing_log() -> String {
    let mut lines: Vec<String> = (0..LOG_LINES)
        .map(|number| format!("checking the set-up, step {number}: passed"))
        .collect();
    lines[LOG_LINES / 2] = ERROR_LINE.to_owned();
    lines.join("\n")
}

/// Runs `command` with `input`, and returns what it prints. This fails if the command fails or
/// prints nothing.
pub(super) fn output_of(command: &mut Command, input: &str) -> Result<String> {
    let mut file = tempfile::tempfile().context("cannot create a temporary file")?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;

    let program = command.get_program().display().to_string();
    let output = command.env(TRIAL_VARIABLE, "1").stdin(file).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success() && !output.stdout.is_empty(),
        "a trial failed ({}); {REMEDY}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Fails unless `view` shows the error of [`failing_log`], and its original can be read back. The
/// original is then deleted.
pub(super) fn ensure_readable(view: &str, binary: &Path) -> Result<()> {
    let id = view
        .split_whitespace()
        .find_map(|word| word.strip_prefix("id="))
        .with_context(|| format!("a trial gave no view; {REMEDY}"))?;

    let page = output_of(Command::new(binary).args([RECALL, id, "--grep=^error"]), "");
    output_of(Command::new(binary).args(["purge", id]), "")?;
    ensure!(
        view.contains(ERROR_LINE) && page?.contains(ERROR_LINE),
        "a trial's error was not in its view, or could not be read back; {REMEDY}"
    );
    Ok(())
}
