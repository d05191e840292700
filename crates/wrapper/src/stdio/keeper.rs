//! The keeper: a process between the wrapper and its server, which ends the server's whole tree.
//!
//! A wrapper that is killed cannot clean up, so the keeper does. It hands its own pipes to the
//! server, so no message passes through it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, wait};
use toolspool_exec::exit_code;
use toolspool_exec::platform;
use toolspool_exec::tree::{Policy, Progress, Scope, TermTarget, Termination, Tree};

use crate::{SHUTDOWN_TIMEOUT, Signals};

/// The time between TERM and KILL. It must be shorter than the two seconds that a client waits for
/// the wrapper after sending its own TERM.
const GRACE: Duration = Duration::from_secs(1);

/// The keeper exits this long after the first KILL, even if a process is left.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

const TERMINATION_POLICY: Policy = Policy {
    term_target: TermTarget::ChildGroups,
    grace: GRACE,
    kill_timeout: KILL_TIMEOUT,
};

/// No event announces that an orphan was adopted, so a tree that is ending is checked this often.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// The server's program could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot start the server {program:?}: {cause}")]
pub struct StartError {
    program: String,
    cause: io::Error,
}

impl StartError {
    /// The exit code that a shell gives for this failure.
    pub fn code(&self) -> u8 {
        exit_code::from_spawn_error(&self.cause)
    }
}

enum Event {
    /// The wrapper has closed the server's input.
    InputClosed,
    /// A signal asks the keeper to end.
    Signal,
    /// The server's first process has exited.
    Exited(ExitStatus),
    /// The keeper has no child left.
    Childless,
}

/// A server that has been started.
struct Server {
    tree: Tree,
    events: Receiver<Event>,
    /// Signals are caught for as long as this value lives.
    _signals: Signals,
}

/// Runs the server on this process's standard streams, and then ends all that it started.
///
/// Returns the server's exit code, or 0 if the keeper had to end the server.
pub fn keep(mut server: Command) -> Result<u8, StartError> {
    let program = server.get_program().to_string_lossy().into_owned();
    let mut server = Server::start(&mut server).map_err(|cause| StartError { program, cause })?;

    let own_exit = server.wait();
    server.end_tree();
    Ok(own_exit.map_or(0, exit_code::from_status))
}

impl Server {
    fn start(command: &mut Command) -> io::Result<Self> {
        let (sender, events) = mpsc::channel();
        let signal_sender = sender.clone();
        let signals = Signals::catch(move |_| {
            let _ = signal_sender.send(Event::Signal);
        })?;

        platform::adopt_orphans()?;
        platform::end_with_parent()?;
        platform::end_with_caller(command);
        let leader = Pid::from_child(&command.process_group(0).spawn()?);
        // The wrapper must see the end of the output when the server closes it, so the keeper lets
        // go of its own copy.
        rustix::stdio::dup2_stdout(File::open("/dev/null")?)?;

        let input_sender = sender.clone();
        thread::spawn(move || {
            if platform::await_hang_up(io::stdin().as_fd()).is_ok() {
                let _ = input_sender.send(Event::InputClosed);
            }
        });
        thread::spawn(move || reap_children(leader, &sender));

        Ok(Self {
            tree: Tree::new(leader),
            events,
            _signals: signals,
        })
    }

    /// Waits until the tree is to be ended. Returns the server's status if it exited by itself.
    fn wait(&mut self) -> Option<ExitStatus> {
        let mut event = self.events.recv().ok()?;
        if matches!(event, Event::InputClosed) {
            event = self.events.recv_timeout(SHUTDOWN_TIMEOUT).ok()?;
        }
        self.update_tree(&event);
        match event {
            Event::Exited(status) => Some(status),
            Event::InputClosed | Event::Signal | Event::Childless => None,
        }
    }

    fn end_tree(&mut self) {
        let mut termination = Termination::begin(&self.tree, Scope::All, TERMINATION_POLICY);
        loop {
            if let Ok(event) = self.events.recv_timeout(CHECK_INTERVAL) {
                self.update_tree(&event);
            }
            if termination.advance(&self.tree, Instant::now()) == Progress::Finished {
                return;
            }
        }
    }

    fn update_tree(&mut self, event: &Event) {
        match event {
            Event::Exited(status) => self.tree.set_exit(*status),
            Event::Childless => self.tree.set_childless(),
            Event::InputClosed | Event::Signal => {}
        }
    }
}

/// Reaps every child, including adopted ones, until none is left.
fn reap_children(leader: Pid, events: &Sender<Event>) {
    while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
        if pid == leader {
            let _ = events.send(Event::Exited(ExitStatus::from_raw(status.as_raw())));
        }
    }
    let _ = events.send(Event::Childless);
}
