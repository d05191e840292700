//! `toolspool workspace`.

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    anyhow::bail!("workspace is not built yet")
}

/// The `[workspace]` table of the settings file.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {}

/// The flags that `mcp` takes too.
#[derive(clap::Args)]
pub struct Mounts {}

/// The workspace's tools, if anything is mounted.
pub fn toolbox(
    _mounts: &Mounts,
    _context: &Context,
    _results: &toolspool::results::Results,
) -> Result<Option<std::sync::Arc<dyn toolspool_mcp::tools::Toolbox>>> {
    Ok(None)
}
