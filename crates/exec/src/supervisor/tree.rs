//! The processes that belong to a command.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};
use toolspool_records::{Record, ResultId};

use crate::platform::{self, Process};
use crate::protocol::is_running;

/// Every command has its id in this variable, which proves that a process is its own once the first has gone.
pub(super) const ID_VARIABLE: &str = "TOOLSPOOL_COMMAND_ID";

/// Rounds of killing an abandoned tree. Each catches what was forked during the one before.
const KILL_ROUNDS: usize = 20;

pub(super) struct Tree {
    /// The first process, which leads the command's session and group.
    leader: Pid,
    /// Device and inode of the command's ends of its output streams.
    streams: Vec<(u64, u64)>,
    pub exit: Option<ExitStatus>,
    /// The supervisor had no child at the last look.
    pub childless: bool,
}

/// Which processes count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    All,
    /// All but daemons: those that have left the session and hold neither stream.
    Attached,
}

impl Tree {
    pub fn new(leader: Pid, streams: Vec<(u64, u64)>) -> Self {
        Self {
            leader,
            streams,
            exit: None,
            childless: false,
        }
    }

    /// What [`end_abandoned`] needs to find this tree, and to be sure of it.
    pub fn identity(&self) -> String {
        format!(
            "{} {}",
            self.leader.as_raw_pid(),
            platform::birth(self.leader).unwrap_or_default()
        )
    }

    /// Collects every child that has exited, adopted ones too.
    pub fn reap(&mut self) {
        self.childless = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader && self.exit.is_none() => {
                    self.exit = Some(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => break false,
                Err(_) => break true,
            }
        };
    }

    /// A process that forks and exits between two reads of the process table is in neither, so where the kernel can
    /// tell that something is left, its word counts.
    pub fn is_empty(&self, scope: Scope) -> bool {
        match (platform::ADOPTS_ORPHANS, self.childless, scope) {
            (true, true, _) => true,
            (true, false, Scope::All) => false,
            _ => self.members(scope).is_empty() && self.members(scope).is_empty(),
        }
    }

    pub fn signal_group(&self, signal: Signal) {
        // Once the leader is reaped, its id may come to name someone else's group.
        if self.exit.is_none() {
            let _ = kill_process_group(self.leader, signal);
        }
    }

    pub fn signal(&self, scope: Scope, signals: &[Signal]) {
        for process in self.members(scope) {
            for &signal in signals {
                let _ = kill_process(process.pid, signal);
            }
        }
    }

    fn members(&self, scope: Scope) -> Vec<Process> {
        let (supervisor, session) = (getpid().as_raw_pid(), self.leader.as_raw_pid());
        let is_root = |process: &Process| {
            process.parent == supervisor || !platform::ADOPTS_ORPHANS && process.session == session
        };
        let mut members = with_descendants(platform::processes(), is_root);
        members.retain(|process| {
            scope == Scope::All
                || process.session == session
                || platform::holds_any(process.pid, &self.streams)
        });
        members
    }
}

/// Kills what is left of a command whose supervisor died, but only processes that are provably its own: ids are reused.
pub(crate) fn end_abandoned(record: &Record) {
    let leader = record
        .leader
        .as_deref()
        .and_then(|identity| identity.split_once(' '));
    let leader = leader.and_then(|(pid, birth)| Some((Pid::from_raw(pid.parse().ok()?)?, birth)));
    let session = leader.map(|(pid, _)| pid.as_raw_pid());
    let mut proven =
        leader.is_some_and(|(pid, birth)| platform::birth(pid).as_deref() == Some(birth));
    for _ in 0..KILL_ROUNDS {
        let processes = platform::processes();
        let marked = marked(&processes, &record.id);
        let in_session = |process: &Process| Some(process.session) == session;
        proven |= processes
            .iter()
            .any(|process| in_session(process) && marked.contains(&process.pid));
        // After a normal exit, what has left the session may be a daemon that was released.
        let doomed = if is_running(record) {
            with_descendants(processes, |process| {
                proven && in_session(process) || marked.contains(&process.pid)
            })
        } else {
            processes
                .into_iter()
                .filter(|process| proven && in_session(process))
                .collect()
        };
        let killed = doomed.iter().filter(|process| {
            process.pid != getpid() && kill_process(process.pid, Signal::KILL).is_ok()
        });
        if killed.count() == 0 {
            break;
        }
    }
}

fn marked(processes: &[Process], id: &ResultId) -> HashSet<Pid> {
    let assignment = format!("{ID_VARIABLE}={id}");
    processes
        .iter()
        .map(|process| process.pid)
        .filter(|&pid| platform::has_variable(pid, &assignment))
        .collect()
}

fn with_descendants(mut others: Vec<Process>, is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let mut found: Vec<_> = others.extract_if(.., |process| is_root(process)).collect();
    let mut searched = 0;
    while searched < found.len() {
        let parents: HashSet<_> = found[searched..]
            .iter()
            .map(|process| process.pid.as_raw_pid())
            .collect();
        searched = found.len();
        found.extend(others.extract_if(.., |process| parents.contains(&process.parent)));
    }
    found
}
