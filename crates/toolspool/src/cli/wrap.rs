//! `toolspool wrap`.

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    anyhow::bail!("wrap is not built yet")
}

/// The `[wrap]` table of the settings file.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {}
