//! The options of a constructor, and the settings that they lead to.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};

use serde::Deserialize;
use toolspool_facade::settings::{BudgetSize, ShellWords, Size, TimeSpan};
use toolspool_facade::{Options, Settings};
use toolspool_workspace::MountSpec;

use crate::failure::{Kind, Result};

/// The fields of [`Options`] that a package offers, spelled as in the settings file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    config: Option<PathBuf>,
    store: Option<PathBuf>,
    budget: Option<BudgetSize>,
    max_result: Option<Size>,
    max_store: Option<Size>,
    keep_for: Option<TimeSpan>,
    keep_pinned_for: Option<TimeSpan>,
    shell: Option<ShellWords>,
    /// Each mount's name, with what follows the `=` in `--mount`.
    #[serde(default)]
    mounts: BTreeMap<String, String>,
    supervisor: Option<PathBuf>,
}

/// Loads the settings. The store is not touched.
pub(crate) fn load(json: &str) -> Result<Settings> {
    let arguments: Arguments = Kind::Settings.parse(json)?;
    let mut mounts = Vec::new();
    for (name, directory) in &arguments.mounts {
        let mount = format!("{name}={directory}").parse::<MountSpec>();
        mounts.push(mount.map_err(|cause| Kind::Settings.because(cause))?);
    }

    let mut settings = Settings::load(Options {
        config: arguments.config,
        store: arguments.store,
        budget: arguments.budget.map(Into::into),
        max_result: arguments.max_result.map(Into::into),
        max_store: arguments.max_store.map(Into::into),
        keep_for: arguments.keep_for.map(Into::into),
        keep_pinned_for: arguments.keep_pinned_for.map(Into::into),
        shell: arguments.shell.map(Into::into),
        mounts,
        supervisor: arguments.supervisor,
        ..Options::default()
    })?;
    pin_paths(&mut settings)?;
    Ok(settings)
}

/// Makes every path absolute. The store and the workspace are opened at their first use, and by
/// then the host may have changed its directory.
fn pin_paths(settings: &mut Settings) -> Result<()> {
    // With no home directory there is no default store, and views still work without one.
    if !settings.is_shared()?
        && let Ok(directory) = settings.store_directory()
    {
        settings.options.store = Some(directory);
    }

    let mut mounts = settings.mounts()?;
    for mount in &mut mounts {
        let directory = path::absolute(&mount.directory);
        mount.directory = directory.map_err(|cause| Kind::Settings.because(cause))?;
    }
    settings.options.mounts = mounts;
    Ok(())
}
