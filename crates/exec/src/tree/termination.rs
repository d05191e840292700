//! Ending a tree: TERM, a grace period, and then KILL until nothing is left.
//!
//! Nothing here blocks, so a supervisor can go on draining output while its tree ends.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process, kill_process_group};

use super::{Scope, Tree};
use crate::platform::Process;

/// How a tree is ended.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Which processes get TERM.
    pub term_target: TermTarget,
    /// The time between TERM and KILL.
    pub grace: Duration,
    /// How long to go on sending KILL. A process that outlasts this is stuck in the kernel, or
    /// belongs to another user.
    pub kill_timeout: Duration,
}

/// Which processes get TERM. KILL always goes to every member.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TermTarget {
    /// Every member gets TERM once, at the start. What a member starts later, to clean up, is left
    /// alone until the grace is over.
    Members,
    /// The leader's group gets TERM once, and so does the group of each child of this process, as
    /// soon as that child is adopted. A member can thus shut down the groups that it made.
    ChildGroups,
}

/// Whether a [`Termination`] has more to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Some member is left, so [`Termination::advance`] must be called again soon.
    Pending,
    /// No member is left, or the policy's `kill_timeout` has passed.
    Finished,
}

/// The state of a tree that is being ended.
pub struct Termination {
    policy: Policy,
    scope: Scope,
    started: Instant,
    /// The groups that have had TERM, under [`TermTarget::ChildGroups`].
    terminated_groups: Vec<Pid>,
}

impl Termination {
    /// Sends TERM, and starts the grace period.
    pub fn begin(tree: &Tree, scope: Scope, policy: Policy) -> Self {
        let mut terminated_groups = Vec::new();
        match policy.term_target {
            TermTarget::Members => {
                // A stopped process acts on TERM only once it continues.
                signal_members(tree, scope, &[Signal::TERM, Signal::CONT]);
            }
            TermTarget::ChildGroups => terminate_new_groups(tree, scope, &mut terminated_groups),
        }
        Self {
            policy,
            scope,
            started: Instant::now(),
            terminated_groups,
        }
    }

    /// Sends the signals that are due. The caller must have brought `tree` up to date with the
    /// children that have exited.
    pub fn advance(&mut self, tree: &Tree, now: Instant) -> Progress {
        let grace_end = self.started + self.policy.grace;
        let has_ended = tree.exit.is_some() && tree.is_empty(self.scope);
        if has_ended || now >= grace_end + self.policy.kill_timeout {
            return Progress::Finished;
        }

        if self.policy.term_target == TermTarget::ChildGroups {
            terminate_new_groups(tree, self.scope, &mut self.terminated_groups);
        }
        if now >= grace_end {
            signal_members(tree, self.scope, &[Signal::KILL]);
        }
        Progress::Pending
    }

    /// The members that are still alive, with parents before their children.
    pub(crate) fn survivors(&self, tree: &Tree) -> Vec<Pid> {
        if tree.is_empty(self.scope) {
            return Vec::new();
        }
        let members = tree.members(self.scope);
        members.iter().map(|member| member.pid).collect()
    }
}

/// Sends TERM to those groups of [`TermTarget::ChildGroups`] that are not yet in `terminated`.
fn terminate_new_groups(tree: &Tree, scope: Scope, terminated: &mut Vec<Pid>) {
    let own_pid = getpid().as_raw_pid();
    let own_group = getpgrp();
    let child_groups = tree
        .members(scope)
        .into_iter()
        .filter(|member| member.parent == own_pid)
        .filter_map(|child| Pid::from_raw(child.group));

    for group in child_groups.chain([tree.leader]) {
        if group != own_group && !terminated.contains(&group) {
            terminated.push(group);
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

/// Sends each of `signals` once to every member.
fn signal_members(tree: &Tree, scope: Scope, signals: &[Signal]) {
    let leader = tree.leader.as_raw_pid();
    let members = tree.members(scope);
    let (in_group, elsewhere): (Vec<&Process>, Vec<_>) =
        members.iter().partition(|member| member.group == leader);

    // A signal to a group also reaches the processes that were forked after the table was read.
    // The group's id is still this tree's while the leader is unreaped or a member is in the group.
    let has_group = tree.exit.is_none() || !in_group.is_empty();
    for &signal in signals {
        if has_group {
            let _ = kill_process_group(tree.leader, signal);
        }
        for member in &elsewhere {
            let _ = kill_process(member.pid, signal);
        }
    }
}
