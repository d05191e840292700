//! A process tree: finding its members, and ending them.
//!
//! A command's supervisor and the wrapper's keeper both use this module. Each of those processes
//! runs one tree at a time and adopts its orphans, so all of its descendants belong to the tree.

mod abandoned;
mod identity;
mod termination;

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

pub(crate) use abandoned::end_abandoned;
pub(crate) use identity::{
    Descendants, ID_VARIABLE, NAME_VARIABLE, find_supervisor, leader_identity, recorded_supervisor,
};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process_group, test_kill_process_group, wait,
};
pub use termination::{Policy, Progress, TermTarget, Termination};
use toolspool_records::ResultId;

use crate::platform::{self, FileId, Process};

/// A child of this process, and all that the child has started.
pub struct Tree {
    /// The first process. It leads a process group, and a command's leader also leads a session.
    leader: Pid,
    /// The files that the leader was given as its output streams.
    output_files: Vec<FileId>,
    /// The id that the members have in their environment, if the tree is a command's.
    id: Option<ResultId>,
    /// The leader's exit status, once the leader has been reaped.
    exit: Option<ExitStatus>,
    /// Whether this process was found to have no child left.
    is_childless: bool,
}

/// Which processes of a tree count as its members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Every process counts.
    All,
    /// Daemons do not count. A daemon has left the leader's session, and holds neither of the
    /// leader's output streams.
    Attached,
}

impl Tree {
    /// The tree under `leader`, which must be a child of this process and lead a process group.
    pub fn new(leader: Pid) -> Self {
        Self {
            leader,
            output_files: Vec::new(),
            id: None,
            exit: None,
            is_childless: false,
        }
    }

    /// The tree of a command. [`Scope::Attached`] needs the leader's output streams.
    pub(crate) fn of_command(leader: Pid, id: ResultId, output_files: Vec<FileId>) -> Self {
        Self {
            output_files,
            id: Some(id),
            ..Self::new(leader)
        }
    }

    pub(crate) fn leader(&self) -> Pid {
        self.leader
    }

    pub(crate) fn exit(&self) -> Option<ExitStatus> {
        self.exit
    }

    pub(crate) fn is_childless(&self) -> bool {
        self.is_childless
    }

    /// Records that the leader was reaped, for a caller that reaps its children itself.
    pub fn set_exit(&mut self, status: ExitStatus) {
        self.exit = Some(status);
    }

    /// Records that this process has no child left, for a caller that reaps its children itself.
    pub fn set_childless(&mut self) {
        self.is_childless = true;
    }

    /// Reaps every child that has exited, including adopted ones. The call does not block.
    pub(crate) fn reap(&mut self) {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader && self.exit.is_none() => {
                    self.set_exit(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                // The remaining children are all alive.
                Ok(None) => return,
                Err(_) => {
                    self.set_childless();
                    return;
                }
            }
        }
    }

    /// Whether no member is left.
    ///
    /// A process that forks and exits while the process table is being read can be missed, along
    /// with its child. So the kernel's report on children is used wherever it settles the question,
    /// and otherwise the table is read twice.
    pub(crate) fn is_empty(&self, scope: Scope) -> bool {
        if platform::ADOPTS_ORPHANS {
            if self.is_childless {
                return true;
            }
            if scope == Scope::All {
                return false;
            }
        }
        self.members(scope).is_empty() && self.members(scope).is_empty()
    }

    /// Whether any member has `file` open.
    pub(crate) fn holds(&self, file: FileId) -> bool {
        let holds_it = |process: &Process| platform::holds_any(process.pid, &[file]);
        self.members(Scope::All).iter().any(holds_it)
    }

    /// Sends a signal to the leader's process group, unless the leader has been reaped. After
    /// that, its id may come to name an unrelated group.
    pub(crate) fn signal_group(&self, signal: Signal) {
        if self.exit.is_none() {
            let _ = kill_process_group(self.leader, signal);
        }
    }

    /// Whether a member is known to be blocked in a read from `file`.
    pub(crate) fn is_reading(&self, file: FileId) -> bool {
        let members = self.members(Scope::All);
        members
            .iter()
            .any(|member| platform::is_reading(member.pid, file))
    }

    /// The live members, with parents before their children.
    fn members(&self, scope: Scope) -> Vec<Process> {
        let table = platform::processes();
        if table.is_empty() {
            return self.members_without_table();
        }

        let own_pid = getpid().as_raw_pid();
        let leader = self.leader.as_raw_pid();
        let mut members = with_descendants(table, |process| {
            process.parent == own_pid || (!platform::ADOPTS_ORPHANS && self.claims(process))
        });
        if scope == Scope::Attached {
            members.retain(|process| {
                process.session == leader || platform::holds_any(process.pid, &self.output_files)
            });
        }
        members
    }

    /// Whether a process belongs to the tree although it is no descendant of this process, as
    /// happens where orphans are not adopted.
    fn claims(&self, process: &Process) -> bool {
        const INIT: i32 = 1;
        let leader = self.leader.as_raw_pid();
        if process.session == leader || process.group == leader {
            return true;
        }
        match &self.id {
            Some(id) if process.parent == INIT => identity::is_marked(process, id),
            _ => false,
        }
    }

    /// A sandbox may hide the process table. The leader's group can still be signalled then, and
    /// one entry stands for all of it.
    fn members_without_table(&self) -> Vec<Process> {
        if test_kill_process_group(self.leader).is_err() {
            return Vec::new();
        }
        vec![Process {
            pid: self.leader,
            parent: 0,
            group: self.leader.as_raw_pid(),
            session: self.leader.as_raw_pid(),
        }]
    }
}

/// Picks the roots out of `candidates`, and then their descendants, one generation at a time.
fn with_descendants(
    mut candidates: Vec<Process>,
    is_root: impl Fn(&Process) -> bool,
) -> Vec<Process> {
    let mut found: Vec<_> = candidates
        .extract_if(.., |process| is_root(process))
        .collect();

    let mut generation_start = 0;
    while generation_start < found.len() {
        let parents: HashSet<_> = found[generation_start..]
            .iter()
            .map(|process| process.pid.as_raw_pid())
            .collect();
        generation_start = found.len();
        found.extend(candidates.extract_if(.., |process| parents.contains(&process.parent)));
    }
    found
}
