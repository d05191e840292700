//! Claude Code. A variable in the `env` of any of its settings files wins over the one in its environment.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};
use toolspool_gateway::Api;

use super::{Launch, PROXIES, SERVER_NAME, past_proxies, read_settings, variable};
use crate::context::here;

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";

/// With one of these, requests go to a cloud's own API, and the base URL is not used.
const CLOUDS: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

const MANAGED: [&str; 2] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    User,
    /// It came with a repository, and Claude Code may ask before it trusts that.
    Project,
    /// It wins over the command line.
    Administrator,
}

struct Layer {
    author: Author,
    path: PathBuf,
    settings: Value,
}

pub fn prepare(launch: &mut Launch) -> Result<()> {
    let given = launch.arguments.last(&["--settings"]);
    let own_settings = given
        .as_ref()
        .map(|given| parse_flag(&given.value))
        .transpose()?;
    let layers = layers(
        own_settings.clone(),
        launch
            .arguments
            .last(&["--setting-sources"])
            .map(|given| given.value),
    )?;
    let layer_of = |name: &str| {
        layers
            .iter()
            .rev()
            .find(|layer| !layer.settings["env"][name].is_null())
    };
    let value_of = |name: &str| match layer_of(name).map(|layer| &layer.settings["env"][name]) {
        Some(value) => Some(
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        )
        .filter(|value| !value.is_empty()),
        None => variable(name),
    };
    for cloud in CLOUDS {
        let is_on =
            value_of(cloud).is_some_and(|value| !matches!(&*value.to_lowercase(), "0" | "false"));
        ensure!(
            !is_on,
            "{cloud} is set, and the gateway does not speak that cloud's API"
        );
    }
    for proxy in PROXIES {
        let exported = [proxy.to_lowercase(), proxy.to_uppercase()].map(|name| variable(&name));
        if let Some(layer) = layer_of(proxy)
            .filter(|_| value_of(proxy).is_some_and(|url| !exported.contains(&Some(url))))
        {
            bail!(
                "{} sets {proxy}, and the gateway uses only a proxy that is exported",
                layer.path.display()
            );
        }
    }

    let own = match layer_of(BASE_URL) {
        Some(Layer {
            author: Author::Project,
            path,
            ..
        }) => Err(anyhow::anyhow!(
            "the project's {} sets {BASE_URL}",
            path.display()
        )),
        _ => Ok(value_of(BASE_URL).unwrap_or_else(|| Api::Anthropic.vendor().into())),
    };
    // Behind any other base URL, Claude Code sends every tool's description in every request.
    let is_first_party = own
        .as_ref()
        .is_ok_and(|own| own.trim_end_matches('/') == Api::Anthropic.vendor());
    if is_first_party && value_of(TOOL_SEARCH).is_none() {
        launch.variables.push((TOOL_SEARCH, "true".into()));
    }
    let url = launch.gateways.in_front_of(own, "")?;

    let mut overrides = past_proxies(value_of);
    overrides.push((BASE_URL, url.clone()));
    overrides
        .retain(|(name, value)| layer_of(name).is_some() && value_of(name).as_ref() != Some(value));
    for (name, _) in &overrides {
        if let Some(Layer {
            author: Author::Administrator,
            path,
            ..
        }) = layer_of(name)
        {
            bail!("{} sets {name}, and nothing overrides that", path.display());
        }
    }
    if !overrides.is_empty() {
        // The user's own settings may hold secrets, so they go in a private file and not on the command line.
        let mut settings = own_settings.unwrap_or_default();
        overrides
            .into_iter()
            .for_each(|(name, value)| settings["env"][name] = value.into());
        let file = launch.scratch.insert(
            tempfile::Builder::new()
                .prefix("toolspool-")
                .suffix(".json")
                .tempfile()?,
        );
        serde_json::to_writer(file.as_file(), &settings)?;
        launch.arguments.replace(
            given.map_or(0..0, |given| given.words),
            [format!("--settings={}", file.path().display())],
        );
    }
    launch.variables.push((BASE_URL, url));

    let has_server = layers
        .iter()
        .any(|layer| layer.settings["mcpServers"].get(SERVER_NAME).is_some());
    if launch.replaces_server || !has_server || launch.arguments.has("--strict-mcp-config") {
        let server = json!({"mcpServers": {SERVER_NAME: {"command": launch.server[0], "args": launch.server[1..]}}});
        // Joined by `=`, the option does not take the prompt for one more value.
        launch
            .arguments
            .replace(0..0, [format!("--mcp-config={server}")]);
    }
    Ok(())
}

/// `--settings` takes JSON, or the name of a file.
fn parse_flag(value: &str) -> Result<Value> {
    let settings = if value.trim_start().starts_with('{') {
        Some(parse(value)?)
    } else {
        read_settings(Path::new(value), parse)?
    };
    settings.with_context(|| format!("there are no settings in {value}"))
}

fn parse(text: &str) -> Result<Value> {
    let settings: Value = serde_json::from_str(text)?;
    ensure!(
        settings.is_object() && (settings["env"].is_object() || settings["env"].is_null()),
        "these are not Claude Code's settings"
    );
    Ok(settings)
}

/// From the weakest to the strongest. `sources` is the value of `--setting-sources`.
fn layers(flag: Option<Value>, sources: Option<String>) -> Result<Vec<Layer>> {
    let is_read = |source| {
        sources
            .as_ref()
            .is_none_or(|sources| sources.split(',').any(|named| named.trim() == source))
    };
    let (home, custom) = (
        etcetera::home_dir()?,
        variable("CLAUDE_CONFIG_DIR").map(PathBuf::from),
    );
    let user = custom
        .clone()
        .unwrap_or_else(|| home.join(".claude"))
        .join("settings.json");
    let mut files = vec![(
        Author::User,
        custom.unwrap_or_else(|| home.clone()).join(".claude.json"),
    )];
    files.extend(is_read("user").then(|| (Author::User, user.clone())));
    for (source, name) in [
        ("project", ".claude/settings.json"),
        ("local", ".claude/settings.local.json"),
    ] {
        let nearest = here()
            .ancestors()
            .map(|directory| directory.join(name))
            .find(|file| file.exists());
        files.extend(
            nearest
                .filter(|file| is_read(source) && *file != user)
                .map(|file| (Author::Project, file)),
        );
    }
    let read = |(author, path): (Author, PathBuf)| {
        read_settings(&path, parse)
            .map(|settings| {
                settings.map(|settings| Layer {
                    author,
                    path,
                    settings,
                })
            })
            .transpose()
    };
    let managed = MANAGED.map(Path::new).into_iter().flat_map(|directory| {
        let more = std::fs::read_dir(directory.join("managed-settings.d"))
            .into_iter()
            .flatten()
            .flatten();
        let more = more.map(|entry| entry.path()).filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        });
        more.chain([directory.join("managed-settings.json")])
            .map(|path| (Author::Administrator, path))
    });
    let flag = flag.map(|settings| {
        Ok(Layer {
            author: Author::User,
            path: "--settings".into(),
            settings,
        })
    });
    files
        .into_iter()
        .filter_map(read)
        .chain(flag)
        .chain(managed.filter_map(read))
        .collect()
}
