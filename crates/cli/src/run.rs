//! `toolspool run`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use toolspool_exec::{self as exec, Cancel, Input, Job, Program, Supervisor, Wait, Watch};
use toolspool_records::Status;
use toolspool_results::Receipt;
use toolspool_view::bytes_of;
use toolspool_view::{Budget, Source, Stream};

use crate::context::{self, Context};
use crate::follow::exit_code;
use crate::{output, progress};
use toolspool_facade::settings::TimeSpan;

/// An agent's shell may give up on a long command and kill this process, so the id is printed while there is time.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(5);

/// A command gets this long to act on a signal before the view so far is printed. A kill may follow soon.
const SIGNAL_TIMEOUT: Duration = Duration::from_millis(150);

const REDRAW_EVERY: Duration = Duration::from_millis(200);

/// Run a command, and print a bounded view of its output
///
/// Output that fits the budget passes through unchanged. Put `run` around the whole pipeline that a model reads
/// (`run -c 'a | b'`), never inside one: the next program would get a view in place of the output.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool run -- cargo test
  toolspool run -c 'make 2>&1 | grep -v ^make'      around the whole pipeline, never inside one
  toolspool run --wait 10s -- npm run dev           leaves it running; then poll, send or stop

Exits with the command's code: 128+N for a signal, 124 for a timeout, 75 while it still runs.")]
pub struct Args {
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

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let signals = catch_signals()?;
    let setup = context.settings.command_setup()?;
    let supervisor = Supervisor::spawn(&setup, true)?;
    let job = Job {
        directory: context::here(),
        timeout: args
            .timeout
            .map(|span| span.0)
            .filter(|timeout| !timeout.is_zero()),
        input: match args.wait {
            Some(_) => Input::InheritedOrOpen,
            // Job control does not reach the command's session, so nothing else keeps it from the shell's keys.
            None if is_in_background() => Input::Closed,
            None => Input::Inherited,
        },
        pty: args.pty,
        ..Job::new(
            args.line
                .map_or(Program::Argv(args.command), Program::Shell),
        )
    };
    let toolspool = context.open()?;
    let watch = toolspool.commands()?.start_under(supervisor, &job)?;
    let (budget, can_suspend) = (context.budget(), !(args.pty && io::stdin().is_terminal()));
    let mut run = Foreground {
        context,
        watch,
        signals,
        budget,
        interruptions: 0,
        can_suspend,
        has_printed_view: false,
    };
    let followed = run.follow(args.wait.map(|span| span.0));
    if run.interruptions > 0 {
        run.watch.stop()?;
    }
    followed.and_then(|()| run.print())?;
    let code = exit_code(&Receipt::of(run.watch.record()));
    run.watch.detach();
    // The idle supervisor exits by itself, and nobody needs to wait for that.
    std::mem::forget(toolspool);
    Ok(code)
}

type Signals = SignalDelivery<UnixStream, SignalOnly>;

fn catch_signals() -> io::Result<Signals> {
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP];
    let (woken, wake) = UnixStream::pair()?;
    // Under `nohup`, a hang-up is not for the command either.
    SignalDelivery::with_pipe(
        woken,
        wake,
        SignalOnly,
        wanted
            .into_iter()
            .filter(|&signal| signal != SIGHUP || !exec::platform::is_ignored(signal)),
    )
}

fn is_in_background() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp())
}

struct Foreground<'a> {
    context: &'a Context,
    watch: Watch,
    signals: Signals,
    /// What has not been printed yet of the budget.
    budget: Budget,
    /// Signals that asked for an end. The first is the command's to act on, and the second stops it.
    interruptions: u32,
    /// Not while the supervisor passes the terminal's keys on, since that would go on taking them.
    can_suspend: bool,
    has_printed_view: bool,
}

impl Foreground<'_> {
    /// Waits until the command ends or `limit` has passed, passing signals on.
    fn follow(&mut self, limit: Option<Duration>) -> Result<()> {
        let started = Instant::now();
        let mut wait = Wait {
            cancel: Some(Cancel::when_readable(
                self.signals.get_read().try_clone()?.into(),
            )),
            ..Wait::default()
        };
        let progress = io::stderr().is_terminal().then(progress::line);
        let mut announce_at = self
            .watch
            .record()
            .totals
            .unstored
            .is_none()
            .then_some(ANNOUNCE_AFTER);
        let mut show_at = None;
        while self.watch.is_running() && self.interruptions < 2 {
            let redraw_at = progress.as_ref().map(|_| started.elapsed() + REDRAW_EVERY);
            let next = [limit, announce_at, show_at, redraw_at]
                .into_iter()
                .flatten()
                .min();
            wait.limit = next.map(|next| next.saturating_sub(started.elapsed()));
            self.watch.wait(0, &wait)?;
            for signal in self.signals.pending() {
                if signal == SIGTSTP {
                    self.suspend()?;
                    continue;
                }
                self.watch.signal(signal)?;
                if matches!(signal, SIGINT | SIGTERM | SIGHUP) {
                    self.interruptions += 1;
                    show_at = Some(started.elapsed() + SIGNAL_TIMEOUT);
                }
            }
            let is_due = |at: &mut Duration| *at <= started.elapsed();
            if !self.watch.is_running() || limit.is_some_and(|limit| limit <= started.elapsed()) {
                break;
            }
            let bar = progress
                .clone()
                .unwrap_or_else(indicatif::ProgressBar::hidden);
            if announce_at.take_if(is_due).is_some() {
                bar.suspend(|| {
                    self.warn(format!("still running as id={}", self.watch.record().id))
                });
            }
            match show_at.take_if(is_due) {
                // JSON is one document, so it waits for the end.
                Some(_) if self.context.json => announce_at = Some(Duration::ZERO),
                // The rest of the budget is for what the command prints until it ends.
                Some(_) => bar.suspend(|| self.print_view(self.budget.share(2, 3)))?,
                None => {}
            }
            bar.set_message(format!(
                "{} printed",
                ByteSize(self.watch.record().totals.bytes())
            ));
        }
        Ok(())
    }

    /// Stops the command along with this process, until the shell continues that.
    fn suspend(&mut self) -> Result<()> {
        if self.can_suspend {
            self.watch.signal(SIGSTOP)?;
            signal_hook::low_level::raise(SIGSTOP)?;
            self.watch.signal(SIGCONT)?;
        }
        Ok(())
    }

    fn print(&mut self) -> Result<()> {
        let record = self.watch.record();
        let status = record.run.as_ref().map(|run| run.status);
        let by_itself = matches!(
            status,
            Some(Status::Exited | Status::Signaled | Status::FailedToStart)
        ) && self.interruptions == 0;
        if !by_itself
            || self.context.json
            || record.totals.bytes() > self.context.budget().bytes() as u64
        {
            return self.print_view(self.budget);
        }
        let (original, notes) = (self.watch.original()?, self.watch.notes());
        let bytes = |only| {
            let reader = original.reader(only);
            let end = reader.len().min(self.context.budget().bytes() as u64 + 1);
            reader
                .gap()
                .is_none()
                .then(|| bytes_of(&reader, 0..end))
                .transpose()
        };
        let fits =
            bytes(None)?.is_some_and(|both| self.context.budget().after(&notes).holds(&both));
        let (true, Some(stdout), Some(stderr)) = (
            fits,
            bytes(Some(Stream::Stdout))?,
            bytes(Some(Stream::Stderr))?,
        ) else {
            return self.print_view(self.budget);
        };
        output::print(&stdout)?;
        output::write(io::stderr(), &[&stderr, notes.as_bytes()].concat())?;
        // The output has been passed on, whether or not the store can note that.
        let _ = self.watch.passed_on((stdout.len() + stderr.len()) as u64);
        Ok(())
    }

    fn print_view(&mut self, mut budget: Budget) -> Result<()> {
        // With a warning on stderr, a redirect of stdout is never silently short.
        const WARNING: &str = "stdout has a receipt and a view, not the exact output";
        if !self.context.json && !std::mem::replace(&mut self.has_printed_view, true) {
            self.warn(WARNING.into());
            budget = budget.min(self.budget);
        }
        let answer = self.watch.answer_within(budget)?;
        self.budget = self.budget.after(&answer.text);
        self.context.print_answer(&answer)?;
        Ok(())
    }

    fn warn(&mut self, words: String) {
        self.budget = self
            .budget
            .less(words.len() + output::WARNING_FRAME_BYTES, 1);
        output::warn(words);
    }
}
