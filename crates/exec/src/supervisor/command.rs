//! The life of one command, from its spawn to the closing of its record.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use toolspool_records::{Record, ResultId, Run, Status};
use toolspool_store::{Spool, Store};

use super::feedback::FeedbackWatch;
use super::input::InputPort;
use super::output::Output;
use super::spawn::{Failure, spawn};
use crate::Input;
use crate::platform::FileId;
use crate::protocol::{Launch, Reply, Start, State, is_running};
use crate::readiness::earliest;
use crate::tree::{Policy, Progress, Scope, TermTarget, Termination, Tree, leader_identity};

/// After the first process exits, its children get this long to exit too, or to become daemons.
const SETTLE_TIMEOUT: Duration = Duration::from_millis(100);

/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);

/// The record is closed this long after the first KILL, even if a process is left.
const KILL_TIMEOUT: Duration = Duration::from_secs(3);

const TERMINATION_POLICY: Policy = Policy {
    term_target: TermTarget::Members,
    grace: GRACE,
    kill_timeout: KILL_TIMEOUT,
};

/// No event announces that a process has left its session, so the tree is checked at intervals.
/// This one applies while somebody may be waiting for the outcome.
const SHORT_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// This interval applies while a background process runs, or while the ledger refuses a write.
const LONG_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// If the ledger refuses a command's outcome, only the supervisor knows that outcome. The
/// supervisor then stays for this long, to answer polls and to try the ledger again.
const SAVE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// A note names this many of the processes that could not be ended.
const MAX_NAMED_SURVIVORS: usize = 5;

/// A command as its supervisor sees it.
pub(super) struct Command {
    /// The store whose ledger has the record. It is `None` if the command runs without one.
    store: Option<Store>,
    pub record: Record,
    pub output: Output,
    pub input: InputPort,
    /// The file that the command reads what is sent to it from.
    input_file: Option<FileId>,
    feedback: FeedbackWatch,
    phase: Phase,
    /// The command's processes. It is `None` if the spawn failed.
    tree: Option<Tree>,
    started: Instant,
    /// When the command times out.
    timeout_deadline: Option<Instant>,
    /// When the tree is checked next, if no event comes first.
    next_check: Option<Instant>,
    /// When the ledger began to refuse the record. It is `None` while the ledger is up to date.
    unsaved_since: Option<Instant>,
}

enum Phase {
    /// The first process runs.
    Running,
    /// The first process has exited, and its outcome is not on record yet.
    Settling { since: Instant },
    /// The outcome is on record, and an attached process still runs.
    Background,
    /// The tree is being ended. `status` is `None` if the first process had exited by itself.
    Ending {
        termination: Termination,
        status: Option<Status>,
    },
    /// No more output will come.
    Closed,
}

impl Command {
    /// Spawns the command. If that fails, the command is closed at once and its record says why.
    pub fn start(
        store: Option<Store>,
        record: Record,
        spool: Spool,
        start: &Start,
        supervisor_name: &ResultId,
    ) -> Self {
        let started = Instant::now();
        let mut command = Self {
            store,
            record,
            output: Output::new(spool),
            input: InputPort::default(),
            feedback: FeedbackWatch::default(),
            input_file: None,
            phase: Phase::Running,
            tree: None,
            started,
            timeout_deadline: start.timeout.and_then(|time| started.checked_add(time)),
            next_check: None,
            unsaved_since: None,
        };
        if let Err(failure) = command.launch(&start.launch, supervisor_name) {
            let run = command.run_mut();
            run.status = Status::FailedToStart;
            run.exit_code = Some(failure.exit_code.into());
            run.problem = Some(failure.problem);
            command.phase = Phase::Closed;
        }
        command.save();
        command
    }

    fn launch(&mut self, launch: &Launch, supervisor_name: &ResultId) -> Result<(), Failure> {
        let spawned = spawn(launch, &self.record.id)?;
        self.record.leader = Some(leader_identity(spawned.tree.leader(), supervisor_name));
        self.tree = Some(spawned.tree);
        self.input_file = spawned.input_file;
        self.output.connect(spawned.outputs, spawned.arrivals);
        if let Some(sink) = spawned.input {
            self.input.connect(sink);
        }
        if launch.input.is_inherited() {
            let _ = self.hand_over_input(launch);
        }
        Ok(())
    }

    /// Gives up the supervisor's hold on the owner's standard input, so that the writer of that
    /// input learns when nobody reads it. A command that did not inherit the descriptor gets the
    /// bytes through a thread.
    fn hand_over_input(&self, launch: &Launch) -> io::Result<()> {
        let source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;

        let may_outlive_owner = launch.input == Input::InheritedOrOpen;
        let has_own_input = launch.pty || may_outlive_owner;
        // A command that outlives its owner must not go on taking keys from the user's shell.
        let would_steal_keys = may_outlive_owner && source.is_terminal();
        if has_own_input && !would_steal_keys {
            let input = self.input.clone();
            thread::Builder::new().spawn(move || input.forward(source, may_outlive_owner))?;
        }
        Ok(())
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed)
    }

    /// Whether the supervisor has nothing more to do for this command.
    pub fn is_done(&self) -> bool {
        let retries_save = self
            .unsaved_since
            .is_some_and(|since| since.elapsed() <= SAVE_TIMEOUT);
        self.is_closed() && !retries_save
    }

    /// Whether the command has printed a prompt, and waits for input.
    pub fn is_at_prompt(&self) -> bool {
        matches!(self.phase, Phase::Running) && self.output.prompt.is_showing()
    }

    /// The reply that reports the command's current state.
    pub fn state_reply(&self) -> Reply {
        // A daemon is still the supervisor's child, and would seem to belong to the next command.
        let is_childless = self.tree.as_ref().is_none_or(Tree::is_childless);
        let in_ledger = self.store.is_some() && self.output.spool.has_files();
        // A command that is not in the ledger may have used up the supervisor's name as its id.
        let idle = self.is_done() && is_childless && in_ledger;
        Reply::State(Box::new(State {
            record: self.record.clone(),
            in_ledger,
            unstored: self.output.spool.held().cloned(),
            echoes: self.input.echoes(),
            at_prompt: self.is_at_prompt(),
            idle,
        }))
    }

    /// When the supervisor's loop must wake up, even if no event has come.
    pub fn deadline(&self) -> Option<Instant> {
        earliest([
            self.timeout_deadline,
            self.next_check,
            self.output.deadline(),
            self.output.prompt.deadline(),
        ])
    }

    /// Sends a signal to the command's process group. An unknown signal is ignored.
    pub fn signal(&self, signal: i32) {
        if let Some(tree) = &self.tree
            && let Some(signal) = Signal::from_named_raw(signal)
        {
            tree.signal_group(signal);
        }
    }

    /// Begins to end the tree.
    ///
    /// If the command has already ended by itself, it keeps its own status and its daemons are
    /// spared. Otherwise its status becomes `status`.
    pub fn end(&mut self, status: Status) {
        self.timeout_deadline = None;
        let Some(tree) = &mut self.tree else { return };
        tree.reap();
        if matches!(self.phase, Phase::Ending { .. } | Phase::Closed) {
            return;
        }

        self.phase = if tree.exit().is_some() {
            Phase::Ending {
                termination: Termination::begin(tree, Scope::Attached, TERMINATION_POLICY),
                status: None,
            }
        } else {
            Phase::Ending {
                termination: Termination::begin(tree, Scope::All, TERMINATION_POLICY),
                status: Some(status),
            }
        };
        self.next_check = Some(Instant::now());
    }

    /// Does the work that is due after the supervisor's loop has woken up. The caller sets
    /// `tree_may_have_changed` if a signal came or a stream ended.
    pub fn advance(&mut self, tree_may_have_changed: bool, read_buffer: &mut [u8]) {
        self.output.spool.notice_removal();
        let now = Instant::now();
        let is_due = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= now);

        if is_due(self.timeout_deadline) {
            self.end(Status::TimedOut);
        }
        if let (Some(tree), Some(store)) = (&self.tree, &self.store)
            && self.record.open
        {
            self.feedback.check(tree, store, &mut self.output.spool);
        }
        if tree_may_have_changed || is_due(self.next_check) {
            self.next_check = None;
            // Only a closed command retries, because a locked ledger must not hold up draining.
            if self.unsaved_since.is_some() && self.is_closed() {
                self.save();
            }
            self.check_tree(now, read_buffer);
        }
        if is_due(self.output.prompt.deadline()) {
            self.check_prompt();
        }
        self.record.totals = self.output.spool.totals();
    }

    fn check_prompt(&mut self) {
        let prompt = &mut self.output.prompt;
        match (self.input.mode(), &self.tree, self.input_file) {
            (Some(mode), Some(tree), Some(file)) => prompt.check(mode, || tree.is_reading(file)),
            _ => prompt.reset(),
        }
        self.output.release_behind_prompt();
    }

    /// Moves to the next phase if the state of the tree calls for it.
    fn check_tree(&mut self, now: Instant, read_buffer: &mut [u8]) {
        let Some(tree) = &mut self.tree else { return };
        tree.reap();
        if matches!(self.phase, Phase::Running) && tree.exit().is_some() {
            self.phase = Phase::Settling { since: now };
        }

        match &mut self.phase {
            Phase::Running | Phase::Closed => {}
            Phase::Settling { .. } | Phase::Background if tree.is_empty(Scope::Attached) => {
                self.publish(Phase::Closed, read_buffer);
            }
            Phase::Settling { since } if now < *since + SETTLE_TIMEOUT => {
                self.next_check = Some(now + SHORT_CHECK_INTERVAL);
            }
            Phase::Settling { .. } => self.publish(Phase::Background, read_buffer),
            Phase::Background => self.next_check = Some(now + LONG_CHECK_INTERVAL),
            Phase::Ending { termination, .. } => match termination.advance(tree, now) {
                Progress::Pending => self.next_check = Some(now + SHORT_CHECK_INTERVAL),
                Progress::Finished => {
                    let survivors = termination.survivors(tree);
                    self.record_survivors(&survivors);
                    self.publish(Phase::Closed, read_buffer);
                }
            },
        }
    }

    /// Puts the outcome and all output so far on record, and enters `next_phase`.
    fn publish(&mut self, next_phase: Phase, read_buffer: &mut [u8]) {
        self.output.drain(read_buffer);
        if is_running(&self.record) {
            self.record_outcome();
        }
        self.phase = next_phase;
        self.next_check = Some(Instant::now() + LONG_CHECK_INTERVAL);
        self.save();
    }

    fn record_outcome(&mut self) {
        let exit = self.tree.as_ref().and_then(Tree::exit);
        let signal = exit.and_then(|exit| exit.signal());
        let status = match self.phase {
            Phase::Ending {
                status: Some(status),
                ..
            } => status,
            _ if signal.is_some() => Status::Signaled,
            _ => Status::Exited,
        };
        let elapsed = match self.phase {
            Phase::Settling { since } => since - self.started,
            _ => self.started.elapsed(),
        };
        let problem = self.input.problem();

        let run = self.run_mut();
        run.status = status;
        run.exit_code = exit.and_then(|exit| exit.code());
        run.signal = signal;
        run.elapsed_ms = elapsed.as_millis() as u64;
        run.problem = run.problem.take().or(problem);
    }

    fn record_survivors(&mut self, survivors: &[Pid]) {
        if survivors.is_empty() {
            return;
        }
        let named = survivors.iter().take(MAX_NAMED_SURVIVORS);
        let pids: Vec<_> = named.map(|pid| pid.as_raw_pid().to_string()).collect();

        let run = self.run_mut();
        run.survivors = survivors.len() as u32;
        run.problem = Some(format!(
            "not all of it could be ended: pid {} was left running, as another user or stuck in the kernel",
            pids.join(", ")
        ));
    }

    /// Brings the record up to date, and writes it to the ledger.
    fn save(&mut self) {
        self.record.open = !self.is_closed();
        self.record.totals = self.output.spool.totals();
        if self.is_closed() {
            self.input.close();
        }

        let Some(store) = &self.store else { return };
        if store.update(&self.record).is_ok() {
            self.unsaved_since = None;
        } else {
            self.unsaved_since.get_or_insert_with(Instant::now);
            self.next_check = Some(Instant::now() + LONG_CHECK_INTERVAL);
        }
    }

    fn run_mut(&mut self) -> &mut Run {
        let run = self.record.run.as_mut();
        run.expect("a command's record has a run")
    }
}
