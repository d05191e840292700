//! Launching Claude Code. A variable in the `env` of any of its settings files wins over the same
//! variable in its environment.

mod layers;
mod stand_in;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use toolspool_facade::Settings;
use toolspool_gateway::Api;

use self::layers::Author;
pub(crate) use self::layers::Layers;
use super::arguments::Occurrence;
use super::environment::{PROXY_VARIABLES, proxy_exemptions, variable};
use super::plan::{Launch, SERVER_NAME};
use crate::output;

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";

/// If one of these variables is set, requests go to a cloud's own API, and the base URL is not
/// used.
const CLOUD_VARIABLES: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

/// Points Claude Code at a gateway, gives it the stand-in shell, and attaches the MCP server.
pub(super) fn prepare(launch: &mut Launch, own_settings: &Settings) -> Result<()> {
    let settings_flag = launch.arguments.last(&["--settings"]);
    let flag_settings = match &settings_flag {
        Some(flag) => Some(layers::parse_flag(&flag.value)?),
        None => None,
    };
    let sources_flag = launch.arguments.last(&["--setting-sources"]);
    let sources = sources_flag.as_ref().map(|flag| flag.value.as_str());
    let layers = Layers::load(flag_settings.clone(), sources)?;
    ensure_no_cloud(&layers)?;
    ensure_proxies_are_exported(&layers)?;

    let own_url = own_url(&layers);
    // Claude Code turns its tool search off behind any base URL but the vendor's, and then sends
    // every tool's description in every request. The gateway must not have that effect.
    let is_vendor_url = own_url
        .as_ref()
        .is_ok_and(|url| url.trim_end_matches('/') == Api::Anthropic.vendor());
    if is_vendor_url && layers.value_of(TOOL_SEARCH).is_none() {
        launch.variables.push((TOOL_SEARCH, "true".into()));
    }
    let url = launch.gateways.in_front_of(own_url, "")?;

    let mut settings = flag_settings.clone().unwrap_or_default();
    for (name, value) in needed_overrides(&layers, &url)? {
        settings["env"][name] = value.into();
    }
    match stand_in::add_to(settings.clone(), &layers, own_settings) {
        Ok(with_stand_in) => settings = with_stand_in,
        Err(cause) => output::warn(format_args!("the Bash tool gets no views: {cause:#}")),
    }
    if settings != flag_settings.unwrap_or_default() {
        pass_settings(launch, &settings, settings_flag)?;
    }
    launch.variables.push((BASE_URL, url));

    attach_server(launch, &layers);
    Ok(())
}

fn ensure_no_cloud(layers: &Layers) -> Result<()> {
    for name in CLOUD_VARIABLES {
        let Some(value) = layers.value_of(name) else {
            continue;
        };
        let is_off = matches!(value.to_lowercase().as_str(), "0" | "false");
        if !is_off {
            bail!("{name} is set, and the gateway does not speak that cloud's API");
        }
    }
    Ok(())
}

/// Fails if a layer names a proxy that the environment does not. The gateway reads only the
/// environment, so it would bypass that proxy.
fn ensure_proxies_are_exported(layers: &Layers) -> Result<()> {
    for name in PROXY_VARIABLES {
        let Some(layer) = layers.layer_of(name) else {
            continue;
        };
        let Some(url) = layers.value_of(name) else {
            continue;
        };
        let exported = [
            variable(&name.to_lowercase()),
            variable(&name.to_uppercase()),
        ];
        if !exported.contains(&Some(url)) {
            bail!(
                "{} sets {name}, and the gateway uses only a proxy that is exported",
                layer.path.display()
            );
        }
    }
    Ok(())
}

/// The base URL that Claude Code would use. A project's URL is refused, because the user may not
/// have trusted that project.
fn own_url(layers: &Layers) -> Result<String> {
    if let Some(layer) = layers.layer_of(BASE_URL)
        && layer.author == Author::Project
    {
        bail!("the project's {} sets {BASE_URL}", layer.path.display());
    }
    let url = layers.value_of(BASE_URL);
    Ok(url.unwrap_or_else(|| Api::Anthropic.vendor().into()))
}

/// The variables that must be passed in `--settings`, because a layer gives them another value.
fn needed_overrides(layers: &Layers, url: &str) -> Result<Vec<(&'static str, String)>> {
    let mut wanted = proxy_exemptions(|name| layers.value_of(name));
    wanted.push((BASE_URL, url.to_owned()));

    let mut overrides = Vec::new();
    for (name, value) in wanted {
        let Some(layer) = layers.layer_of(name) else {
            continue;
        };
        if layers.value_of(name).as_ref() == Some(&value) {
            continue;
        }
        if layer.author == Author::Administrator {
            let path = layer.path.display();
            bail!("{path} sets {name}, and nothing overrides that");
        }
        overrides.push((name, value));
    }
    Ok(overrides)
}

/// Passes `settings` in place of the user's own `--settings`. The settings may hold the user's
/// secrets, so they go in a private file and not on the command line.
fn pass_settings(
    launch: &mut Launch,
    settings: &Value,
    users_flag: Option<Occurrence>,
) -> Result<()> {
    let file = tempfile::Builder::new()
        .prefix("toolspool-")
        .suffix(".json")
        .tempfile()?;
    serde_json::to_writer(file.as_file(), settings)?;

    let flag = format!("--settings={}", file.path().display());
    match users_flag {
        Some(users_flag) => launch.arguments.replace(users_flag.words, [flag]),
        None => launch.arguments.insert(0, [flag]),
    }
    launch.settings_file = Some(file);
    Ok(())
}

fn attach_server(launch: &mut Launch, layers: &Layers) {
    // With `--strict-mcp-config`, Claude Code ignores the servers in its settings.
    let user_has_server =
        layers.has_server(SERVER_NAME) && !launch.arguments.has("--strict-mcp-config");
    if user_has_server && !launch.offers_commands {
        return;
    }

    let command = &launch.server_command;
    let server = json!({"command": command[0], "args": command[1..]});
    let config = json!({"mcpServers": {SERVER_NAME: server}});
    // The option takes several values. Without the `=`, it would take the prompt for one of them.
    let flag = format!("--mcp-config={config}");
    launch.arguments.insert(0, [flag]);
}
