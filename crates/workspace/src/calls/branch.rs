//! `branch` and `switch`. They act on all mounts, and never on disk.

use std::collections::BTreeSet;

use toolspool_results::Answer;

use crate::mount::checked_name;
use crate::reply::Reply;
use crate::{Error, Result, Workspace};

impl Workspace {
    /// Makes a branch that starts with the current one's drafts, in constant time. The workspace stays where it is.
    pub fn branch(&self, name: &str) -> Result<Answer> {
        let locks = self.lock_all()?;
        if self.branch_names()?.contains(checked_name(name)?) {
            return Err(Error::BranchExists(name.to_owned()));
        }
        for mount in self.mounts.iter() {
            mount.ledger.fork(&mount.ledger.branch()?, name)?;
        }
        drop(locks);
        self.tell_branches("workspace_branch", Some(name))
    }

    /// Moves every mount to a branch, once the calls that are under way have ended.
    pub fn switch(&self, name: &str) -> Result<Answer> {
        let locks = self.lock_all()?;
        let names = self.branch_names()?;
        if !names.contains(name) {
            return Err(Error::UnknownBranch {
                name: name.to_owned(),
                branches: Vec::from_iter(names).join(", "),
            });
        }
        self.mounts
            .iter()
            .try_for_each(|mount| mount.ledger.switch(name))?;
        drop(locks);
        self.tell_branches("workspace_switch", Some(name))
    }

    pub fn branches(&self) -> Result<Answer> {
        self.tell_branches("workspace_branch", None)
    }

    /// In the order of the directories, which every process agrees on.
    fn lock_all(&self) -> Result<Vec<toolspool_store::MountLock>> {
        let mut mounts: Vec<_> = self.mounts.iter().collect();
        mounts.sort_by_key(|mount| &mount.directory);
        mounts
            .into_iter()
            .map(|mount| Ok(mount.ledger.lock()?))
            .collect()
    }

    fn branch_names(&self) -> Result<BTreeSet<String>> {
        self.mounts
            .iter()
            .try_fold(BTreeSet::new(), |mut names, mount| {
                names.extend(mount.ledger.branches()?);
                Ok(names)
            })
    }

    fn tell_branches(&self, tool: &str, label: Option<&str>) -> Result<Answer> {
        let current = self
            .mounts
            .iter()
            .map(|mount| mount.ledger.branch())
            .collect::<Result<BTreeSet<_>, _>>()?;
        let names = Vec::from_iter(self.branch_names()?);
        let mut reply = Reply::new(self, tool, label);
        match Vec::from_iter(current).as_slice() {
            [branch] => reply.fact("branch", &**branch),
            _ => reply.say(
                "the mounts are on different branches: `toolspool workspace list` shows which",
            ),
        }
        reply.list("branches", &names);
        Ok(reply.report())
    }
}
