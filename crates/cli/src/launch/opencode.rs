//! Launching opencode. It merges its settings from many places, so toolspool asks it for the merged
//! settings, and passes changes to them in a variable.

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use etcetera::BaseStrategy;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;
use toolspool_gateway::Api;

use super::arguments::Arguments;
use super::environment::{NODE_CA_VARIABLE, read_json, variable};
use super::gateways::UNKNOWN_UPSTREAM;
use super::plan::{Launch, SERVER_NAME};
use super::process::spawn_error;
use crate::output;
use crate::setup::{self, opencode, plugin};

/// The variable whose JSON opencode merges on top of its other settings.
const OVERRIDES_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

const SUBCOMMANDS: [&str; 7] = ["run", "serve", "web", "acp", "attach", "pr", "github"];

/// The value of one of these options must not be taken for the project's directory.
const OPTIONS_WITH_VALUE: [&str; 7] = [
    "-m",
    "--model",
    "--agent",
    "--prompt",
    "-s",
    "--session",
    "--log-level",
];

/// A provider that needs no entry in the settings.
struct Vendor {
    name: &'static str,
    api: Api,
    /// The ending that opencode expects of the base URL.
    version: &'static str,
    key_variable: &'static str,
    url_variable: Option<&'static str>,
}

const VENDORS: [Vendor; 3] = [
    Vendor {
        name: "anthropic",
        api: Api::Anthropic,
        version: "/v1",
        key_variable: "ANTHROPIC_API_KEY",
        url_variable: Some("ANTHROPIC_BASE_URL"),
    },
    Vendor {
        name: "openai",
        api: Api::Responses,
        version: "/v1",
        key_variable: "OPENAI_API_KEY",
        url_variable: Some("OPENAI_BASE_URL"),
    },
    Vendor {
        name: "google",
        api: Api::Gemini,
        version: "/v1beta",
        key_variable: "GOOGLE_GENERATIVE_AI_API_KEY",
        url_variable: None,
    },
];

/// Points opencode's providers at gateways, and attaches the MCP server.
pub(super) fn prepare(launch: &mut Launch) -> Result<()> {
    launch.gateways.trust(&[NODE_CA_VARIABLE], variable);
    let settings = merged_settings(launch)?;
    let logins = read_json(&logins_file()?)?;
    let providers = redirect_providers(launch, &settings, &logins)?;
    ensure!(
        !providers.is_empty(),
        "{UNKNOWN_UPSTREAM}: choose a model with --model PROVIDER/MODEL"
    );

    let users_overrides = match variable(OVERRIDES_VARIABLE) {
        Some(text) => serde_json::from_str(&text).context(OVERRIDES_VARIABLE)?,
        None => Map::new(),
    };
    let mut overrides = Value::Object(users_overrides);
    merge(&mut overrides, json!({"provider": providers}));

    let user_has_server = settings["mcp"].get(SERVER_NAME).is_some();
    if launch.offers_commands || !user_has_server {
        let server = json!({"type": "local", "command": launch.server_command, "enabled": true});
        merge(&mut overrides, json!({"mcp": {SERVER_NAME: server}}));
    }
    add_plugin(launch, &mut overrides)?;
    launch
        .variables
        .push((OVERRIDES_VARIABLE, overrides.to_string()));
    Ok(())
}

/// Adds toolspool's plugin, unless opencode is set up with it already.
fn add_plugin(launch: &mut Launch, overrides: &mut Value) -> Result<()> {
    if plugin::entry_file(&opencode::plugins_directory()?).exists() {
        return Ok(());
    }
    if !opencode::has_plugin_package()? {
        output::warn(opencode::NPM_NOTE);
    }

    let directory = launch.new_directory(&std::env::temp_dir())?;
    setup::write_for_one_run(&opencode::steps(&directory, &std::env::current_exe()?))?;
    let mut plugins = overrides["plugin"].as_array().cloned().unwrap_or_default();
    plugins.push(plugin::entry_file(&directory).to_string_lossy().into());
    overrides["plugin"] = plugins.into();
    Ok(())
}

/// Starts the gateways, and returns the settings that point each provider at its gateway.
///
/// The user can switch models at any time, so every provider that is set up gets a gateway if it
/// can have one. Only the provider of the selected model must have one.
fn redirect_providers(
    launch: &mut Launch,
    settings: &Value,
    logins: &Value,
) -> Result<Map<String, Value>> {
    let has_upstream_flag = launch.gateways.has_upstream_flag();
    let mut names = providers_set_up(settings, logins);
    let mut selected = selected_provider(&launch.arguments, settings);
    if let Some(name) = &selected {
        names.insert(name.clone());
    } else if has_upstream_flag && names.len() == 1 {
        selected = names.first().cloned();
    }

    let mut providers = Map::new();
    for name in names {
        let is_selected = selected.as_ref() == Some(&name);
        // `--upstream` is for the selected model. The keys of other providers must not go there.
        if has_upstream_flag && !is_selected {
            continue;
        }

        let vendor = VENDORS.iter().find(|vendor| vendor.name == name);
        let version = vendor.map_or("/v1", |vendor| vendor.version);
        let own_url = own_url(&name, &settings["provider"][&name], &logins[&name], vendor);
        match launch.gateways.in_front_of(own_url, version) {
            Ok(url) => {
                providers.insert(name, json!({"options": {"baseURL": url}}));
            }
            Err(error) if is_selected => return Err(error),
            Err(_) => {}
        }
    }
    Ok(providers)
}

/// The names of the providers that are in the settings, or that have a key or a login.
fn providers_set_up(settings: &Value, logins: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if let Some(providers) = settings["provider"].as_object() {
        names.extend(providers.keys().cloned());
    }
    for vendor in &VENDORS {
        if variable(vendor.key_variable).is_some() || logins[vendor.name].is_object() {
            names.insert(vendor.name.to_owned());
        }
    }
    names
}

/// The provider of the model that opencode starts with. A model is written `PROVIDER/MODEL`.
fn selected_provider(arguments: &Arguments, settings: &Value) -> Option<String> {
    let model = match arguments.last(&["-m", "--model"]) {
        Some(option) => option.value,
        None => settings["model"].as_str()?.to_owned(),
    };
    model.split('/').next().map(str::to_owned)
}

/// The base URL that opencode would use for the provider `name`.
fn own_url(name: &str, provider: &Value, login: &Value, vendor: Option<&Vendor>) -> Result<String> {
    ensure!(
        login["type"] != "oauth",
        "{name:?} has a subscription login, whose plugin chooses the host"
    );
    let package = provider["npm"].as_str().unwrap_or(name);
    ensure!(
        !package.contains("bedrock"),
        "requests to {name:?} are signed for their host"
    );

    let base_url = provider["options"]["baseURL"].as_str();
    if base_url.is_none() && has_model_with_own_url(provider) {
        bail!("a model of {name:?} has a URL of its own");
    }
    let url = match base_url.or(provider["api"].as_str()) {
        Some(url) => Some(url.to_owned()),
        None => vendor.map(default_url),
    };

    // A URL with one of these characters has a placeholder in it, or has been masked.
    match url {
        Some(url) if !url.contains(['{', '*']) => Ok(url),
        _ => bail!("its provider {name:?} has no plain baseURL in its settings"),
    }
}

fn has_model_with_own_url(provider: &Value) -> bool {
    let Some(models) = provider["models"].as_object() else {
        return false;
    };
    models
        .values()
        .any(|model| !model["provider"]["api"].is_null())
}

/// The base URL of a vendor that has none in the settings.
fn default_url(vendor: &Vendor) -> String {
    let exported = vendor.url_variable.and_then(variable);
    exported.unwrap_or_else(|| format!("{}{}", vendor.api.vendor(), vendor.version))
}

/// Asks opencode for its merged settings.
fn merged_settings(launch: &Launch) -> Result<Value> {
    let mut command = Command::new(launch.program_from_anywhere()?);
    if let Some(directory) = project_directory(&launch.arguments) {
        command.current_dir(directory);
    }

    // The output goes to a file, because opencode may exit before it has written all of it to a
    // pipe.
    let printed = NamedTempFile::new()?;
    let output = command
        .args(["debug", "config"])
        .stdin(Stdio::null())
        .stdout(printed.reopen()?)
        .output()
        .map_err(spawn_error)?;
    ensure!(
        output.status.success(),
        "`opencode debug config` failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    serde_json::from_reader(BufReader::new(printed))
        .context("`opencode debug config` printed no JSON")
}

/// The directory that `opencode DIRECTORY` or `--dir` names. opencode then works there, with that
/// project's settings.
fn project_directory(arguments: &Arguments) -> Option<PathBuf> {
    if let Some(option) = arguments.last(&["--dir"])
        && Path::new(&option.value).is_dir()
    {
        return Some(option.value.into());
    }

    let options = arguments.all(&OPTIONS_WITH_VALUE);
    for (index, word) in arguments.words().iter().enumerate() {
        if options.iter().any(|option| option.words.contains(&index)) {
            continue;
        }
        if SUBCOMMANDS.iter().any(|name| word == name) {
            break;
        }
        if Path::new(word).is_dir() {
            return Some(word.into());
        }
    }
    None
}

fn logins_file() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy()?;
    Ok(base.data_dir().join("opencode/auth.json"))
}

/// Merges objects key by key. Any other value in `changes` replaces the one in `target`.
fn merge(target: &mut Value, changes: Value) {
    match (target, changes) {
        (Value::Object(target), Value::Object(changes)) => {
            for (key, change) in changes {
                merge(target.entry(key).or_insert(Value::Null), change);
            }
        }
        (target, change) => *target = change,
    }
}
