//! The command line by which a client starts `toolspool mcp` with the settings that are in force
//! now.
//!
//! Clients pass on few of their variables, so every setting is spelled out as a flag.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use toolspool_facade::Settings;
use toolspool_view::Budget;

/// The program and arguments of the MCP server. It offers only `read_result`, unless
/// `with_commands` is set.
pub(super) fn server_command(settings: &Settings, with_commands: bool) -> Result<Vec<String>> {
    settings.need_embedded("launched clients and their commands")?;
    let options = &settings.options;
    let mut words = vec![text_of(env::current_exe()?)?, "mcp".to_owned()];
    let mut add = |name: &str, value: String| words.push(format!("--{name}={value}"));

    add("store", text_of(settings.store_directory()?)?);
    if let Some(path) = &settings.file.path {
        add("config", text_of(path.clone())?);
    }
    if let Some(shell) = &options.shell {
        add("shell", shlex::try_join(shell.iter().map(String::as_str))?);
    }
    // A budget above the default is meant for the gateway. The server does not get it, because
    // clients would cut answers of that size.
    if let Some(budget) = options.budget
        && budget < Budget::default()
    {
        add("budget", budget.bytes().to_string());
    }
    if let Some(bytes) = options.max_result {
        add("max-result", bytes.to_string());
    }
    if let Some(bytes) = options.max_store {
        add("max-store", bytes.to_string());
    }
    if let Some(duration) = options.keep_for {
        add("keep-for", milliseconds(duration));
    }
    if let Some(duration) = options.keep_pinned_for {
        add("keep-pinned-for", milliseconds(duration));
    }

    let tools = if with_commands { "all" } else { "read" };
    words.extend(["--tools".to_owned(), tools.to_owned()]);
    Ok(words)
}

/// The variables that lead a client's plugin or hook to the store that the flags have chosen.
pub(super) fn store_variables(settings: &Settings) -> Result<Vec<(&'static str, String)>> {
    let mut variables = Vec::new();
    if settings.options.store.is_some() {
        variables.push(("TOOLSPOOL_STORE", text_of(settings.store_directory()?)?));
    }
    if let Some(path) = &settings.options.config {
        variables.push(("TOOLSPOOL_CONFIG", text_of(std::path::absolute(path)?)?));
    }
    Ok(variables)
}

fn text_of(path: PathBuf) -> Result<String> {
    let text = path.into_os_string().into_string();
    text.map_err(|path| anyhow!("{path:?} is not UTF-8"))
}

fn milliseconds(duration: Duration) -> String {
    format!("{}ms", duration.as_millis())
}
