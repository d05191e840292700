//! `toolspool launch`.

use std::process::ExitCode;

use anyhow::Result;

use super::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _context: &Context) -> Result<ExitCode> {
    anyhow::bail!("launch is not built yet")
}
