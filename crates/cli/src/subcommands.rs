//! The list of subcommands, and the function that runs each.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::context::Context;
use crate::flags::Flags;
#[cfg(feature = "shared-store")]
use crate::migrate;
use crate::{
    exit_code, follow, gateway, guard, launch, mcp, output, read, report, run, setup, stats,
    upkeep, view, workspace, wrap,
};

/// Gives an LLM agent a bounded view of what its tools return, and keeps the originals whole.
#[derive(Parser)]
#[command(
    name = "toolspool",
    version,
    after_help = "\
Examples:
  toolspool setup claude              views in your agent's own shell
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

// Only the arguments of the chosen subcommand are built, which shortens every start. So a
// subcommand's description must stand here, and not on its `Args`.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a command, and print a bounded view of its output
    ///
    /// Output that fits the budget passes through unchanged. Put `run` around the whole pipeline that a
    /// model reads (`run -c 'a | b'`), never inside one: the next program would get a view in place of
    /// the output.
    Run(run::Args),
    /// Print what a command has printed since its last answer
    Poll(follow::PollArgs),
    /// Pass standard input on to a command that `run --wait` left running
    Send(follow::SendArgs),
    /// End a command and all that it started, and print its last output
    #[command(after_help = "Example:\n  toolspool stop last")]
    Stop(follow::StopArgs),
    /// Store a file or standard input, and print its view
    View(view::Args),
    /// Print a page of an original, or search it
    Read(read::Args),
    /// List recent results
    #[command(after_help = "Example:\n  toolspool list --json | jq -r '.results[].id'")]
    List,
    /// Apply retention now
    #[command(after_help = "Example:\n  toolspool prune --keep-for 2d --max-store 1GiB")]
    Prune,
    /// Delete one result, or all of them
    Purge(upkeep::PurgeArgs),
    /// Check the store, and exit with 0 if it is sound
    #[command(after_help = "Example:\n  toolspool verify --store /var/lib/toolspool")]
    Verify,
    /// Serve the tools over MCP, on standard input and output
    ///
    /// Commands run with this server's rights: it is not a sandbox. The `shell` setting puts yours in
    /// front.
    Mcp(mcp::Args),
    /// Give a client another MCP server, with bounded results
    ///
    /// A tool result over the budget is stored and becomes a view, and read_result is added to read it
    /// back. Everything else is relayed as it is. The client talks to this command on standard input
    /// and output.
    Wrap(wrap::Args),
    /// Make an agent's own shell tool give views of long output
    ///
    /// This edits only toolspool's own keys in the agent's settings, and says what it changed. It
    /// needs no gateway and no API key. Without a client, it checks every set-up.
    Setup(setup::Args),
    /// Start an agent with a gateway in front of its model, and read_result among its tools
    ///
    /// Claude Code, Codex and opencode get both. Any other program is pointed at the gateway through
    /// ANTHROPIC_BASE_URL, OPENAI_BASE_URL and GOOGLE_GEMINI_BASE_URL. Each client that `setup` knows
    /// also gets that set-up for this run. No settings file is edited.
    Launch(launch::Args),
    /// Stand between an agent and its model: bound tool results, and withhold those that draw a refusal
    Gateway(gateway::Args),
    /// See what the guard did, and overrule it
    Guard(guard::Args),
    /// Edit files as drafts, and write them to disk without erasing anyone's changes
    ///
    /// A path is NAME/relative, where NAME is a mount's. Whatever is overwritten, deleted or discarded
    /// is stored first.
    Workspace(workspace::Args),
    /// Count the failures shown that a client would have cut, the conversations recovered, and the
    /// bytes by tool and by day
    ///
    /// The saving is counted against what the client alone would have passed, where its cut is known.
    /// It is negative when the reader got more than that.
    Stats(stats::Args),
    /// Write one HTML page that marks what of a result was shown, read back or never sent
    ///
    /// The page also has the stats, the largest results and the guard's timeline. It loads nothing and
    /// runs no script. Well-known secrets are masked, and the file's mode is 0600.
    Report(report::Args),
    /// Copy an embedded store's results and guard records into a shared one, so that live conversations
    /// keep their prefix
    ///
    /// The embedded store stays as it is. Run it again to copy what has happened there since.
    #[cfg(feature = "shared-store")]
    Migrate(migrate::Args),
    /// Copy an embedded store into a shared one (needs a build with the feature shared-store)
    #[cfg(not(feature = "shared-store"))]
    Migrate {
        #[arg(long, value_name = "DIR")]
        from: Option<std::path::PathBuf>,
    },
    /// Print the view of output that a client would cut, and nothing for output that it passes whole
    #[command(hide = true)]
    Bound(crate::shell::bound::Args),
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

    /// Whether the command may add results to a shared store, and so may be a tenant's first use.
    pub fn stores_results(&self) -> bool {
        matches!(
            self,
            Self::Gateway(_) | Self::Migrate { .. } | Self::View(_) | Self::Wrap(_)
        )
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
            Self::Setup(args) => setup::run(args, context),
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
            Self::Bound(args) => crate::shell::bound::run(args, context),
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A doc comment on an `Args`, or on a struct that is flattened into one, replaces the
    /// subcommand's description when its arguments are built.
    #[test]
    fn building_a_subcommand_keeps_its_description() {
        let listed = Cli::command();
        let mut built = Cli::command();
        built.build();
        for subcommand in listed.get_subcommands() {
            let name = subcommand.get_name();
            let after = built.find_subcommand(name).unwrap();
            assert!(subcommand.get_about().is_some(), "{name}");
            assert_eq!(after.get_about(), subcommand.get_about(), "{name}");
        }
    }
}
