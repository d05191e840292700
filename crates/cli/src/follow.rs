//! `toolspool poll`, `send` and `stop`.

use std::io::{self, BufRead, BufReader, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use toolspool_exec::{Pattern, Wait};
use toolspool_facade::Toolspool;
use toolspool_records::ResultId;
use toolspool_records::Status;
use toolspool_results::{Answer, Receipt};

use crate::RUN_FAILED;
use crate::context::Context;
use toolspool_facade::settings::TimeSpan;

/// `EX_TEMPFAIL`: try again later.
const STILL_RUNNING: u8 = 75;

/// As `timeout` gives.
const TIMED_OUT: u8 = 124;

const SEND_BYTES: usize = 256 << 10;

/// Print what a command has printed since its last answer
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool poll last --wait 30s
  toolspool poll last --until 'Listening on'

Exits with 75 while the command runs, and then with its code.")]
pub struct PollArgs {
    /// An id, the start of one, or `last`
    id: String,
    /// Start at this offset, as a receipt gave it
    #[arg(long, value_name = "N")]
    cursor: Option<u64>,
    /// Wait this long for the command to end [default: 0, or 30s with --until]
    #[arg(long, value_name = "DURATION")]
    wait: Option<TimeSpan>,
    /// Stop waiting once the new output matches
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    until: Option<Pattern>,
}

/// Pass standard input on to a command that `run --wait` left running
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo 'print(6 * 7)' | toolspool send last && toolspool poll last --until '>>> '"
)]
pub struct SendArgs {
    /// An id, the start of one, or `last`
    id: String,
    /// Then close the command's input
    #[arg(long)]
    eof: bool,
}

/// End a command and all that it started, and print its last output
#[derive(clap::Args)]
pub struct StopArgs {
    /// An id, the start of one, or `last`
    id: String,
}

pub fn poll(args: PollArgs, context: &Context) -> Result<ExitCode> {
    let (toolspool, id) = open(&args.id, context)?;
    let usual = if args.until.is_some() {
        toolspool_exec::DEFAULT_WAIT
    } else {
        Default::default()
    };
    let wait = Wait {
        limit: Some(args.wait.map_or(usual, |span| span.0)),
        until: args.until,
        ..Wait::default()
    };
    let answer = toolspool.poll(&id, args.cursor, &wait)?;
    context.print_answer(&answer)?;
    Ok(exit_code(&answer.receipt))
}

/// Prints only a receipt, so that the next poll has all that the input brought about.
pub fn send(args: SendArgs, context: &Context) -> Result<ExitCode> {
    let (toolspool, id) = open(&args.id, context)?;
    let mut input = BufReader::with_capacity(SEND_BYTES, io::stdin());
    let (only_eof, mut sent) = (args.eof && io::stdin().is_terminal(), 0);
    while !only_eof
        && let bytes @ [_, ..] = input.fill_buf().context("cannot read standard input")?
    {
        let len = bytes.len();
        toolspool.send(&id, bytes, false)?;
        input.consume(len);
        sent += len;
    }
    let commands = toolspool.commands()?;
    match toolspool.send(&id, &[], args.eof) {
        // A command may end on its last input, before it is told that no more follows.
        Err(_) if sent > 0 && !commands.watch(&id)?.record().open => {}
        Err(error) if args.eof || sent == 0 => return Err(error.into()),
        _ => {}
    }
    let answer = Answer::new(
        Receipt::of(commands.watch(&id)?.record()).with("sent_bytes", sent),
        "",
    );
    context.print(&answer, &answer.text)
}

pub fn stop(args: StopArgs, context: &Context) -> Result<ExitCode> {
    let (toolspool, id) = open(&args.id, context)?;
    let answer = toolspool.stop(&id)?;
    context.print(&answer, &answer.text)
}

/// Opens toolspool, and finds the command that `name` means.
fn open(name: &str, context: &Context) -> Result<(Toolspool, ResultId)> {
    // A shared store is refused before anything connects to it.
    context.settings.command_setup()?;
    let toolspool = context.open()?;
    let id = toolspool.resolve(name)?;
    Ok((toolspool, id))
}

/// The code that a shell would have seen.
pub fn exit_code(receipt: &Receipt) -> ExitCode {
    let own = receipt
        .exit_code
        .or(receipt.signal.map(|signal| 128 + signal));
    ExitCode::from(match receipt.status {
        Some(Status::Running) => STILL_RUNNING,
        Some(Status::TimedOut) => TIMED_OUT,
        _ => own.map_or(RUN_FAILED, |code| code as u8),
    })
}
