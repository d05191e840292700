//! opencode. It merges its settings from many places, so it is asked for the outcome, and the changes go on top
//! through a variable.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, anyhow, ensure};
use etcetera::BaseStrategy;
use serde_json::{Map, Value, json};
use toolspool_gateway::Api;

use super::arguments::Arguments;
use super::gateways::UNKNOWN;
use super::{Launch, SERVER_NAME, read_settings, spawn_error, variable};

const OVERRIDES: &str = "OPENCODE_CONFIG_CONTENT";

const SUBCOMMANDS: [&str; 7] = ["run", "serve", "web", "acp", "attach", "pr", "github"];

/// The options whose value might be the name of a directory too.
const WITH_VALUE: [&str; 7] = [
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

pub fn prepare(launch: &mut Launch) -> Result<()> {
    let settings = resolved_settings(launch)?;
    let logins = read_settings(&logins_file()?, |text| serde_json::from_str::<Value>(text))?
        .unwrap_or_default();
    let model = launch
        .arguments
        .last(&["-m", "--model"])
        .map(|given| given.value)
        .or(settings["model"].as_str().map(str::to_owned));
    let selected = model.as_deref().and_then(|model| model.split('/').next());

    // The user can switch models at any time, so every provider that is set up gets a gateway if it can have one.
    let configured = settings["provider"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .map(String::as_str);
    let with_key = VENDORS.iter().filter(|vendor| {
        variable(vendor.key_variable).is_some() || logins[vendor.name].is_object()
    });
    let names: BTreeSet<_> = configured
        .chain(with_key.map(|vendor| vendor.name))
        .chain(selected)
        .collect();
    // `--upstream` is for the model in use. Other providers' keys must not go there.
    let is_chosen = launch.gateways.is_chosen();
    let selected = selected.or(names
        .first()
        .copied()
        .filter(|_| is_chosen && names.len() == 1));
    let mut providers = Map::new();
    for name in names {
        let vendor = VENDORS.iter().find(|vendor| vendor.name == name);
        let own = own_url(name, &settings["provider"][name], &logins[name], vendor);
        let is_selected = Some(name) == selected;
        if is_selected || !is_chosen {
            let url = launch
                .gateways
                .in_front_of(own, vendor.map_or("/v1", |vendor| vendor.version));
            providers.extend(
                if is_selected { Some(url?) } else { url.ok() }
                    .map(|url| (name.into(), json!({"options": {"baseURL": url}}))),
            );
        }
    }
    ensure!(
        !providers.is_empty(),
        "{UNKNOWN}: choose a model with --model PROVIDER/MODEL"
    );

    let own: Option<Map<_, _>> = variable(OVERRIDES)
        .map(|text| serde_json::from_str(&text))
        .transpose()
        .context(OVERRIDES)?;
    let mut overrides = Value::Object(own.unwrap_or_default());
    merge(&mut overrides, json!({"provider": providers}));
    if launch.replaces_server || settings["mcp"].get(SERVER_NAME).is_none() {
        merge(
            &mut overrides,
            json!({"mcp": {SERVER_NAME: {"type": "local", "command": launch.server, "enabled": true}}}),
        );
    }
    launch.variables.push((OVERRIDES, overrides.to_string()));
    Ok(())
}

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
    let mut models = provider["models"]
        .as_object()
        .into_iter()
        .flat_map(Map::values);
    ensure!(
        base_url.is_some() || models.all(|model| model["provider"]["api"].is_null()),
        "a model of {name:?} has a URL of its own"
    );
    let set = base_url.or(provider["api"].as_str()).map(str::to_owned);
    let usual = |vendor: &Vendor| {
        vendor
            .url_variable
            .and_then(variable)
            .unwrap_or_else(|| format!("{}{}", vendor.api.vendor(), vendor.version))
    };
    let url = set
        .or(vendor.map(usual))
        .filter(|url| !url.contains(['{', '*']));
    url.ok_or_else(|| anyhow!("its provider {name:?} has no plain baseURL in its settings"))
}

fn resolved_settings(launch: &Launch) -> Result<Value> {
    let program = Path::new(&launch.program);
    let is_path = program.components().count() > 1;
    let mut ask = Command::new(if is_path {
        std::path::absolute(program)?
    } else {
        program.into()
    });
    if let Some(project) = project(&launch.arguments) {
        ask.current_dir(project);
    }
    // Through a pipe, it may exit before all of its output is written.
    let printed = tempfile::NamedTempFile::new()?;
    let output = ask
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
    serde_json::from_reader(std::io::BufReader::new(printed))
        .context("`opencode debug config` printed no JSON")
}

/// `opencode DIRECTORY` works there, with that project's settings.
fn project(arguments: &Arguments) -> Option<PathBuf> {
    let values = arguments.all(&WITH_VALUE);
    let words = arguments
        .0
        .iter()
        .enumerate()
        .filter(|(at, _)| !values.iter().any(|given| given.words.contains(at)));
    let own = words
        .map(|(_, word)| word)
        .take_while(|word| !SUBCOMMANDS.iter().any(|name| word == name));
    let named = arguments
        .last(&["--dir"])
        .map(|given| PathBuf::from(given.value));
    named
        .into_iter()
        .chain(own.map(PathBuf::from))
        .find(|project| project.is_dir())
}

fn logins_file() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()?
        .data_dir()
        .join("opencode/auth.json"))
}

fn merge(target: &mut Value, changes: Value) {
    match (target, changes) {
        (Value::Object(target), Value::Object(changes)) => {
            changes
                .into_iter()
                .for_each(|(key, change)| merge(target.entry(key).or_insert(Value::Null), change));
        }
        (target, change) => *target = change,
    }
}
