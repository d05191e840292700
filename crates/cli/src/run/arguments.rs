//! The arguments of `toolspool run`, and the job that they describe.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use toolspool_exec::{Input, Job, Program};
use toolspool_facade::settings::TimeSpan;

use crate::context::current_directory;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool run -- cargo test
  toolspool run -c 'make 2>&1 | grep -v ^make'      around the whole pipeline, never inside one
  toolspool run --wait 10s -- npm run dev           leaves it running; then poll, send or stop

Exits with the command's code: 128+N for a signal, 124 for a timeout, 75 while it still runs.")]
pub(crate) struct Args {
    /// End the command after this long [default: never]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<TimeSpan>,
    /// Return after this long, and leave the command running
    #[arg(long, value_name = "DURATION")]
    wait: Option<TimeSpan>,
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
    /// How long to follow the command, or `None` to follow it until it ends.
    pub(super) fn wait_time(&self) -> Option<Duration> {
        self.wait.map(Into::into)
    }

    pub(super) fn into_job(self) -> Job {
        let timeout = match self.timeout {
            Some(TimeSpan(Duration::ZERO)) | None => None,
            Some(TimeSpan(timeout)) => Some(timeout),
        };
        let input = if self.wait.is_some() {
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
            directory: current_directory(),
            timeout,
            input,
            pty: self.pty,
            ..Job::new(program)
        }
    }
}

/// Whether standard input is a terminal that has another process group in the foreground.
fn is_in_background() -> bool {
    let foreground_group = rustix::termios::tcgetpgrp(io::stdin());
    foreground_group.is_ok_and(|group| group != rustix::process::getpgrp())
}
