//! The list of subcommands, and the function that runs each.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::context::Context;
use crate::flags::Flags;
#[cfg(feature = "shared-store")]
use crate::migrate;
use crate::{
    exit_code, follow, gateway, guard, launch, mcp, output, read, report, run, stats, upkeep, view,
    workspace, wrap,
};

/// Gives an LLM agent a bounded view of what its tools return, and keeps the originals whole.
#[derive(Parser)]
#[command(
    name = "toolspool",
    version,
    after_help = "\
Examples:
  toolspool run -- cargo test         the failures, in at most 24 KiB
  toolspool read last --grep panic    search all that it printed
  toolspool launch -- claude          an agent with the gateway in front
  toolspool mcp                       the same tools over MCP"
)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub flags: Flags,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Run(run::Args),
    Poll(follow::PollArgs),
    Send(follow::SendArgs),
    #[command(after_help = "Example:\n  toolspool stop last")]
    Stop(follow::StopArgs),
    View(view::Args),
    Read(read::Args),
    /// List recent results
    #[command(after_help = "Example:\n  toolspool list --json | jq -r '.results[].id'")]
    List,
    /// Apply retention now
    #[command(after_help = "Example:\n  toolspool prune --keep-for 2d --max-store 1GiB")]
    Prune,
    Purge(upkeep::PurgeArgs),
    /// Check the store, and exit with 0 if it is sound
    #[command(after_help = "Example:\n  toolspool verify --store /var/lib/toolspool")]
    Verify,
    Mcp(mcp::Args),
    Wrap(wrap::Args),
    Launch(launch::Args),
    Gateway(gateway::Args),
    Guard(guard::Args),
    Workspace(workspace::Args),
    Stats(stats::Args),
    Report(report::Args),
    #[cfg(feature = "shared-store")]
    Migrate(migrate::Args),
    /// Copy an embedded store into a shared one (needs a build with the feature shared-store)
    #[cfg(not(feature = "shared-store"))]
    Migrate {
        #[arg(long, value_name = "DIR")]
        from: Option<std::path::PathBuf>,
    },
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(toolspool completions bash)")]
    Completions {
        #[arg(id = "for", value_name = "SHELL")]
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The exit code for an error of toolspool's own.
    pub fn failure_code(&self) -> ExitCode {
        match self {
            Self::Run(_) => exit_code::RUN_FAILED.into(),
            _ => ExitCode::FAILURE,
        }
    }

    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Poll(args) => follow::poll(args, context),
            Self::Send(args) => follow::send(args, context),
            Self::Stop(args) => follow::stop(args, context),
            Self::View(args) => view::run(args, context),
            Self::Read(args) => read::run(args, context),
            Self::List => upkeep::list(context),
            Self::Prune => upkeep::prune(context),
            Self::Purge(args) => upkeep::purge(args, context),
            Self::Verify => upkeep::verify(context),
            Self::Mcp(args) => mcp::run(args, context),
            Self::Wrap(args) => wrap::run(args, context),
            Self::Launch(args) => launch::run(args, context),
            Self::Gateway(args) => gateway::run(args, context),
            Self::Guard(args) => guard::run(args, context),
            Self::Workspace(args) => workspace::run(args, context),
            Self::Stats(args) => stats::run(args, context),
            Self::Report(args) => report::run(args, context),
            #[cfg(feature = "shared-store")]
            Self::Migrate(args) => migrate::run(args, context),
            #[cfg(not(feature = "shared-store"))]
            Self::Migrate { .. } => {
                anyhow::bail!(toolspool_facade::settings::SHARED_STORE_NOT_BUILT)
            }
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "toolspool", &mut script);
    output::print(script)?;
    Ok(ExitCode::SUCCESS)
}
