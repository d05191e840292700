//! The arguments of `toolspool run`, and the job that they describe.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use rustix::fs::fstat;
use toolspool_exec::{DEFAULT_WAIT, Input, Job, Pattern, Program, Wait};
use toolspool_facade::settings::TimeSpan;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool run -- cargo test
  toolspool run -c 'make 2>&1 | grep -v ^make'      around the whole pipeline, never inside one
  toolspool run --until Listening -- npm run dev    leaves it running; then poll, send or stop

Exits with the command's code: 128+N for a signal, 124 for a timeout, 75 while it still runs.")]
pub(crate) struct Args {
    /// End the command after this long [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<TimeSpan>,
    /// Return after this long or at a prompt, and leave the command running [default: 30s with --until]
    #[arg(long, value_name = "DURATION")]
    wait: Option<TimeSpan>,
    /// Return once the output matches, and leave the command running
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    until: Option<Pattern>,
    /// Run it in a terminal of 200 by 50, as a REPL needs
    #[arg(long)]
    pty: bool,
    /// A command line for the shell
    #[arg(
        short = 'c',
        value_name = "LINE",
        conflicts_with = "command",
        allow_hyphen_values = true
    )]
    line: Option<OsString>,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "line")]
    command: Vec<OsString>,
}

impl Args {
    /// When to return although the command still runs.
    pub(super) fn wait(&self) -> Wait {
        let limit = match self.wait {
            Some(TimeSpan(time)) => Some(time),
            None if self.until.is_some() => Some(DEFAULT_WAIT),
            None => None,
        };
        Wait {
            limit,
            until: self.until.clone(),
            prompt: limit.is_some() && self.until.is_none(),
            ..Wait::default()
        }
    }

    /// JSON counts the streams apart, so with `prints_json` they are never merged.
    pub(super) fn into_job(self, prints_json: bool) -> Job {
        let timeout = match self.timeout {
            Some(TimeSpan(Duration::ZERO)) | None => None,
            Some(TimeSpan(timeout)) => Some(timeout),
        };
        let input = if self.wait().limit.is_some() {
            Input::InheritedOrOpen
        } else if is_in_background() {
            // Job control does not reach the command's session. With the terminal as its input, the
            // command would take the keys that are meant for the shell.
            Input::Closed
        } else {
            Input::Inherited
        };
        let program = match self.line {
            Some(line) => Program::Shell(line),
            None => Program::Argv(self.command),
        };
        Job {
            timeout,
            input,
            pty: self.pty,
            merge_streams: !prints_json && streams_go_to_one_place(),
            ..Job::new(program)
        }
    }
}

/// Whether stdout and stderr are one terminal, pipe or file, whose reader sees their order.
fn streams_go_to_one_place() -> bool {
    match (fstat(io::stdout()), fstat(io::stderr())) {
        (Ok(out), Ok(err)) => out.st_dev == err.st_dev && out.st_ino == err.st_ino,
        _ => false,
    }
}

/// Whether standard input is a terminal that has another process group in the foreground.
fn is_in_background() -> bool {
    let foreground_group = rustix::termios::tcgetpgrp(io::stdin());
    foreground_group.is_ok_and(|group| group != rustix::process::getpgrp())
}
