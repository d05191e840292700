//! The life of one command, from its spawn to the closing of its record.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use toolspool_records::{Record, Run, Status};
use toolspool_store::{Spool, Store};

use super::input::InputPort;
use super::output::Output;
use super::spawn::{Failure, Spawned, spawn};
use super::tree::{Scope, Tree};
use crate::Input;
use crate::protocol::{Launch, State};

/// After the first process exits, its children get this long to follow it, or to become daemons.
const SETTLE: Duration = Duration::from_millis(100);

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);

/// A process that outlasts KILL for this long is stuck in the kernel, or belongs to another user.
const KILL_TIMEOUT: Duration = Duration::from_secs(3);

/// No event tells that a process has left its session, so the tree is looked at: often while someone is waiting for
/// the outcome, and seldom while a background process just runs.
const LOOK_SOON: Duration = Duration::from_millis(10);
const LOOK_LATER: Duration = Duration::from_secs(1);

/// While the ledger refuses a command's outcome, only its supervisor knows that, and stays to tell it.
const SAVE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

pub(super) struct Command {
    /// Absent if the record is not in a ledger.
    store: Option<Store>,
    pub record: Record,
    pub output: Output,
    pub input: InputPort,
    phase: Phase,
    /// Absent if nothing was started.
    tree: Option<Tree>,
    started: Instant,
    times_out: Option<Instant>,
    next_look: Option<Instant>,
    /// Since when the ledger has refused the record's present state.
    unsaved_since: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// The first process has exited, and the outcome is not announced yet.
    Settling {
        since: Instant,
    },
    /// The outcome is announced, and something attached still runs.
    Background,
    Ending {
        since: Instant,
        scope: Scope,
        outcome: Option<Status>,
    },
    Closed,
}

impl Command {
    pub fn start(
        store: Option<Store>,
        record: Record,
        spool: Spool,
        launch: &Launch,
        timeout: Option<Duration>,
    ) -> Self {
        let started = Instant::now();
        let (tree, outputs, input, failure) = match spawn(launch, &record.id) {
            Ok(Spawned {
                tree,
                outputs,
                input,
            }) => (Some(tree), outputs, input, None),
            Err(failure) => (None, Vec::new(), None, Some(failure)),
        };
        let mut command = Self {
            store,
            record: Record {
                leader: tree.as_ref().map(Tree::identity),
                ..record
            },
            output: Output::new(spool, outputs),
            input: InputPort::new(input),
            phase: Phase::Running,
            tree,
            started,
            times_out: timeout.and_then(|timeout| started.checked_add(timeout)),
            next_look: None,
            unsaved_since: None,
        };
        if let Some(Failure { exit_code, problem }) = failure {
            let run = command.run();
            (run.status, run.exit_code, run.problem) =
                (Status::FailedToStart, Some(exit_code), Some(problem));
            command.phase = Phase::Closed;
        } else if launch.input.is_inherited() {
            let _ = command.hand_over_input(launch);
        }
        command.save();
        command
    }

    /// Leaves the owner's standard input to the command alone, so that its writer learns when nobody reads.
    fn hand_over_input(&self, launch: &Launch) -> io::Result<()> {
        let source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let stays = launch.input == Input::InheritedOrOpen;
        // A command that outlives its caller must not go on taking the keys from the user's shell.
        if (launch.pty || stays) && !(stays && source.is_terminal()) {
            let input = self.input.clone();
            std::thread::Builder::new().spawn(move || input.forward(source, stays))?;
        }
        Ok(())
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }

    /// Whether the supervisor has nothing more to do for it.
    pub fn is_done(&self) -> bool {
        self.is_closed()
            && self
                .unsaved_since
                .is_none_or(|since| since.elapsed() > SAVE_TIMEOUT)
    }

    /// Whether that is so, and no process is left, not even a daemon.
    fn is_childless(&self) -> bool {
        self.is_done() && self.tree.as_ref().is_none_or(|tree| tree.childless)
    }

    pub fn state(&self) -> State {
        State {
            record: self.record.clone(),
            listed: self.store.is_some(),
            unstored: self.output.spool.held().cloned(),
            echoes: self.input.echoes(),
            idle: self.is_childless(),
        }
    }

    /// When [`Self::advance`] has work that no event announces.
    pub fn deadline(&self) -> Option<Instant> {
        [self.times_out, self.next_look, self.output.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn signal(&self, signal: i32) {
        if let (Some(tree), Some(signal)) = (&self.tree, Signal::from_named_raw(signal)) {
            tree.signal_group(signal);
        }
    }

    /// Begins to end the tree. `outcome` becomes the status unless the command has already ended by itself.
    pub fn end(&mut self, outcome: Status) {
        self.times_out = None;
        let Some(tree) = &mut self.tree else { return };
        tree.reap();
        let (scope, outcome) = match self.phase {
            Phase::Ending { .. } | Phase::Closed => return,
            _ if tree.exit.is_some() => (Scope::Attached, None),
            _ => (Scope::All, Some(outcome)),
        };
        // A stopped process sees TERM only once it continues.
        tree.signal(scope, &[Signal::TERM, Signal::CONT]);
        self.phase = Phase::Ending {
            since: Instant::now(),
            scope,
            outcome,
        };
        self.next_look = Some(Instant::now());
    }

    /// Moves on after a wait. `stirred` says that a child exited or a stream ended.
    pub fn advance(&mut self, stirred: bool, buffer: &mut [u8]) {
        let now = Instant::now();
        if self.times_out.is_some_and(|at| at <= now) {
            self.end(Status::TimedOut);
        }
        if stirred || self.next_look.is_some_and(|at| at <= now) {
            self.next_look = None;
            // A locked ledger must not hold up the draining of a command that runs.
            if self.unsaved_since.is_some() && self.is_closed() {
                self.save();
            }
            self.look(now, buffer);
        }
        self.record.totals = self.output.spool.totals();
    }

    fn look(&mut self, now: Instant, buffer: &mut [u8]) {
        let Some(tree) = &mut self.tree else { return };
        tree.reap();
        if matches!(self.phase, Phase::Running) && tree.exit.is_some() {
            self.phase = Phase::Settling { since: now };
        }
        match self.phase {
            Phase::Running | Phase::Closed => {}
            Phase::Settling { .. } | Phase::Background if tree.is_empty(Scope::Attached) => {
                self.announce(Phase::Closed, buffer)
            }
            Phase::Settling { since } if now < since + SETTLE => {
                self.next_look = Some(now + LOOK_SOON)
            }
            Phase::Settling { .. } => self.announce(Phase::Background, buffer),
            Phase::Background => self.next_look = Some(now + LOOK_LATER),
            Phase::Ending { since, scope, .. } => {
                if tree.exit.is_some() && tree.is_empty(scope)
                    || now >= since + GRACE + KILL_TIMEOUT
                {
                    return self.announce(Phase::Closed, buffer);
                }
                if now >= since + GRACE {
                    tree.signal_group(Signal::KILL);
                    tree.signal(scope, &[Signal::KILL]);
                }
                self.next_look = Some(now + LOOK_SOON);
            }
        }
    }

    /// Enters `next`, with all output so far and the outcome on record.
    fn announce(&mut self, next: Phase, buffer: &mut [u8]) {
        self.output.drain(buffer);
        let (ended, outcome) = match self.phase {
            Phase::Settling { since } => (since, None),
            Phase::Ending { outcome, .. } => (Instant::now(), outcome),
            _ => (Instant::now(), None),
        };
        let exit = self.tree.as_ref().and_then(|tree| tree.exit);
        let (elapsed, problem) = (ended - self.started, self.input.problem());
        let run = self.run();
        if run.status == Status::Running {
            (run.exit_code, run.signal) = (
                exit.and_then(|exit| exit.code()),
                exit.and_then(|exit| exit.signal()),
            );
            run.status = outcome.unwrap_or(if run.signal.is_some() {
                Status::Signaled
            } else {
                Status::Exited
            });
            (run.elapsed_ms, run.problem) = (elapsed.as_millis() as u64, problem);
        }
        self.phase = next;
        self.next_look = Some(Instant::now() + LOOK_LATER);
        self.save();
    }

    fn save(&mut self) {
        self.record.open = !self.is_closed();
        self.record.totals = self.output.spool.totals();
        if self.is_closed() {
            self.input.close();
        }
        let refused = self
            .store
            .as_ref()
            .is_some_and(|store| store.update(&self.record).is_err());
        self.unsaved_since = refused.then(|| self.unsaved_since.unwrap_or_else(Instant::now));
        if refused {
            self.next_look = Some(Instant::now() + LOOK_LATER);
        }
    }

    fn run(&mut self) -> &mut Run {
        self.record
            .run
            .as_mut()
            .expect("a command's record has a run")
    }
}
