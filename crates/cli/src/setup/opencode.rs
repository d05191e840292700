//! Setting up opencode, with a plugin that replaces its cut of a command's output by a view.
//!
//! A stand-in shell would have to hold output back, because opencode reads a socket and nothing
//! that was sent can be retracted. The user would then not see a command's progress. opencode also
//! gives its `shell` setting to its terminals, and falls back on bash if that shell is missing.

use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;

use super::plan::{Plan, Step};
use super::{Client, Installation, plugin};

pub(super) const CLIENT: Client = Client {
    name: "opencode",
    plan,
    exercise: plugin::exercise,
};

const READ_TOOL_NOTE: &str = "The plugin adds the tool read_result. It reads a stored output by \
    its id, and nothing else, without asking. No permission rule is changed.";

/// What the user is told unless [`has_plugin_package`].
pub(crate) const NPM_NOTE: &str = "With any plugin, opencode waits at its start until it has fetched \
    @opencode-ai/plugin from npm, which it has not done yet. While npm cannot be reached, every \
    start takes about 70 s longer.";

/// opencode loads every plugin in this directory.
pub(crate) fn plugins_directory() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy()?;
    Ok(base.config_dir().join("opencode/plugins"))
}

/// The files of the plugin in `directory`.
pub(crate) fn steps(directory: &Path, binary: &Path) -> Vec<Step> {
    let ends = include_str!("plugins/toolspool/ends.ts");
    let mut steps = vec![Step::file(directory.join("toolspool/ends.ts"), ends)];
    let entry = include_str!("plugins/opencode.ts");
    steps.extend(plugin::steps(entry, directory, binary));
    steps
}

/// Whether opencode has the package that it waits for before it loads any plugin.
pub(crate) fn has_plugin_package() -> Result<bool> {
    let packages = plugins_directory()?.with_file_name("node_modules");
    Ok(packages.join("@opencode-ai/plugin").exists())
}

fn plan(installation: &Installation) -> Result<Plan> {
    let mut notes = vec![READ_TOOL_NOTE.to_owned()];
    if !has_plugin_package()? {
        notes.push(NPM_NOTE.to_owned());
    }
    let steps = steps(&plugins_directory()?, &installation.binary);
    Ok(Plan { steps, notes })
}
