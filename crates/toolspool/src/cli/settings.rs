//! Settings come from flags, then `TOOLSPOOL_*` variables, then one TOML file.
//!
//! The file is never looked for in the current directory: a cloned repository must not redirect an API key.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use etcetera::BaseStrategy;
use serde::Deserialize;
use toolspool::view::Budget;

use super::units::{self, Size, Span};
use super::{gateway, workspace, wrap};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// The store's directory, or a shared store's postgres:// URL [default: toolspool in the user's state directory]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_STORE",
        hide_env_values = true,
        value_name = "DIR|URL"
    )]
    pub store: Option<PathBuf>,
    /// Where a shared store keeps its originals: s3://BUCKET/PREFIX or file:///DIRECTORY [default: where it first did]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_OBJECTS",
        hide_env_values = true,
        value_name = "URL"
    )]
    #[arg(hide_short_help = true)]
    pub objects: Option<String>,
    /// Whose part of a shared store to use [default: default]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_TENANT",
        value_name = "NAME",
        hide_short_help = true
    )]
    pub tenant: Option<String>,
    /// The most text in one response [default: 24KiB, and 64KiB for the gateway; at least 1KiB]
    #[arg(long, global = true, env = "TOOLSPOOL_BUDGET", value_name = "SIZE", value_parser = units::budget)]
    pub budget: Option<Budget>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The settings file [default: toolspool/config.toml in the user's config directory]
    #[arg(long, global = true, env = "TOOLSPOOL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Past this size, a result keeps only its start and its end [default: 2GiB]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_MAX_RESULT",
        value_name = "SIZE",
        hide_short_help = true
    )]
    pub max_result: Option<Size>,
    /// Past this size, the store lets its largest results go [default: 10GiB]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_MAX_STORE",
        value_name = "SIZE",
        hide_short_help = true
    )]
    pub max_store: Option<Size>,
    /// How long results are kept [default: 14d]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_KEEP_FOR",
        value_name = "DURATION",
        hide_short_help = true
    )]
    pub keep_for: Option<Span>,
    /// How long after its last use something is kept that a conversation or a workspace depends on [default: 90d]
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_KEEP_PINNED_FOR",
        value_name = "DURATION",
        hide_short_help = true
    )]
    pub keep_pinned_for: Option<Span>,
    /// The shell that runs every command, behind any sandbox of yours, e.g. "firejail --quiet bash"
    #[arg(
        long,
        global = true,
        env = "TOOLSPOOL_SHELL",
        value_name = "WORDS",
        hide_short_help = true
    )]
    pub shell: Option<Words>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub store: Option<PathBuf>,
    pub objects: Option<String>,
    pub tenant: Option<String>,
    #[serde(deserialize_with = "units::optional_budget")]
    pub budget: Option<Budget>,
    pub max_result: Option<Size>,
    pub max_store: Option<Size>,
    pub keep_for: Option<Span>,
    pub keep_pinned_for: Option<Span>,
    pub shell: Option<Words>,
    pub gateway: gateway::Table,
    pub workspace: workspace::Table,
    pub wrap: wrap::Table,
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

impl File {
    /// Reads `path`, or else the user's own file if there is one.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let usual = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .config_dir()
                    .join("toolspool/config.toml"),
            )
        };
        let Some(file) = path
            .map(Path::to_owned)
            .or_else(|| usual().filter(|file| file.is_absolute()))
        else {
            return Ok(Self::default());
        };
        let load = || match std::fs::read_to_string(&file) {
            Err(error)
                if path.is_none()
                    && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Self::default())
            }
            text => anyhow::Ok(Self {
                path: Some(std::path::absolute(&file)?),
                ..Self::parse(&text?)?
            }),
        };
        load().with_context(|| format!("cannot read the settings in {}", file.display()))
    }

    /// The library's own message shows the line, which may hold a password or a token.
    fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|mut error: toml::de::Error| {
            let line = error
                .span()
                .and_then(|span| text.get(..span.start))
                .map_or(0, |before| before.split('\n').count());
            error.set_input(None);
            anyhow!(
                "line {line}: {}",
                error.to_string().trim_end().replace('\n', " ")
            )
        })
    }

    /// A path from this file starts at the home directory if it begins with `~`, and else at the file's own.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let from_home = path
            .strip_prefix("~")
            .ok()
            .and_then(|rest| Some(etcetera::home_dir().ok()?.join(rest)));
        from_home.unwrap_or_else(|| {
            self.path
                .as_ref()
                .map_or(path.into(), |file| file.with_file_name("").join(path))
        })
    }
}

pub fn default_store() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy()
        .context("there is no home directory to keep the store in: give --store")?;
    Ok(base
        .state_dir()
        .unwrap_or_else(|| base.data_dir())
        .join("toolspool"))
}

/// A program and its arguments: a list, or one string that is split as a shell would.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Words(pub Vec<String>);

impl TryFrom<toml::Value> for Words {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let words = value
            .as_str()
            .map_or_else(|| value.clone().try_into().ok(), shlex::split);
        words
            .filter(|words| !words.is_empty())
            .map(Self)
            .ok_or_else(|| format!("{value} is not a program with its arguments"))
    }
}

impl std::str::FromStr for Words {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        toml::Value::from(text)
            .try_into()
            .map_err(|error: toml::de::Error| error.message().to_owned())
    }
}
