//! Launching Codex. Its settings are layers of TOML, and each `-c key=value` is one more layer on
//! top.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use toml::{Table, Value};
use toolspool_gateway::Api;

use super::arguments::Arguments;
use super::environment::{read_json, read_settings, variable};
use super::plan::{Launch, SERVER_NAME};
use crate::context::current_directory;
use crate::setup::{self, Installation, codex};

/// Codex sends the requests of a ChatGPT login here.
const CHATGPT_URL: &str = "https://chatgpt.com/backend-api/codex";

const SYSTEM_FILE: &str = "/etc/codex/config.toml";

/// An administrator's settings, which win over the command line.
const MANAGED_FILE: &str = "/etc/codex/managed_config.toml";

/// With one of these flags, Codex does not reach its model through a provider's base URL.
const UNSUPPORTED_FLAGS: [&str; 4] = ["--oss", "--local-provider", "--cloud", "--remote"];

/// The variables in which Codex looks for a file of certificate authorities.
const CA_VARIABLES: [&str; 2] = ["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"];

/// The names of the option that overrides one setting.
const OVERRIDE_OPTION: [&str; 2] = ["-c", "--config"];

/// The setting whose text is given to the model before the conversation.
const INSTRUCTIONS_KEY: &str = "developer_instructions";

/// The provider that Codex uses unless its settings name another.
const DEFAULT_PROVIDER: &str = "openai";

/// Points Codex at a gateway, and attaches the MCP server.
pub(super) fn prepare(launch: &mut Launch) -> Result<()> {
    let home = codex::home()?;
    let layers = Layers::load(&home, &launch.arguments)?;
    let provider = layers.text(&["model_provider"]).unwrap_or(DEFAULT_PROVIDER);

    let mut words = Vec::new();
    match key_to_override(provider, &layers, &launch.arguments) {
        Ok(url_key) => {
            launch.gateways.trust(&CA_VARIABLES, variable);
            let own_url = own_url(provider, &url_key, &layers, &home);
            let url = launch.gateways.in_front_of(own_url, "/v1")?;
            words.extend(override_words(&url_key, url));
        }
        Err(reason) => launch.gateways.do_without(reason)?,
    }
    let user_has_server = layers.get(&["mcp_servers", SERVER_NAME]).is_some();
    if launch.offers_commands || !user_has_server {
        let program = launch.server_command[0].clone();
        let arguments = launch.server_command[1..].to_vec();
        words.extend(override_words(
            &["mcp_servers", SERVER_NAME, "command"],
            program,
        ));
        words.extend(override_words(
            &["mcp_servers", SERVER_NAME, "args"],
            arguments,
        ));
    }

    let is_set_up = codex::filter_path(&Installation::of("codex")?.directory).exists();
    if !is_set_up && !project_has_instructions(&home) {
        let instructions = instructions_with_filter(launch, &layers)?;
        words.extend(override_words(&[INSTRUCTIONS_KEY], instructions));
    }

    // The last `-c` wins, and any `-c` after a subcommand hides all those before the subcommand. So
    // these words go right after the user's last `-c`.
    let position = match launch.arguments.last(&OVERRIDE_OPTION) {
        Some(last) => last.words.end,
        None => 0,
    };
    launch.arguments.insert(position, words);
    Ok(())
}

/// Writes the filter for this run, and returns the user's instructions with those for the filter.
fn instructions_with_filter(launch: &mut Launch, layers: &Layers) -> Result<String> {
    let directory = launch.new_directory(&std::env::temp_dir())?;
    let filter = codex::filter_step(&directory, &std::env::current_exe()?)?;
    setup::write_for_one_run(&[filter])?;

    let instruction = codex::instruction(&directory)?;
    match layers.text(&[INSTRUCTIONS_KEY]) {
        Some(users_text) => Ok(format!("{users_text}\n\n{instruction}")),
        None => Ok(instruction),
    }
}

/// Whether a project has instructions of its own. They count only if the user trusts the project,
/// so toolspool can neither repeat them nor replace them.
fn project_has_instructions(home: &Path) -> bool {
    current_directory().ancestors().any(|directory| {
        let settings = directory.join(".codex");
        let table = read_toml(&settings.join("config.toml")).unwrap_or_default();
        settings != home && table.is_some_and(|table| table.contains_key(INSTRUCTIONS_KEY))
    })
}

/// The setting by which Codex is pointed at a gateway. This fails if no setting can do that.
fn key_to_override<'a>(
    provider: &'a str,
    layers: &Layers,
    arguments: &Arguments,
) -> Result<Vec<&'a str>> {
    for flag in UNSUPPORTED_FLAGS {
        if arguments.has(flag) {
            bail!("with {flag}, its requests do not go through a base URL");
        }
    }
    let url_key = base_url_key(provider, layers)?;
    ensure_not_managed(&url_key)?;
    Ok(url_key)
}

/// The key of the setting that holds the base URL of `provider`. This fails for a provider that
/// cannot be pointed at a gateway.
fn base_url_key<'a>(provider: &'a str, layers: &Layers) -> Result<Vec<&'a str>> {
    if provider == DEFAULT_PROVIDER {
        return Ok(vec!["openai_base_url"]);
    }
    ensure!(
        !provider.contains('.'),
        "the provider {provider:?} cannot be set from the command line, since its name has a dot"
    );
    ensure!(
        layers.get(&["model_providers", provider]).is_some(),
        "its built-in provider {provider:?} cannot be given another base URL"
    );
    ensure!(
        layers.get(&["model_providers", provider, "aws"]).is_none(),
        "requests to {provider:?} are signed for their host"
    );
    Ok(vec!["model_providers", provider, "base_url"])
}

fn ensure_not_managed(url_key: &[&str]) -> Result<()> {
    let managed = read_toml(Path::new(MANAGED_FILE))?.unwrap_or_default();
    if find(&managed, url_key).is_some() || managed.contains_key("model_provider") {
        bail!("{MANAGED_FILE} sets the provider, and nothing overrides that");
    }
    Ok(())
}

/// The base URL that Codex would use.
fn own_url(provider: &str, url_key: &[&str], layers: &Layers, home: &Path) -> Result<String> {
    if layers.get(&["profile"]).is_some() {
        bail!("its settings name a `profile`");
    }
    match layers.text(url_key) {
        Some(url) => Ok(url.to_owned()),
        None if provider == DEFAULT_PROVIDER => url_of_login(home),
        None => bail!("its provider {provider:?} has no base_url"),
    }
}

/// The base URL of the default provider, which depends on how the user logged in.
fn url_of_login(home: &Path) -> Result<String> {
    // Some versions of Codex honour this variable, and others ignore it.
    ensure!(
        variable("OPENAI_BASE_URL").is_none(),
        "OPENAI_BASE_URL is set, but openai_base_url is not"
    );

    let login_file = home.join("auth.json");
    let login = read_json(&login_file)?;
    let mode = match login["auth_mode"].as_str() {
        Some(mode) => Some(mode),
        None if login["OPENAI_API_KEY"].is_string() => Some("apikey"),
        None if login["tokens"].is_object() => Some("chatgpt"),
        None => None,
    };
    let has_key_variable = variable("CODEX_API_KEY").is_some();

    if mode == Some("chatgpt") {
        ensure!(
            !has_key_variable,
            "it has both a ChatGPT login and CODEX_API_KEY"
        );
        return Ok(CHATGPT_URL.to_owned());
    }
    let has_key = has_key_variable || mode == Some("apikey");
    ensure!(has_key, "there is no login in {}", login_file.display());
    Ok(format!("{}/v1", Api::Responses.vendor()))
}

/// The two arguments that set `key` to `value`.
fn override_words(key: &[&str], value: impl Into<Value>) -> [String; 2] {
    let assignment = format!("{}={}", key.join("."), value.into());
    ["-c".to_owned(), assignment]
}

/// The layers of the settings, from the weakest to the strongest.
struct Layers(Vec<Table>);

impl Layers {
    fn load(home: &Path, arguments: &Arguments) -> Result<Self> {
        let mut files = vec![PathBuf::from(SYSTEM_FILE)];
        if !arguments.has("--ignore-user-config") {
            files.push(home.join("config.toml"));
        }
        if let Some(profile) = arguments.last(&["-p", "--profile"]) {
            files.push(home.join(format!("{}.config.toml", profile.value)));
        }

        let mut layers = Vec::new();
        for file in files {
            if let Some(layer) = read_toml(&file)? {
                layers.push(layer);
            }
        }
        for option in arguments.all(&OVERRIDE_OPTION) {
            if let Some(layer) = parse_override(&option.value) {
                layers.push(layer);
            }
        }
        Ok(Self(layers))
    }

    /// The value of `key` in the strongest layer that has one.
    fn get(&self, key: &[&str]) -> Option<&Value> {
        self.0.iter().rev().find_map(|layer| find(layer, key))
    }

    fn text(&self, key: &[&str]) -> Option<&str> {
        self.get(key)?.as_str()
    }
}

fn read_toml(file: &Path) -> Result<Option<Table>> {
    read_settings(file, |text| Ok(text.parse()?))
}

/// Turns `a.b=value` into nested tables. As in Codex, a value that is not valid TOML becomes a
/// string.
fn parse_override(assignment: &str) -> Option<Table> {
    let (key, text) = assignment.split_once('=')?;
    let text = text.trim();
    let mut value: Value = text.parse().unwrap_or_else(|_| text.into());
    for name in key.trim().rsplit('.') {
        let mut table = Table::new();
        table.insert(name.to_owned(), value);
        value = table.into();
    }
    value.try_into().ok()
}

/// The value of a dotted key, which is given as its parts.
fn find<'a>(table: &'a Table, key: &[&str]) -> Option<&'a Value> {
    let (first, rest) = key.split_first()?;
    let mut value = table.get(*first)?;
    for name in rest {
        value = value.get(name)?;
    }
    Some(value)
}
