//! The flag `--mount`, which `workspace` and `mcp` both take.

use std::env;

use toolspool_facade::settings::MOUNT_VARIABLE;
use toolspool_workspace::MountSpec;

use crate::context::Context;

// The mounts from the command line, or else from the variable.
#[derive(clap::Args)]
pub(crate) struct Mounts {
    /// A directory for the workspace; `:ro` makes it read-only, `:auto` materializes each edit at
    /// once. May be repeated, and replaces the settings file's mounts
    #[arg(long, global = true, env = MOUNT_VARIABLE, value_name = "NAME=DIR[:ro|:auto]")]
    mount: Vec<MountSpec>,
}

impl Mounts {
    /// Whether a flag named a mount. The variable does not count, because the user sets it for all
    /// subcommands.
    pub fn are_flags(&self) -> bool {
        let from_variable: Option<MountSpec> = match env::var(MOUNT_VARIABLE) {
            Ok(text) => text.parse().ok(),
            Err(_) => None,
        };
        self.mount
            .iter()
            .any(|mount| Some(mount) != from_variable.as_ref())
    }

    /// A copy of `context` with these mounts in place of any that the settings name.
    pub fn apply_to(&self, context: &Context) -> Context {
        let mut context = context.clone();
        context.settings.options.mounts.clone_from(&self.mount);
        context
    }
}
