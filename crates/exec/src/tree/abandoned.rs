//! Killing what is left of a command whose supervisor died.
//!
//! Process ids are reused, so a process is killed only with proof that it is the command's. Either
//! it has the command's id in its environment, or it is in a session that is proven to be the
//! command's, or it descends from such a process.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, getpid, kill_process};
use toolspool_records::{Record, ResultId};

use super::identity::{self, recorded_leader};
use super::with_descendants;
use crate::platform::{self, Process};
use crate::protocol::is_running;

/// Each round of killing catches the processes that were forked during the round before.
const MAX_KILL_ROUNDS: usize = 20;

/// Kills the processes that provably belong to this command, whose supervisor has died.
pub(crate) fn end_abandoned(record: &Record) {
    let mut session = None;
    let mut is_session_proven = false;
    if let Some((leader, start_stamp)) = recorded_leader(record) {
        session = Some(leader.as_raw_pid());
        is_session_proven = platform::start_stamp(leader).as_deref() == Some(start_stamp);
    }
    let is_in_session = |process: &Process| Some(process.session) == session;

    for _ in 0..MAX_KILL_ROUNDS {
        let processes = platform::processes();
        let marked = marked_with_id(&processes, &record.id);
        let is_marked = |process: &Process| marked.contains(&process.pid);
        is_session_proven |= processes
            .iter()
            .any(|process| is_in_session(process) && is_marked(process));
        let is_in_proven_session = |process: &Process| is_session_proven && is_in_session(process);

        let targets = if is_running(record) {
            with_descendants(processes, |process| {
                is_in_proven_session(process) || is_marked(process)
            })
        } else {
            // The command ended by itself, so a process that has left its session may be a daemon
            // that is meant to stay.
            processes.into_iter().filter(is_in_proven_session).collect()
        };
        if !kill_all(&targets) {
            break;
        }
    }
}

/// The processes that have this command's id in their environment.
fn marked_with_id(processes: &[Process], id: &ResultId) -> HashSet<Pid> {
    processes
        .iter()
        .filter(|process| identity::is_marked(process, id))
        .map(|process| process.pid)
        .collect()
}

/// Kills every target but this process, and says whether any was killed.
fn kill_all(targets: &[Process]) -> bool {
    let mut killed_any = false;
    for target in targets {
        if target.pid != getpid() {
            killed_any |= kill_process(target.pid, Signal::KILL).is_ok();
        }
    }
    killed_any
}
