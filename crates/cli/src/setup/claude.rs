//! Setting Claude Code up: a stand-in shell, three hooks and one allow rule.
//!
//! `launch` gives the same to one run, so the parts of the set-up are described here for both.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};
use toolspool_shell::claude::Calls;
use toolspool_shell::recall_command;
use toolspool_shell::stand_in::{Directory, SHELL_NAMES};

use super::installation::{find_program, is_executable};
use super::plan::{Key, Place, Plan, Step};
use super::transition::Transition;
use super::{Client, Installation, probe};
use crate::launch::{ClaudeLayers, read_json};
use crate::shell::claude::HOOK_SUBCOMMAND;

pub(super) const CLIENT: Client = Client {
    name: "claude",
    plan,
    exercise,
};

/// The variable by which Claude Code is told which shell to start.
pub(crate) const SHELL_VARIABLE: &str = "CLAUDE_CODE_SHELL";

/// Claude Code looks for a shell here when the `PATH` has none.
const SHELL_DIRECTORIES: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

/// A stand-in, and the settings that make Claude Code use it.
pub(crate) struct StandIn {
    pub directory: Directory,
    /// The shell that Claude Code would have used.
    pub real_shell: PathBuf,
    /// The link that Claude Code starts instead.
    pub path: PathBuf,
}

impl StandIn {
    pub fn new(directory: &Path, real_shell: PathBuf) -> Result<Self> {
        let name = kind_of(&real_shell).context("Claude Code needs bash or zsh")?;
        let directory = Directory::new(directory.to_owned());
        let path = directory.stand_in(name);
        ensure!(
            kind_of(&path) == Some(name),
            "Claude Code would take {} for zsh",
            path.display()
        );
        Ok(Self {
            directory,
            real_shell,
            path,
        })
    }

    /// The items to add to the settings, each after the names that lead to its list.
    pub fn items(&self) -> Result<Vec<([&'static str; 2], Value)>> {
        let program = self.directory.program();
        let word = shlex::try_quote(program.to_str().context("the path is not UTF-8")?)?;
        // A hook that fails would put an error in front of the user at every call.
        let command = format!("{word} {HOOK_SUBCOMMAND} 2>/dev/null || true");
        let hooks = json!([{"type": "command", "command": command}]);
        let around_bash = json!({"matcher": "Bash", "hooks": hooks});
        let rule = format!("Bash({}:*)", recall_command(&program));
        Ok(vec![
            (["hooks", "SessionStart"], json!({"hooks": hooks})),
            (["hooks", "PreToolUse"], around_bash.clone()),
            (["hooks", "PostToolUse"], around_bash),
            (["permissions", "allow"], rule.into()),
        ])
    }
}

/// The directory of the stand-in. Claude Code's sandbox never writes under `hooks`, not even when
/// it may write the home directory.
pub(crate) fn directory() -> Result<PathBuf> {
    let path = ClaudeLayers::user_directory()?.join("hooks/toolspool");
    Ok(std::path::absolute(path)?)
}

/// The shell that Claude Code would use if [`SHELL_VARIABLE`] were `chosen`, and were not a
/// stand-in.
pub(crate) fn real_shell(chosen: Option<PathBuf>) -> Result<PathBuf> {
    let mut candidates: Vec<PathBuf> = chosen.into_iter().collect();
    let login_shell = PathBuf::from(env::var_os("SHELL").unwrap_or_default());
    let mut names = SHELL_NAMES.to_vec();
    names.sort_by_key(|name| kind_of(&login_shell) != Some(name));
    candidates.push(login_shell);
    for name in names {
        candidates.extend(find_program(name));
        candidates.extend(SHELL_DIRECTORIES.map(|directory| Path::new(directory).join(name)));
    }

    for mut candidate in candidates {
        if candidate.is_relative() {
            candidate = find_program(&candidate.to_string_lossy()).unwrap_or_default();
        }
        let directory = Directory::holding(&candidate);
        if directory.exists() {
            candidate = directory.real_shell()?;
        }
        if kind_of(&candidate).is_some() && is_executable(&candidate) {
            return Ok(candidate);
        }
    }
    bail!("Claude Code needs bash or zsh, and neither was found")
}

/// Claude Code takes a shell for zsh or bash if its path has that name anywhere.
fn kind_of(shell: &Path) -> Option<&'static str> {
    let path = shell.to_string_lossy();
    SHELL_NAMES.into_iter().find(|name| path.contains(name))
}

/// Fails if the settings leave no place for a stand-in.
pub(crate) fn ensure_allowed(layers: &ClaudeLayers) -> Result<()> {
    if let Some(path) = layers.managed_file_with(&format!("/env/{SHELL_VARIABLE}")) {
        bail!("{} sets {SHELL_VARIABLE}", path.display());
    }
    for name in ["disableAllHooks", "allowManagedHooksOnly"] {
        ensure!(
            !layers.is_on(&format!("/{name}")),
            "Claude Code's settings have {name}, and toolspool needs its hooks"
        );
    }
    Ok(())
}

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
