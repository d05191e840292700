//! `toolspool poll`, `send` and `stop`, which follow a command that is already running.

use std::io::{self, BufRead, BufReader, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use toolspool_exec::{Commands, DEFAULT_WAIT, Pattern, Wait};
use toolspool_facade::Toolspool;
use toolspool_facade::settings::TimeSpan;
use toolspool_records::ResultId;
use toolspool_results::{Answer, Receipt};

use crate::context::Context;
use crate::exit_code;

/// `send` passes its input on in chunks of at most this size.
const MAX_CHUNK_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool poll last --wait 30s
  toolspool poll last --until 'Listening on'

Exits with 75 while the command runs, and then with its code.")]
pub(crate) struct PollArgs {
    /// An id, the start of one, or `last`
    id: String,
    /// Start at this offset, as a receipt gave it
    #[arg(long, value_name = "N")]
    cursor: Option<u64>,
    /// Wait this long for the command to end or to show a prompt [default: 0, or 30s with --until]
    #[arg(long, value_name = "DURATION")]
    wait: Option<TimeSpan>,
    /// Stop waiting once the new output matches
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    until: Option<Pattern>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo 'print(6 * 7)' | toolspool send last && toolspool poll last --until '>>> '"
)]
pub(crate) struct SendArgs {
    /// An id, the start of one, or `last`
    id: String,
    /// Then close the command's input
    #[arg(long)]
    eof: bool,
}

#[derive(clap::Args)]
pub(crate) struct StopArgs {
    /// An id, the start of one, or `last`
    id: String,
}

pub(crate) fn poll(args: PollArgs, context: &Context) -> Result<ExitCode> {
    let toolspool = open_for_commands(context)?;
    let id = toolspool.resolve(&args.id)?;
    let wait_time = match args.wait {
        Some(TimeSpan(time)) => time,
        None if args.until.is_some() => DEFAULT_WAIT,
        None => Duration::ZERO,
    };
    let wait = Wait {
        limit: Some(wait_time),
        prompt: args.until.is_none(),
        until: args.until,
        ..Wait::default()
    };

    let answer = toolspool.poll(&id, args.cursor, &wait)?;
    print_or_take_back(&toolspool.commands()?, &answer, context)?;
    Ok(exit_code::from_receipt(&answer.receipt))
}

/// Prints an answer about a command. If that fails, the next poll shows the same output again.
pub(crate) fn print_or_take_back(
    commands: &Commands,
    answer: &Answer,
    context: &Context,
) -> Result<()> {
    if let Err(error) = context.print_answer(answer) {
        commands.take_back(answer);
        return Err(error);
    }
    Ok(())
}

/// Prints only a receipt, so that the next poll shows all the output that the input caused.
pub(crate) fn send(args: SendArgs, context: &Context) -> Result<ExitCode> {
    let toolspool = open_for_commands(context)?;
    let id = resolve_to_act_on(&toolspool, &args.id)?;

    // At a terminal, `send --eof` closes the input at once, and does not wait for typing.
    let only_closes = args.eof && io::stdin().is_terminal();
    let sent_bytes = if only_closes {
        0
    } else {
        send_standard_input(&toolspool, &id)?
    };

    // The empty send closes the input if that was asked for. If nothing was sent before, it also
    // finds out whether the command takes input.
    let commands = toolspool.commands()?;
    if let Err(error) = toolspool.send(&id, &[], args.eof) {
        if sent_bytes == 0 {
            return Err(error.into());
        }
        // A command may end on its last input, before it is told that no more follows.
        let has_ended = !commands.watch(&id)?.record().open;
        if args.eof && !has_ended {
            return Err(error.into());
        }
    }

    let receipt = Receipt::of(commands.watch(&id)?.record()).with("sent_bytes", sent_bytes);
    context.print_answer(&Answer::new(receipt, ""))
}

/// Passes all of standard input on to the command, and returns the number of bytes.
fn send_standard_input(toolspool: &Toolspool, id: &ResultId) -> Result<usize> {
    let mut input = BufReader::with_capacity(MAX_CHUNK_BYTES, io::stdin());
    let mut sent_bytes = 0;
    loop {
        let chunk = input.fill_buf().context("cannot read standard input")?;
        if chunk.is_empty() {
            return Ok(sent_bytes);
        }
        toolspool.send(id, chunk, false)?;

        let len = chunk.len();
        input.consume(len);
        sent_bytes += len;
    }
}

pub(crate) fn stop(args: StopArgs, context: &Context) -> Result<ExitCode> {
    let toolspool = open_for_commands(context)?;
    let id = resolve_to_act_on(&toolspool, &args.id)?;
    let answer = toolspool.stop(&id)?;
    print_or_take_back(&toolspool.commands()?, &answer, context)?;
    Ok(exit_code::success_if(!answer.receipt.has_survivors()))
}

/// Resolves the name of a command that is to be stopped or sent to, which must be the caller's own.
fn resolve_to_act_on(toolspool: &Toolspool, name: &str) -> Result<ResultId> {
    let id = toolspool.resolve(name)?;
    if name == "last" {
        toolspool.commands()?.check_last(&id)?;
    }
    Ok(id)
}

/// Opens toolspool. Commands cannot use a shared store, so a shared store is refused before a
/// connection is made.
fn open_for_commands(context: &Context) -> Result<Toolspool> {
    context.settings.command_setup()?;
    context.open()
}
