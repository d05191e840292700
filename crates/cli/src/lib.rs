//! The command line: the only part that prints or exits.
//!
//! `subcommands` lists the subcommands, and leads to the module of each. Every subcommand works
//! with a `context::Context`, which holds the settings and opens `Toolspool`.

mod context;
mod exit_code;
mod flags;
mod follow;
mod gateway;
mod guard;
mod launch;
mod mcp;
mod memory;
#[cfg(feature = "shared-store")]
mod migrate;
mod mounts;
mod output;
mod progress;
mod read;
mod report;
mod run;
mod sandbox_stores;
mod setup;
mod shell;
mod stats;
mod subcommands;
mod upkeep;
mod view;
mod workspace;
mod wrap;

use std::process::ExitCode;
use std::sync::Arc;
use std::{env, io};

use clap::Parser;
use clap::error::ErrorKind;
use signal_hook::consts::SIGXFSZ;
use toolspool_facade::Settings;
use toolspool_results::bounded_message;
use toolspool_shell::RECALL;
use toolspool_shell::stand_in::{self, VIEW_SUBCOMMAND};
use toolspool_view::Budget;

use crate::context::Context;
use crate::shell::claude::{hook, viewer};
use crate::subcommands::Cli;

/// Runs the subcommand that this process's arguments name.
pub fn main() -> ExitCode {
    stand_in::run_if_named_as_shell();

    // With a handler for this signal, a write past the limit on file size fails as it would on a
    // full disk. Without a handler, the signal kills the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());

    // Every command waits for its supervisor to start, so a supervisor skips the argument parser
    // and the settings.
    if env::args_os().skip(1).eq(["supervise"]) {
        return exit_code::success_if(toolspool_exec::supervise().is_ok());
    }

    match env::args_os().nth(1).unwrap_or_default().to_str() {
        Some(RECALL) => return recall(),
        Some(VIEW_SUBCOMMAND) => return exit_code::success_if(viewer::run().is_ok()),
        Some(hook::SUBCOMMAND) => return exit_code::success_if(hook::run().is_ok()),
        Some(shell::filter::SUBCOMMAND) => return exit_code_of(shell::filter::run()),
        Some(shell::gemini::SUBCOMMAND) => return exit_code_of(shell::gemini::run()),
        _ => {}
    }

    match Cli::try_parse() {
        Ok(cli) => run_subcommand(cli),
        Err(error) => report_usage_error(&error),
    }
}

fn recall() -> ExitCode {
    let args = match shell::recall::Args::try_parse_from(env::args_os().skip(2)) {
        Ok(args) => args,
        Err(error) => return report_usage_error(&error),
    };
    match shell::recall::run(args) {
        Ok(code) => code,
        Err(error) => {
            report_error(&error, Budget::LEAST);
            ExitCode::FAILURE
        }
    }
}

/// Reports the error, if any, of a subcommand that has no settings to take a budget from.
fn exit_code_of(outcome: anyhow::Result<()>) -> ExitCode {
    if let Err(error) = &outcome {
        report_error(error, Budget::LEAST);
    }
    exit_code::success_if(outcome.is_ok())
}

fn run_subcommand(cli: Cli) -> ExitCode {
    let failure = cli.command.failure_code();
    let json = cli.flags.json;
    let options = cli.flags.into_options();
    let budget_of_flags = options.budget.unwrap_or_default();

    let mut settings = match Settings::load(options) {
        Ok(settings) => settings,
        Err(error) => {
            report_error(&error.into(), budget_of_flags);
            return failure;
        }
    };

    settings.refuses_new_tenant = !cli.command.stores_results();
    let context = Context { settings, json };
    match cli.command.run(&context) {
        Ok(code) => code,
        Err(error) => {
            report_error(&error, context.budget());
            failure
        }
    }
}

/// Prints an error and its causes within `budget`.
fn report_error(error: &anyhow::Error, budget: Budget) {
    let room = budget.less(output::WARNING_FRAME_BYTES, 1);
    output::warn(bounded_message(&format_args!("{error:#}"), room));
}

/// Prints the parser's message, which may also be the help or the version. The parser quotes a
/// wrong argument whole, so a long error is cut.
fn report_usage_error(error: &clap::Error) -> ExitCode {
    let text = error.to_string();
    let bounded = bounded_message(&text, Budget::LEAST.less(1, 1));
    let fits = bounded.trim_end() == text.trim_end();
    let is_help =
        !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    if is_help || fits {
        error.exit();
    }

    let _ = output::write(io::stderr(), (bounded + "\n").as_bytes());
    ExitCode::from(error.exit_code() as u8)
}
