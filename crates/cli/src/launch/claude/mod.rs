//! Launching Claude Code. A variable in the `env` of any of its settings files wins over the same
//! variable in its environment.

mod layers;
mod obstacles;
mod organisation;
mod stand_in;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use toolspool_facade::Settings;
use toolspool_gateway::Api;

use self::layers::Author;
pub(crate) use self::layers::Layers;
pub(super) use self::organisation::ensure_none_behind;
use super::arguments::Occurrence;
use super::environment::{NODE_CA_VARIABLE, proxy_exemptions};
use super::plan::{Launch, SERVER_NAME};
use crate::output;

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";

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
    let flag_settings = flag_settings.unwrap_or_default();

    let mut settings = flag_settings.clone();
    let mut needs_server = launch.offers_commands;
    match ensure_gateway_is_possible(launch, &layers, &flag_settings) {
        Ok(()) => {
            add_gateway(launch, &layers, &mut settings)?;
            needs_server = true;
        }
        Err(reason) => launch.gateways.do_without(reason)?,
    }
    match stand_in::add_to(settings.clone(), &layers, own_settings) {
        Ok(with_stand_in) => settings = with_stand_in,
        Err(cause) => output::warn(format_args!("the Bash tool gets no views: {cause:#}")),
    }
    if settings != flag_settings {
        pass_settings(launch, &settings, settings_flag)?;
    }
    if needs_server {
        attach_server(launch, &layers);
    }
    Ok(())
}

fn ensure_gateway_is_possible(
    launch: &Launch,
    layers: &Layers,
    flag_settings: &Value,
) -> Result<()> {
    obstacles::ensure_none(layers)?;
    if !uses_vendor_url(layers) {
        // The user's own base URL has turned the server's settings off already.
        Ok(())
    } else if launch.gateways.has_upstream_flag() {
        organisation::ensure_none_cached()
    } else {
        organisation::ensure_unmanaged(launch, layers, flag_settings)
    }
}

fn add_gateway(launch: &mut Launch, layers: &Layers, settings: &mut Value) -> Result<()> {
    // Claude Code turns its tool search off behind any base URL but the vendor's, and then sends
    // every tool's description in every request. The gateway must not have that effect.
    if uses_vendor_url(layers) && layers.value_of(TOOL_SEARCH).is_none() {
        launch.variables.push((TOOL_SEARCH, "true".into()));
    }
    let value_of = |name: &str| layers.value_of(name);
    launch.gateways.trust(&[NODE_CA_VARIABLE], value_of);
    let url = launch.gateways.in_front_of(own_url(layers), "")?;

    // A variable must be passed in `--settings` if a layer gives it another value.
    let mut variables = proxy_exemptions(value_of);
    variables.push((BASE_URL, url.clone()));
    for (name, value) in variables {
        if layers.layer_of(name).is_some() && value_of(name).as_ref() != Some(&value) {
            settings["env"][name] = value.into();
        }
    }
    launch.variables.push((BASE_URL, url));
    Ok(())
}

fn uses_vendor_url(layers: &Layers) -> bool {
    own_url(layers).is_ok_and(|url| url.trim_end_matches('/') == Api::Anthropic.vendor())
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
