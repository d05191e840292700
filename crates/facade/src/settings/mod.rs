//! The settings in force. A caller's options win over the `TOOLSPOOL_*` variables, and the
//! variables win over the settings file.

mod file;
mod location;
mod options;
mod policy;
mod units;

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolspool_exec::Setup;
use toolspool_store::{Error as StoreError, Retention};
use toolspool_view::Budget;
use toolspool_workspace::{Access, MountSpec};

pub use file::{File, GatewayTable, Unparsed, WrapTable};
pub use location::{SHARED_STORE_NOT_BUILT, default_store};
pub use options::Options;
pub use units::{BudgetSize, NamedBudget, ShellWords, Size, Switch, TimeSpan, ToolBudget};

use crate::{Error, Result};

/// The variable that names a mount for every process.
pub const MOUNT_VARIABLE: &str = "TOOLSPOOL_MOUNT";

/// The settings in force. The options and the file are not merged, because a front door may have a
/// key of its own that ranks between them. For example, `[wrap] budget` loses to `--budget`, but
/// wins over the file's top-level `budget`.
#[derive(Clone, Default)]
pub struct Settings {
    /// What the caller chose, filled in from the variables.
    pub options: Options,
    /// The settings file.
    pub file: Arc<File>,
    /// Whether a tenant that a shared store does not have yet is an error. Otherwise it is created.
    pub refuses_new_tenant: bool,
}

impl Settings {
    /// Reads the variables and the settings file. The store is not touched.
    pub fn load(mut options: Options) -> Result<Self> {
        options.fill_from_variables()?;
        let file = File::load(options.config.as_deref())?;
        Ok(Self {
            refuses_new_tenant: false,
            options,
            file: Arc::new(file),
        })
    }

    /// The most text in one answer.
    pub fn budget(&self) -> Budget {
        first_of(self.options.budget, self.file.budget, Budget::default())
    }

    /// How much the store holds, and for how long.
    pub fn retention(&self) -> Retention {
        let Self { options, file, .. } = self;
        let default = Retention::default();
        Retention {
            max_result: first_of(options.max_result, file.max_result, default.max_result),
            max_store: first_of(options.max_store, file.max_store, default.max_store),
            keep_for: first_of(options.keep_for, file.keep_for, default.keep_for),
            keep_pinned_for: first_of(
                options.keep_pinned_for,
                file.keep_pinned_for,
                default.keep_pinned_for,
            ),
        }
    }

    /// How commands are started.
    pub fn command_setup(&self) -> Result<Setup> {
        if let Err(refusal @ StoreError::NotEmbedded(_)) = self.need_embedded("running commands") {
            let message = format!("{refusal}. `read` and `mcp --tools read` can use one");
            return Err(Error::Settings(message));
        }
        let setup = Setup::new(self.supervisor()?, |name| env::var_os(name));
        let from_file = self.file.shell.as_ref().map(|shell| &shell.0);
        match self.options.shell.as_ref().or(from_file) {
            Some(words) if words.is_empty() => {
                Err(Error::Settings("`shell` must name a program".into()))
            }
            Some(words) => Ok(setup.with_shell(words)),
            None => Ok(setup),
        }
    }

    fn supervisor(&self) -> Result<PathBuf> {
        if let Some(program) = &self.options.supervisor {
            return Ok(program.clone());
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&path).map(|directory| directory.join("toolspool"));
        // A relative entry of the PATH would run whatever the current directory holds.
        let found = candidates.find(|program| program.is_absolute() && is_executable(program));
        found.ok_or_else(|| {
            let message = "a command needs a supervisor, and `toolspool` is not on the PATH: \
                install it, or name a program in the option `supervisor`";
            Error::Settings(message.into())
        })
    }

    /// The directories of the workspace. They come from the options, or else from the variable, or
    /// else from the file. Mounts from different sources are never combined.
    pub fn mounts(&self) -> Result<Vec<MountSpec>> {
        let mut mounts = self.options.mounts.clone();
        if mounts.is_empty() {
            mounts.extend(options::variable::<MountSpec>(MOUNT_VARIABLE)?);
        }
        if mounts.is_empty() {
            return Ok(self.mounts_of_file());
        }
        // An MCP client starts toolspool without a shell, so nothing has expanded a `~` yet.
        for mount in &mut mounts {
            mount.directory = file::expand_home(&mount.directory);
        }
        Ok(mounts)
    }

    fn mounts_of_file(&self) -> Vec<MountSpec> {
        let mut mounts = Vec::new();
        for (name, table) in &self.file.workspace.mounts {
            let access = if table.read_only {
                Access::ReadOnly
            } else if table.auto_materialize {
                Access::AutoMaterialize
            } else {
                Access::Drafts
            };
            mounts.push(MountSpec {
                name: name.clone(),
                directory: self.file.resolve(&table.directory),
                access,
            });
        }
        mounts
    }
}

/// The value from the options, or else from the file, or else the default.
fn first_of<T>(option: Option<T>, in_file: Option<impl Into<T>>, default: T) -> T {
    option.or(in_file.map(Into::into)).unwrap_or(default)
}

fn is_executable(path: &Path) -> bool {
    let Ok(file) = path.metadata() else {
        return false;
    };
    file.is_file() && file.permissions().mode() & 0o111 != 0
}
