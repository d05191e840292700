//! Setting Claude Code up: a stand-in shell, three hooks and one allow rule.

mod stand_in;

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use toolspool_shell::claude::Calls;
use toolspool_shell::stand_in::Directory;

pub(crate) use self::stand_in::{SHELL_VARIABLE, StandIn, directory, ensure_allowed, real_shell};
use super::plan::{Key, Place, Plan, Step};
use super::transition::Transition;
use super::{Client, Installation, probe};
use crate::launch::{ClaudeLayers, read_json};

pub(super) const CLIENT: Client = Client {
    name: "claude",
    plan,
    exercise,
};

fn plan(installation: &Installation) -> Result<Plan> {
    let layers = ClaudeLayers::readable().without_projects();
    let file = settings_file()?;
    ensure_allowed(&layers)?;

    let shell_key = Key::new(&file, &["env", SHELL_VARIABLE]);
    let chosen = match installation.users_value(&Place::Key(shell_key.clone()))? {
        Some(Value::String(path)) => Some(path.into()),
        _ => env::var_os(SHELL_VARIABLE).map(PathBuf::from),
    };
    let stand_in = StandIn::new(&installation.directory, real_shell(chosen)?)?;
    let program = stand_in.directory.program();

    let mut steps = vec![
        Step::copy(program.clone(), &installation.binary)?,
        Step::link(stand_in.directory.shell_link(), &stand_in.real_shell),
        Step::link(stand_in.path.clone(), &program),
        Step::key(shell_key, stand_in.path.to_string_lossy()),
    ];
    for (names, item) in stand_in.items()? {
        steps.push(Step::item(Key::new(&file, &names), item));
    }

    let rule_note = if layers.is_on("/allowManagedPermissionRulesOnly") {
        "Your managed settings ignore the allow rule, so reading an original back needs approval."
    } else {
        "The allow rule lets the model read back an output whose whole id it has, and nothing else."
    };
    let shell_note = format!(
        "Commands still run in {}. Repeat this after you upgrade toolspool or change your shell.",
        stand_in.real_shell.display()
    );
    let mut notes = vec![rule_note.to_owned(), shell_note];
    if let Err(problem) = ensure_claude_reads(&file) {
        notes.push(format!("This has no effect yet: {problem}."));
    }
    Ok(Plan { steps, notes })
}

fn settings_file() -> Result<PathBuf> {
    let file = ClaudeLayers::user_directory()?.join("settings.json");
    Ok(std::path::absolute(file)?)
}

/// The set-up can edit a file with comments or trailing commas, but Claude Code takes only JSON.
fn ensure_claude_reads(file: &Path) -> Result<()> {
    ensure!(
        read_json(file).is_ok(),
        "Claude Code ignores all of {} while it has a comment or a trailing comma",
        file.display()
    );
    Ok(())
}

/// Runs a failing command with long output as Claude Code would.
fn exercise(installation: &Installation) -> Result<()> {
    ensure_claude_reads(&settings_file()?)?;
    let directory = Directory::new(installation.directory.clone());
    let stand_in = StandIn::new(&installation.directory, directory.real_shell()?)?;
    let scratch = tempfile::tempdir()?;
    let path = scratch.path().join("check.output");
    let output = File::options().create(true).append(true).open(&path)?;

    let session = "setup";
    Calls::of_session(&directory, session.as_ref()).start(false)?;
    let log = scratch.path().join("log");
    fs::write(&log, probe::failing_log())?;
    let status = Command::new(&stand_in.path)
        .args(["-c", "eval 'cat; exit 3' && pwd -P >| /dev/null"])
        .env("CLAUDE_CODE_SESSION_ID", session)
        .env(toolspool_shell::TRIAL_VARIABLE, "1")
        .stdin(File::open(log)?)
        .stdout(output.try_clone()?)
        .stderr(output)
        .status()?;
    let shell = stand_in.real_shell.display();
    ensure!(status.code() == Some(3), "{shell} did not run a command");
    probe::ensure_readable(&fs::read_to_string(&path)?, &directory.program())
}

/// Writes a change of the set-up. A running Claude Code fails every command once its shell is
/// missing, so for its sake a link to the real shell takes the place of a stand-in that is removed.
pub(super) fn write(transition: Transition, is_removal: bool) -> Result<()> {
    let path = directory()?;
    let directory = Directory::new(path.clone());
    let Ok(former_shell) = directory.real_shell() else {
        return transition.write();
    };
    let former = StandIn::new(&path, former_shell)?;
    if is_removal {
        let _ = fs::remove_dir_all(directory.calls());
    }
    transition.write()?;

    if !former.path.exists() && is_claude_running() {
        fs::create_dir_all(&path)?;
        symlink(&former.real_shell, &former.path)?;
    }
    Ok(())
}

/// Each running Claude Code has a file in `sessions`.
fn is_claude_running() -> bool {
    let Ok(directory) = ClaudeLayers::user_directory() else {
        return false;
    };
    fs::read_dir(directory.join("sessions")).is_ok_and(|mut entries| entries.next().is_some())
}
