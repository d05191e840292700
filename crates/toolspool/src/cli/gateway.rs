//! `toolspool gateway`.

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    anyhow::bail!("gateway is not built yet")
}

/// The `[gateway]` table of the settings file.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {}
