//! The command line: the only part that prints or exits.

mod context;
mod flags;
mod follow;
mod gateway;
mod guard;
mod invocation;
mod launch;

mod mcp;
#[cfg(feature = "shared-store")]
mod migrate;
mod output;
mod progress;
mod read;
mod report;
mod run;

mod stats;
mod tenants;

mod upkeep;
mod view;
mod workspace;
mod wrap;

use std::process::ExitCode;
use std::sync::Arc;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use context::Context;
use signal_hook::consts::SIGXFSZ;
use toolspool_facade::Settings;
use toolspool_results::bounded_message;
use toolspool_view::Budget;

/// As `timeout` and `env` do, `run` keeps a code of its own apart from those that commands use.
const RUN_FAILED: u8 = 125;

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
struct Cli {
    #[command(flatten)]
    flags: flags::Flags,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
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

/// Runs the subcommand that this process's arguments name.
pub fn main() -> ExitCode {
    // With a handler for this signal, a limit on file size fails a write as a full disk does.
    // Without one, the signal kills the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    // Every command waits for its supervisor to start, so a supervisor skips the argument parser
    // and the settings.
    if std::env::args_os().skip(1).eq(["supervise"]) {
        return match toolspool_exec::supervise() {
            Ok(()) => ExitCode::SUCCESS,
            Err(_) => ExitCode::FAILURE,
        };
    }

    let Cli { flags, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return misused(&error),
    };
    let failure = if matches!(command, Command::Run(_)) {
        RUN_FAILED.into()
    } else {
        ExitCode::FAILURE
    };
    let json = flags.json;
    let options = flags.into_options();
    let mut budget = options.budget.unwrap_or_default();
    let outcome = match Settings::load(options) {
        Ok(settings) => {
            budget = settings.budget();
            dispatch(command, &Context { settings, json })
        }
        Err(error) => Err(error.into()),
    };
    outcome.unwrap_or_else(|error| {
        let room: Budget = budget.less(output::WARNING_FRAME_BYTES, 1);
        output::warn(bounded_message(&format_args!("{error:#}"), room));
        failure
    })
}

/// The parser quotes an argument whole, however long it is.
fn misused(error: &clap::Error) -> ExitCode {
    let (text, is_help) = (
        error.to_string(),
        error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
    );
    let bounded = bounded_message(&text, Budget::LEAST.less(1, 1));
    if !error.use_stderr() || is_help || bounded.trim_end() == text.trim_end() {
        error.exit();
    }
    let _ = output::write(std::io::stderr(), (bounded + "\n").as_bytes());
    ExitCode::from(error.exit_code() as u8)
}

fn dispatch(command: Command, context: &Context) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::run(args, context),
        Command::Poll(args) => follow::poll(args, context),
        Command::Send(args) => follow::send(args, context),
        Command::Stop(args) => follow::stop(args, context),
        Command::View(args) => view::run(args, context),
        Command::Read(args) => read::run(args, context),
        Command::List => upkeep::list(context),
        Command::Prune => upkeep::prune(context),
        Command::Purge(args) => upkeep::purge(args, context),
        Command::Verify => upkeep::verify(context),
        Command::Mcp(args) => mcp::run(args, context),
        Command::Wrap(args) => wrap::run(args, context),
        Command::Launch(args) => launch::run(args, context),
        Command::Gateway(args) => gateway::run(args, context),
        Command::Guard(args) => guard::run(args, context),
        Command::Workspace(args) => {
            context.settings.need_embedded("workspaces")?;
            workspace::run(args, context)
        }
        Command::Stats(args) => stats::run(args, context),
        Command::Report(args) => report::run(args, context),
        #[cfg(feature = "shared-store")]
        Command::Migrate(args) => migrate::run(args, context),
        #[cfg(not(feature = "shared-store"))]
        Command::Migrate { .. } => {
            anyhow::bail!(toolspool_facade::settings::SHARED_STORE_NOT_BUILT)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "toolspool", &mut script);
            output::print(script).map(|()| ExitCode::SUCCESS)
        }
    }
}
