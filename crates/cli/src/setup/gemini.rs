//! Setting up Gemini CLI, with an extension whose hooks run `toolspool gemini-hook`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use toolspool_shell::recall_command;

use super::installation::client_directory;
use super::plan::{Key, Plan, Step};
use super::{Client, Installation, probe};
use crate::shell::gemini::SUBCOMMAND;

pub(super) const CLIENT: Client = Client {
    name: "gemini",
    plan,
    exercise,
};

/// The name of Gemini CLI's shell tool.
pub(crate) const SHELL_TOOL: &str = "run_shell_command";

/// The name of the extension, and of its directory.
pub(crate) const EXTENSION: &str = "toolspool";

/// The directory of the user's settings.
pub(crate) fn settings_directory() -> Result<PathBuf> {
    Ok(client_directory("GEMINI_CLI_HOME", "")?.join(".gemini"))
}

/// The shell command that runs the hook. Gemini CLI takes a failed hook for an order to withhold
/// the result, so the command succeeds whatever happens, and is silent if the binary is missing.
pub(crate) fn hook_command(binary: &Path) -> Result<String> {
    let path = binary.to_string_lossy();
    let word = shlex::try_quote(&path)?;
    Ok(format!("{word} {SUBCOMMAND} 2>/dev/null || true"))
}

/// The files of an extension in `directory`, whose hooks run `command`.
pub(crate) fn extension_steps(directory: &Path, command: &str) -> Vec<Step> {
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let manifest = json!({"name": name, "version": "1"});
    let hook = json!({"name": "toolspool", "type": "command", "command": command});
    let hooks = json!({"hooks": {
        "SessionStart": [{"hooks": [hook]}],
        "AfterTool": [{"matcher": format!("^{SHELL_TOOL}$"), "hooks": [hook]}],
    }});
    vec![
        Step::file(directory.join("hooks/hooks.json"), format!("{hooks:#}\n")),
        Step::file(
            directory.join("gemini-extension.json"),
            format!("{manifest:#}\n"),
        ),
    ]
}

fn plan(installation: &Installation) -> Result<Plan> {
    let settings = settings_directory()?;
    let extension = settings.join("extensions").join(EXTENSION);
    let mut steps = extension_steps(&extension, &hook_command(&installation.binary)?);

    let recall = recall_command(&installation.binary);
    let policy_file = settings.join("policies/toolspool.toml");
    steps.push(Step::file(policy_file, policy(&recall)));
    let note = format!(
        "The new policy allows `{recall}`, which reads a stored output by its id, and nothing \
         else. Your own rules rank above it."
    );
    let notes = vec![note];
    Ok(Plan { steps, notes })
}

/// An extension cannot allow anything, so this rule goes among the user's policies. It has the
/// lowest priority there, and leaves plan mode without a shell.
fn policy(recall: &str) -> String {
    let prefix = toml::Value::from(recall);
    format!(
        "# `toolspool setup gemini` writes this file, and `--remove` deletes it.\n\
         [[rule]]\n\
         toolName = \"{SHELL_TOOL}\"\n\
         commandPrefix = {prefix}\n\
         decision = \"allow\"\n\
         priority = 0\n\
         modes = [\"default\", \"autoEdit\"]\n"
    )
}

fn exercise(installation: &Installation) -> Result<()> {
    let settings_file = settings_directory()?.join("settings.json");
    let switch = Key::new(&settings_file, &["hooksConfig", "enabled"]);
    ensure!(
        switch.read()? != Some(false.into()),
        "{switch} turns hooks off. Remove that key"
    );

    let sandbox = Key::new(&settings_file, &["security", "toolSandboxing"]);
    ensure!(
        sandbox.read()? != Some(true.into()),
        "{sandbox} is on, and hooks run outside that sandbox, so toolspool does nothing. \
         Run `toolspool setup gemini --remove`"
    );

    let content = format!("Output: {}\nExit Code: 1", probe::failing_log());
    let event = json!({
        "hook_event_name": "AfterTool",
        "tool_name": SHELL_TOOL,
        "tool_response": {"llmContent": content},
    });
    let mut hook = Command::new(&installation.binary);
    let reply = probe::output_of(hook.arg(SUBCOMMAND), &event.to_string())?;
    let reply: Value = serde_json::from_str(&reply)?;
    let view = reply["reason"].as_str().context("the hook gave no view")?;
    probe::ensure_readable(view, &installation.binary)
}
