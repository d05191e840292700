//! The settings file.
//!
//! Every key is declared here, so that any host reports a misspelt one. The file is never looked
//! for in the current directory, because a cloned repository must not redirect an API key.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use etcetera::BaseStrategy;
use serde::Deserialize;

use super::units::{BudgetSize, ShellWords, Size, TimeSpan, ToolBudget, parse_toml};
use crate::{Error, Result};

/// A value whose type belongs to a front door above this crate. [`File::parse`] reads it.
pub type Unparsed = toml::Spanned<toml::Value>;

/// The settings file. Its top-level keys mean what the [`super::Options`] of the same names do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub(super) store: Option<PathBuf>,
    pub(super) objects: Option<String>,
    pub(super) tenant: Option<String>,
    pub(super) budget: Option<BudgetSize>,
    pub(super) max_result: Option<Size>,
    pub(super) max_store: Option<Size>,
    pub(super) keep_for: Option<TimeSpan>,
    pub(super) keep_pinned_for: Option<TimeSpan>,
    pub(super) shell: Option<ShellWords>,
    /// The `[gateway]` table.
    pub gateway: GatewayTable,
    pub(super) workspace: WorkspaceTable,
    /// The `[wrap]` table.
    pub wrap: WrapTable,
    /// The file's absolute path, or `None` if the user has no settings file.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// The file's text, for finding the line of a value.
    #[serde(skip)]
    text: String,
}

/// The `[gateway]` table: the guard's policy, and how the gateway listens and relays.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewayTable {
    /// The address to listen on.
    pub listen: Option<Unparsed>,
    /// The token that clients must send.
    pub token: Option<String>,
    /// The tokens of each tenant. The TOML library's error for a wrong type would quote a token,
    /// so the gateway's command checks this value itself.
    pub tenants: Option<toml::Value>,
    /// The URL that every request goes to.
    pub upstream: Option<Unparsed>,
    /// The URL for each API, by its name.
    pub upstreams: BTreeMap<String, Unparsed>,
    pub(super) budget: Option<BudgetSize>,
    pub(super) batch_budget: Option<BudgetSize>,
    pub(super) file_budget: Option<BudgetSize>,
    pub(super) tool_budgets: BTreeMap<String, ToolBudget>,
    pub(super) file_tools: Option<Vec<String>>,
    pub(super) keep_when_withheld: BTreeMap<String, Vec<String>>,
    pub(super) guard: Option<bool>,
    pub(super) readback: Option<bool>,
    /// More signals that count as a refusal.
    pub opt_in: Vec<String>,
    /// How much of a stream is held back while a batch is pending.
    pub hold: Option<Unparsed>,
    /// How long a stream may be held back.
    pub hold_limit: Option<TimeSpan>,
    /// How long a request waits for the ledger.
    pub ledger_deadline: Option<TimeSpan>,
    /// How long a stopping gateway waits for running responses.
    pub shutdown_limit: Option<TimeSpan>,
}

/// The `[wrap]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WrapTable {
    /// The wrapper's budget, in place of the top-level one.
    pub budget: Option<BudgetSize>,
    /// The budgets of single tools, by name.
    pub tool_budgets: BTreeMap<String, ToolBudget>,
}

/// The `[workspace]` table.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct WorkspaceTable {
    pub mounts: BTreeMap<String, MountTable>,
}

/// One entry of `[workspace.mounts]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MountTable {
    pub directory: PathBuf,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default)]
    pub auto_materialize: bool,
}

impl File {
    /// Reads the file that was `named`, which must exist, or else the user's own if there is one.
    pub(super) fn load(named: Option<&Path>) -> Result<Self> {
        let Some(path) = named.map(Path::to_owned).or_else(default_path) else {
            return Ok(Self::default());
        };
        let text = match std::fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => {
                let is_absent =
                    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
                if is_absent && named.is_none() {
                    return Ok(Self::default());
                }
                return Err(unreadable(&path, error));
            }
        };
        let mut file: Self =
            toml::from_str(&text).map_err(|error| unreadable(&path, describe(error, &text)))?;
        file.path = Some(std::path::absolute(&path).map_err(|error| unreadable(&path, error))?);
        file.text = text;
        Ok(file)
    }

    /// Parses a value of this file as if it were a flag's.
    pub fn parse<T: FromStr<Err: Display>>(&self, value: &Unparsed) -> Result<T> {
        parse_toml(value.get_ref()).map_err(|cause| self.error_at(value, cause))
    }

    /// An error that names this file and the line of `value`.
    pub fn error_at(&self, value: &Unparsed, cause: impl Display) -> Error {
        let line = line_at(&self.text, value.span().start);
        let path = self.path.clone().unwrap_or_default();
        unreadable(&path, format_args!("line {line}: {cause}"))
    }

    /// Resolves a path that is written in this file. A leading `~` stands for the home directory,
    /// and a relative path starts at the directory of the file.
    pub(super) fn resolve(&self, path: &Path) -> PathBuf {
        let path = expand_home(path);
        match self.path.as_deref().and_then(Path::parent) {
            Some(directory) => directory.join(path),
            None => path,
        }
    }
}

/// Replaces a leading `~` with the home directory.
pub(super) fn expand_home(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Ok(home) = etcetera::home_dir()
    {
        return home.join(rest);
    }
    path.to_owned()
}

/// The path of the user's own settings file. A relative path is refused, because it would lead into
/// the current directory.
fn default_path() -> Option<PathBuf> {
    let base = etcetera::choose_base_strategy().ok()?;
    let path = base.config_dir().join("toolspool/config.toml");
    if path.is_absolute() { Some(path) } else { None }
}

/// Describes a TOML error with the number of the faulty line. The library's own message would quote
/// that line, which may hold a password or a token.
fn describe(mut error: toml::de::Error, text: &str) -> String {
    let line = error.span().map_or(0, |span| line_at(text, span.start));
    error.set_input(None);
    let message = error.to_string().trim_end().replace('\n', " ");
    format!("line {line}: {message}")
}

fn line_at(text: &str, offset: usize) -> usize {
    let before = text.get(..offset).unwrap_or(text);
    before.split('\n').count()
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    Error::Settings(format!(
        "cannot read the settings in {}: {cause}",
        path.display()
    ))
}
