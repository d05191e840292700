//! The parts of Claude Code's set-up, which `setup` writes for good and `launch` gives to one run.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};
use toolspool_shell::recall_command;
use toolspool_shell::stand_in::{Directory, SHELL_NAMES};

use crate::launch::ClaudeLayers;
use crate::setup::installation::{find_program, is_executable};
use crate::shell::claude::hook;

/// The variable by which Claude Code is told which shell to start.
pub(crate) const SHELL_VARIABLE: &str = "CLAUDE_CODE_SHELL";

/// Claude Code looks for a shell here when the `PATH` has none.
const SHELL_DIRECTORIES: [&str; 4] = ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"];

/// The remedy for a path that Claude Code cannot start a shell by.
const OTHER_PATH: &str =
    "Set CLAUDE_CONFIG_DIR to a link to that settings directory, with a plain path";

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
            "Claude Code would take {} for zsh. {OTHER_PATH}",
            path.display()
        );
        // Claude Code's sandbox starts the shell by a command line in which the path is not quoted.
        let is_plain =
            |character: char| character.is_alphanumeric() || "/._-+@,".contains(character);
        if let Some(character) = path.to_string_lossy().chars().find(|&c| !is_plain(c)) {
            bail!(
                "the {character:?} in {} would make every command in Claude Code's sandbox fail. \
                 {OTHER_PATH}",
                path.display()
            );
        }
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
        let command = format!("{word} {} 2>/dev/null || true", hook::SUBCOMMAND);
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
