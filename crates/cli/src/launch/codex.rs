//! Codex. Its settings are layers of TOML, and `-c key=value` goes on top.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use toml::{Table, Value};
use toolspool_gateway::Api;

use super::{Launch, SERVER_NAME, read_settings, variable};

/// Where Codex sends the requests of a ChatGPT login.
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

const SYSTEM: &str = "/etc/codex/config.toml";

/// It wins over the command line.
const MANAGED: &str = "/etc/codex/managed_config.toml";

/// With one of these, the model is reached by some other way than a provider's base URL.
const ELSEWHERE: [&str; 4] = ["--oss", "--local-provider", "--cloud", "--remote"];

pub fn prepare(launch: &mut Launch) -> Result<()> {
    if let Some(flag) = ELSEWHERE
        .into_iter()
        .find(|flag| launch.arguments.has(flag))
    {
        bail!("with {flag}, its requests do not go through a base URL");
    }
    let home = variable("CODEX_HOME").map_or_else(
        || etcetera::home_dir().map(|home| home.join(".codex")),
        |home| Ok(home.into()),
    )?;
    let overrides = launch.arguments.all(&["-c", "--config"]);
    let user = (!launch.arguments.has("--ignore-user-config")).then(|| home.join("config.toml"));
    let profile = launch
        .arguments
        .last(&["-p", "--profile"])
        .map(|name| home.join(format!("{}.config.toml", name.value)));
    let files = [Some(PathBuf::from(SYSTEM)), user, profile]
        .into_iter()
        .flatten();
    let mut layers: Vec<Table> = files
        .filter_map(|file| read(&file).transpose())
        .collect::<Result<_>>()?;
    layers.extend(
        overrides
            .iter()
            .filter_map(|given| parse_override(&given.value)),
    );
    let setting = |path: &[&str]| layers.iter().rev().find_map(|layer| find(layer, path));
    let text = |path: &[&str]| setting(path).and_then(Value::as_str).map(str::to_owned);

    let provider = text(&["model_provider"]).unwrap_or_else(|| "openai".into());
    ensure!(
        !provider.contains('.'),
        "the provider {provider:?} cannot be set from the command line, since its name has a dot"
    );
    let key = if provider == "openai" {
        vec!["openai_base_url"]
    } else {
        vec!["model_providers", &provider, "base_url"]
    };
    ensure!(
        provider == "openai" || setting(&key[..2]).is_some(),
        "its built-in provider {provider:?} cannot be given another base URL"
    );
    ensure!(
        provider == "openai" || setting(&[key[0], key[1], "aws"]).is_none(),
        "requests to {provider:?} are signed for their host"
    );
    let managed = read(Path::new(MANAGED))?.unwrap_or_default();
    ensure!(
        find(&managed, &key)
            .or(managed.get("model_provider"))
            .is_none(),
        "{MANAGED} sets the provider, and nothing overrides that"
    );
    let own = match text(&key) {
        _ if setting(&["profile"]).is_some() => {
            Err(anyhow::anyhow!("its settings name a `profile`"))
        }
        Some(url) => Ok(url),
        None if provider == "openai" => by_login(&home),
        None => Err(anyhow::anyhow!("its provider {provider:?} has no base_url")),
    };

    let mut ours = vec![format!(
        "{}={}",
        key.join("."),
        Value::from(launch.gateways.in_front_of(own, "/v1")?)
    )];
    if launch.replaces_server || setting(&["mcp_servers", SERVER_NAME]).is_none() {
        ours.push(format!(
            "mcp_servers.{SERVER_NAME}.command={}",
            Value::from(&*launch.server[0])
        ));
        ours.push(format!(
            "mcp_servers.{SERVER_NAME}.args={}",
            Value::from(launch.server[1..].to_vec())
        ));
    }
    // The last `-c` wins, and those after a subcommand hide those before it, so ours follow the user's.
    let at = overrides.last().map_or(0, |given| given.words.end);
    launch.arguments.replace(
        at..at,
        ours.into_iter().flat_map(|setting| ["-c".into(), setting]),
    );
    Ok(())
}

/// The built-in provider's host depends on how the user logged in.
fn by_login(home: &Path) -> Result<String> {
    // Some versions honour the variable and others ignore it.
    ensure!(
        variable("OPENAI_BASE_URL").is_none(),
        "OPENAI_BASE_URL is set, but openai_base_url is not"
    );
    let api = format!("{}/v1", Api::Responses.vendor());
    let login = read_settings(&home.join("auth.json"), |text| {
        serde_json::from_str::<serde_json::Value>(text)
    })?
    .unwrap_or_default();
    let mode = login["auth_mode"]
        .as_str()
        .or(login["OPENAI_API_KEY"].is_string().then_some("apikey"));
    let chatgpt = mode.map_or(login["tokens"].is_object(), |mode| mode == "chatgpt");
    let keyed = variable("CODEX_API_KEY").is_some();
    ensure!(
        !(chatgpt && keyed),
        "it has both a ChatGPT login and CODEX_API_KEY"
    );
    let url = chatgpt
        .then(|| CHATGPT.into())
        .or((keyed || mode == Some("apikey")).then_some(api));
    url.with_context(|| format!("there is no login in {}", home.join("auth.json").display()))
}

fn read(file: &Path) -> Result<Option<Table>> {
    read_settings(file, str::parse::<Table>)
}

/// A value that is not TOML is a string.
fn parse_override(setting: &str) -> Option<Table> {
    let (key, value) = setting.split_once('=')?;
    let value = value
        .trim()
        .parse()
        .unwrap_or_else(|_| Value::from(value.trim()));
    key.trim()
        .rsplit('.')
        .fold(value, |inner, name| {
            Table::from_iter([(name.to_owned(), inner)]).into()
        })
        .try_into()
        .ok()
}

fn find<'a>(table: &'a Table, path: &[&str]) -> Option<&'a Value> {
    path[1..]
        .iter()
        .try_fold(table.get(path[0])?, |value, name| value.get(name))
}
