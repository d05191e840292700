//! The settings that a caller chooses, and the variables that stand in for them.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use toolspool_guard::Policy;
use toolspool_results::Door;
use toolspool_view::Budget;
use toolspool_workspace::MountSpec;

use super::units::{BudgetSize, ShellWords, Size, TimeSpan};
use crate::{Error, Result};

/// What a host chooses when it opens a [`crate::Toolspool`].
///
/// The fields from `config` to `mounts` match the binary's flags. Each one that is left empty comes
/// from its `TOOLSPOOL_*` variable, then from the settings file, and then from the default.
#[derive(Clone, Default)]
pub struct Options {
    /// The settings file, in place of `toolspool/config.toml` in the user's config directory.
    pub config: Option<PathBuf>,
    /// The store's directory, or the `postgres://` URL of a shared store.
    pub store: Option<PathBuf>,
    /// Where a shared store keeps its originals: `s3://BUCKET/PREFIX` or `file:///DIRECTORY`.
    pub objects: Option<String>,
    /// Whose part of a shared store to use.
    pub tenant: Option<String>,
    /// The most text in one answer.
    pub budget: Option<Budget>,
    /// Past this many bytes, a result keeps only its start and its end.
    pub max_result: Option<u64>,
    /// Past this many bytes, the store removes its largest results.
    pub max_store: Option<u64>,
    /// How long results are kept.
    pub keep_for: Option<Duration>,
    /// How long a result that a conversation or a workspace depends on is kept after its last use.
    pub keep_pinned_for: Option<Duration>,
    /// The program and arguments that run every command. They must end in a POSIX shell.
    pub shell: Option<Vec<String>>,
    /// The directories of the workspace.
    pub mounts: Vec<MountSpec>,
    /// The guard's policy, in place of the one that the variables and the settings file describe.
    pub policy: Option<Policy>,
    /// How the model reads an original back. By default, notes name a tool called `read_result`.
    pub door: Option<Door>,
    /// The program that supervises commands. By default it is `toolspool` on the `PATH`. A host can
    /// name its own program, if that calls `toolspool::exec::supervise` when its only argument is
    /// `supervise`.
    pub supervisor: Option<PathBuf>,
}

impl Options {
    /// Fills each field that the caller left empty from its variable.
    pub(super) fn fill_from_variables(&mut self) -> Result<()> {
        fill_path(&mut self.config, "TOOLSPOOL_CONFIG");
        fill_path(&mut self.store, "TOOLSPOOL_STORE");
        fill::<String, _>(&mut self.objects, "TOOLSPOOL_OBJECTS")?;
        fill::<String, _>(&mut self.tenant, "TOOLSPOOL_TENANT")?;
        fill::<BudgetSize, _>(&mut self.budget, "TOOLSPOOL_BUDGET")?;
        fill::<Size, _>(&mut self.max_result, "TOOLSPOOL_MAX_RESULT")?;
        fill::<Size, _>(&mut self.max_store, "TOOLSPOOL_MAX_STORE")?;
        fill::<TimeSpan, _>(&mut self.keep_for, "TOOLSPOOL_KEEP_FOR")?;
        fill::<TimeSpan, _>(&mut self.keep_pinned_for, "TOOLSPOOL_KEEP_PINNED_FOR")?;
        fill::<ShellWords, _>(&mut self.shell, "TOOLSPOOL_SHELL")
    }
}

fn fill_path(field: &mut Option<PathBuf>, name: &str) {
    if field.is_none() {
        *field = env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from);
    }
}

/// Fills an empty `field` from the variable `name`. `Spelling` is the type that parses the
/// variable's text.
fn fill<Spelling, T>(field: &mut Option<T>, name: &str) -> Result<()>
where
    Spelling: FromStr<Err: Display> + Into<T>,
{
    if field.is_none() {
        *field = variable::<Spelling>(name)?.map(Into::into);
    }
    Ok(())
}

/// The parsed value of a variable. An empty variable counts as absent.
pub(super) fn variable<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let text = match env::var(name) {
        Ok(text) if !text.is_empty() => text,
        Ok(_) | Err(env::VarError::NotPresent) => return Ok(None),
        Err(env::VarError::NotUnicode(_)) => {
            return Err(Error::Settings(format!("{name} is not UTF-8")));
        }
    };
    match text.parse() {
        Ok(value) => Ok(Some(value)),
        Err(cause) => Err(Error::Settings(format!(
            "invalid value for {name}: {cause}"
        ))),
    }
}
