//! Whether an organisation manages Claude Code from Anthropic's server.
//!
//! Claude Code fetches such settings only while it has no base URL of its own, so a gateway would
//! turn them off. Its cache cannot show that there are none: behind a gateway the cache is never
//! refreshed. So Claude Code is asked at every launch, and any doubt means no gateway.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::Value;
use toolspool_gateway::Api;

use super::BASE_URL;
use super::layers::Layers;
use crate::launch::environment::{read_json, variable};
use crate::launch::plan::Launch;
use crate::launch::process::spawn_error;

/// The start of the line in which `claude doctor` gives the outcome of its fetch.
const LABEL: &str = "Managed settings (remote):";

/// The outcomes which show that a gateway turns nothing off.
const UNMANAGED: [&str; 2] = [
    "none configured for this organization",
    "requires an Enterprise or Team subscription",
];

/// The outcome for a token that is not Anthropic's, and also for a user who has yet to log in.
const NO_CREDENTIALS: &str = "no usable credentials";

/// The answer takes under a second. A fetch that fails is retried for much longer than this.
const DOCTOR_TIMEOUT: Duration = Duration::from_secs(10);

/// Claude Code's package, and the directory in which its own installer puts it.
const INSTALLED_PATHS: [&str; 2] = ["@anthropic-ai/claude-code", "/claude/versions/"];

const EXPLANATION: &str = "a base URL would turn off your organisation's managed settings";

/// Fails unless Claude Code, asked now, says that it has no settings from the server.
/// `flag_settings` is the value of the user's `--settings`, which may choose the login.
pub(super) fn ensure_unmanaged(
    launch: &Launch,
    layers: &Layers,
    flag_settings: &Value,
) -> Result<()> {
    let report = ask_doctor(launch, flag_settings)?;
    let Some(outcome) = report.lines().find_map(|line| line.split_once(LABEL)) else {
        bail!("{EXPLANATION}, and `claude doctor` did not say whether it has any");
    };
    let outcome = outcome.1.trim();

    let has_own_token = layers.value_of("ANTHROPIC_AUTH_TOKEN").is_some()
        || layers.setting("/apiKeyHelper").is_some();
    let is_unmanaged = UNMANAGED.iter().any(|words| outcome.contains(words));
    ensure!(
        is_unmanaged || (has_own_token && outcome.contains(NO_CREDENTIALS)),
        "{EXPLANATION}, and `claude doctor` says of those: {outcome}"
    );
    Ok(())
}

/// Fails if Claude Code has settings from the server in its cache. This is the check for a launch
/// with `--upstream`, whose API key may not be Anthropic's and so must not be sent there.
pub(super) fn ensure_none_cached() -> Result<()> {
    let path = Layers::user_directory()?.join("remote-settings.json");
    let settings = read_json(&path)?;
    let has_settings = settings.as_object().is_some_and(|keys| !keys.is_empty());
    ensure!(!has_settings, "{EXPLANATION}, in {}", path.display());
    Ok(())
}

/// Fails if the client is another program, and its base URL may reach a Claude Code that has
/// settings from the server. Scripts, `npx` and the Agent SDK all start Claude Code with their own
/// environment, and then there is no `claude` to ask.
pub(crate) fn ensure_none_behind(launch: &Launch) -> Result<()> {
    let vendor = Api::Anthropic.vendor();
    if variable(BASE_URL).is_some_and(|url| url.trim_end_matches('/') != vendor) {
        // The user's own base URL has turned the server's settings off already.
        return Ok(());
    }
    let mut words = launch.arguments.words().iter().chain([&launch.program]);
    let starts_claude = words.any(|word| names_claude(&word.to_string_lossy()));

    match (starts_claude, launch.gateways.has_upstream_flag()) {
        (true, false) => bail!(
            "this seems to start Claude Code, and {EXPLANATION} if it has any; \
             use `toolspool launch -- claude`"
        ),
        (true, true) => ensure_none_cached(),
        (false, false) => ensure_none_cached()
            .context("this may start Claude Code (give --upstream if it does not)"),
        (false, true) => Ok(()),
    }
}

/// Whether an argument, which may be a shell's script, names Claude Code's program or its package.
fn names_claude(argument: &str) -> bool {
    let is_separator = |letter: char| letter.is_whitespace() || ";&|()'\"".contains(letter);
    argument.split(is_separator).any(|word| {
        let is_program = word.rsplit('/').next() == Some("claude");
        is_program || INSTALLED_PATHS.iter().any(|path| word.contains(path))
    })
}

/// What `claude doctor` has printed when it ends, or when its time is up.
fn ask_doctor(launch: &Launch, flag_settings: &Value) -> Result<String> {
    // In a project, the doctor may start the project's MCP servers without asking.
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("report");

    let mut command = Command::new(launch.program_from_anywhere()?);
    command.arg("doctor").current_dir(&directory);
    if let Some(variables) = flag_settings["env"].as_object() {
        for (name, value) in variables {
            command.env(name, value.as_str().unwrap_or_default());
        }
    }
    // This leaves out the doctor's other requests, but not the fetch.
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command.stdout(fs::File::create(&path)?);

    let waiting = async {
        let mut command = tokio::process::Command::from(command);
        let mut doctor = command.kill_on_drop(true).spawn().map_err(spawn_error)?;
        let _ = tokio::time::timeout(DOCTOR_TIMEOUT, doctor.wait()).await;
        anyhow::Ok(())
    };
    launch.gateways.runtime().block_on(waiting)?;
    let report = fs::read(&path).context("cannot read what `claude doctor` printed")?;
    Ok(String::from_utf8_lossy(&report).into_owned())
}
