//! Following a command in the foreground: passing signals on to it, and showing that it still runs.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytesize::ByteSize;
use indicatif::ProgressBar;
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use toolspool_exec::{Cancel, Signals, Wait, Waited, Watch, platform};

use super::printer::Printer;
use crate::progress;

/// The command's id is printed after this long. An agent's shell may give up on a long command and
/// kill this process, and the agent then needs the id to read the output.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(5);

/// A command has this long to act on an interruption. Then the view so far is printed, because this
/// process may soon be killed.
const SIGNAL_TIMEOUT: Duration = Duration::from_millis(150);

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// The command may handle the first interruption as it likes. At the second, toolspool stops the
/// command.
const MAX_INTERRUPTIONS: u32 = 2;

/// Starts to catch the signals that are passed on to the command.
pub(super) fn catch_signals() -> io::Result<Signals> {
    let mut caught = vec![SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP];
    // Under `nohup`, a hang-up must not reach the command either.
    if !platform::is_ignored(SIGHUP) {
        caught.push(SIGHUP);
    }
    Signals::catch(&caught)
}

/// This process as the stand-in for a command, which runs in a session of its own.
pub(super) struct Foreground {
    signals: Signals,
    /// How many signals have asked the command to end.
    interruptions: u32,
    /// Whether Ctrl-Z suspends the command. This is false if the supervisor passes the terminal's
    /// keys on to the command, because it would then take the keys that are meant for the shell.
    can_suspend: bool,
}

impl Foreground {
    pub fn new(signals: Signals, has_pty: bool) -> Self {
        let passes_keys_on = has_pty && io::stdin().is_terminal();
        Self {
            signals,
            interruptions: 0,
            can_suspend: !passes_keys_on,
        }
    }

    /// Whether any signal has asked the command to end.
    pub fn was_interrupted(&self) -> bool {
        self.interruptions > 0
    }

    /// Waits until the command ends, `wait` is over, or a second interruption arrives.
    pub fn follow(
        &mut self,
        watch: &mut Watch,
        printer: &mut Printer,
        mut wait: Wait,
    ) -> Result<Waited> {
        let mut timers = Timers::start(wait.limit);
        // An id is of no use if the output is not being stored.
        if watch.record().totals.unstored.is_none() {
            timers.announce_at = Some(ANNOUNCE_AFTER);
        }
        let signal_pipe = self.signals.as_fd().try_clone_to_owned()?;
        wait.cancel = Some(Cancel::when_readable(signal_pipe));
        // Each redraw starts a new wait, which would search all of the output again.
        let shows_progress = io::stderr().is_terminal() && wait.until.is_none();
        let spinner = if shows_progress {
            progress::spinner()
        } else {
            ProgressBar::hidden()
        };

        loop {
            wait.limit = timers.time_to_next(shows_progress);
            let waited = watch.wait(0, &wait)?;
            self.pass_signals_on(watch, &mut timers)?;

            let is_ready = waited.matched == Some(true) || (wait.prompt && watch.is_at_prompt());
            let is_over =
                timers.is_due(timers.return_at) || self.interruptions >= MAX_INTERRUPTIONS;
            // What the command left in the background may still print the match.
            let has_ended = if wait.until.is_some() && !self.was_interrupted() {
                !watch.record().open
            } else {
                !watch.is_running()
            };
            if has_ended || is_ready || is_over {
                return Ok(waited);
            }

            if timers.is_due(timers.announce_at) {
                timers.announce_at = None;
                let message = format!("still running as id={}", watch.record().id);
                spinner.suspend(|| printer.warn(&message));
            }
            if timers.is_due(timers.view_at) {
                timers.view_at = None;
                if printer.prints_json() {
                    // The JSON is one document, which is printed at the end. Only the id is printed
                    // now.
                    timers.announce_at = Some(Duration::ZERO);
                } else {
                    spinner.suspend(|| printer.print_view_so_far(watch))?;
                }
            }
            let printed = ByteSize(watch.record().totals.bytes());
            spinner.set_message(format!("{printed} printed"));
        }
    }

    fn pass_signals_on(&mut self, watch: &mut Watch, timers: &mut Timers) -> Result<()> {
        for signal in self.signals.take_pending() {
            if signal == SIGTSTP {
                self.suspend(watch)?;
                continue;
            }
            watch.signal(signal)?;
            if matches!(signal, SIGINT | SIGTERM | SIGHUP) {
                self.interruptions += 1;
                timers.view_at = Some(timers.started.elapsed() + SIGNAL_TIMEOUT);
            }
        }
        Ok(())
    }

    /// Suspends the command and this process, until the shell continues this process.
    fn suspend(&self, watch: &mut Watch) -> Result<()> {
        if self.can_suspend {
            watch.signal(SIGSTOP)?;
            signal_hook::low_level::raise(SIGSTOP)?;
            watch.signal(SIGCONT)?;
        }
        Ok(())
    }
}

/// The times at which something is due, counted from `started`. A timer that is `None` is not set.
struct Timers {
    started: Instant,
    /// When to return and leave the command running.
    return_at: Option<Duration>,
    /// When to print the command's id.
    announce_at: Option<Duration>,
    /// When to print the view so far.
    view_at: Option<Duration>,
}

impl Timers {
    fn start(return_at: Option<Duration>) -> Self {
        Self {
            started: Instant::now(),
            return_at,
            announce_at: None,
            view_at: None,
        }
    }

    fn is_due(&self, timer: Option<Duration>) -> bool {
        timer.is_some_and(|time| time <= self.started.elapsed())
    }

    /// The time until the next timer or redraw, or `None` if there is neither.
    fn time_to_next(&self, redraws: bool) -> Option<Duration> {
        let now = self.started.elapsed();
        let redraw_at = if redraws {
            Some(now + REDRAW_INTERVAL)
        } else {
            None
        };
        let timers = [self.return_at, self.announce_at, self.view_at, redraw_at];
        let next = timers.into_iter().flatten().min()?;
        Some(next.saturating_sub(now))
    }
}
