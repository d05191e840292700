//! `toolspool stats`.

use std::process::ExitCode;

use anyhow::Result;
use toolspool_report::Stats;

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool stats
  toolspool stats --days 7
  toolspool stats --json | jq .total.failures_shown")]
pub(crate) struct Args {
    /// Only the last N days in UTC, today among them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    days: Option<u32>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let stats = Stats::of(&context.store()?, args.days)?;
    let text = if context.json {
        stats.json(context.budget())
    } else {
        stats.text(context.budget())
    };
    output::print(text)?;
    Ok(ExitCode::SUCCESS)
}
