//! `branch` and `switch`. They act on all mounts, and never change disk.

use std::collections::BTreeSet;

use serde::Serialize;
use toolspool_results::Answer;
use toolspool_store::MountLock;

use crate::mount::check_name;
use crate::outcome::impl_into_answer;
use crate::reply::Reply;
use crate::{Error, PathReason, Result, Workspace};

/// The outcome of [`Workspace::branches`], [`Workspace::branch`] and [`Workspace::switch`].
#[derive(Clone, Debug, Serialize)]
pub struct Branches {
    /// The answer for a model.
    pub answer: Answer,
    /// The branch that the mounts are on, or `None` if they are on different branches.
    pub current: Option<String>,
    /// The name of every branch that any mount has, sorted.
    pub names: Vec<String>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Branches);

impl Workspace {
    /// Makes a branch that starts with the current branch's drafts, in constant time. The mounts
    /// stay on their current branch.
    pub fn branch(&self, name: &str) -> Result<Branches> {
        let locks = self.lock_all()?;
        check_name(name)?;
        if self.branch_names()?.contains(name) {
            return Err(Error::BranchExists(name.to_owned()));
        }
        for mount in self.mounts.iter() {
            mount.ledger.fork(&mount.ledger.branch()?, name)?;
        }
        drop(locks);
        self.report_branches("workspace_branch", Some(name))
    }

    /// Moves every mount to a branch, once the calls that are under way have ended.
    pub fn switch(&self, name: &str) -> Result<Branches> {
        let locks = self.lock_all()?;
        let names = self.branch_names()?;
        if !names.contains(name) {
            let names: Vec<_> = names.into_iter().collect();
            return Err(Error::UnknownBranch {
                name: name.to_owned(),
                branches: names.join(", "),
            });
        }
        for mount in self.mounts.iter() {
            mount.ledger.switch(name)?;
        }
        drop(locks);
        self.report_branches("workspace_switch", Some(name))
    }

    /// Lists the branches, and says which one the mounts are on.
    pub fn branches(&self) -> Result<Branches> {
        self.report_branches("workspace_branch", None)
    }

    /// Locks every mount. All processes do so in the order of the directories, so that they cannot
    /// deadlock.
    fn lock_all(&self) -> Result<Vec<MountLock>> {
        let mut mounts: Vec<_> = self.mounts.iter().collect();
        mounts.sort_by_key(|mount| &mount.directory);
        let mut locks = Vec::new();
        for mount in mounts {
            locks.push(mount.ledger.lock()?);
        }
        Ok(locks)
    }

    fn branch_names(&self) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for mount in self.mounts.iter() {
            names.extend(mount.ledger.branches()?);
        }
        Ok(names)
    }

    /// The branch that all mounts are on, if they are on the same one.
    fn common_branch(&self) -> Result<Option<String>> {
        let mut branches = BTreeSet::new();
        for mount in self.mounts.iter() {
            branches.insert(mount.ledger.branch()?);
        }
        if branches.len() > 1 {
            return Ok(None);
        }
        Ok(branches.pop_first())
    }

    fn report_branches(&self, tool: &str, label: Option<&str>) -> Result<Branches> {
        let current = self.common_branch()?;
        let names: Vec<_> = self.branch_names()?.into_iter().collect();

        let mut reply = Reply::new(&self.results, tool, label);
        match &current {
            Some(branch) => reply.fact("branch", branch),
            None => reply.note(
                "the mounts are on different branches: `toolspool workspace list` shows which",
            ),
        }
        reply.list("branches", &names);
        let interrupted = self.take_interrupted();
        Ok(Branches {
            answer: reply.answer_with_lists(&interrupted),
            current,
            names,
            interrupted,
        })
    }
}
