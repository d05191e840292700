//! The branches of a mount, and their drafts.

use std::collections::BTreeMap;

use toolspool_records::Durability;
use toolspool_records::drafts::Draft;

use super::mount::{FIRST_BRANCH, MountLedger};
use super::path_range::{self, PathRange};
use crate::error::Result;
use crate::ledger::value::params;

impl MountLedger {
    /// The branch that the mount is on.
    pub fn branch(&self) -> Result<String> {
        let sql = "SELECT branch FROM mounts WHERE id = ?1";
        if let Some(branch) = self.ledger().value(sql, params![self.id])? {
            return Ok(branch);
        }
        // The store has been removed since the directory was mounted.
        self.create()?;
        Ok(FIRST_BRANCH.to_owned())
    }

    /// The names of the mount's branches, in order.
    pub fn branches(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM branches WHERE mount = ?1 ORDER BY name";
        self.ledger().column(sql, params![self.id])
    }

    /// Makes a branch that starts with the drafts of `from`.
    pub fn fork(&self, from: &str, name: &str) -> Result<()> {
        let from = self.branch_named(from);
        let new = self.branch_named(name);
        self.ledger()
            .transaction(Durability::Synced, |session| from.fork(session, new))
    }

    /// Moves the mount to a branch. A branch that does not exist yet starts without drafts.
    pub fn switch(&self, name: &str) -> Result<()> {
        self.ledger().transaction(Durability::Synced, |session| {
            self.branch_named(name).ensure_top_layer(session)?;
            let sql = "UPDATE mounts SET branch = ?2 WHERE id = ?1";
            session.defer(sql, params![self.id, name])
        })
    }

    /// The draft of `path` on a branch, if it has one.
    pub fn draft(&self, branch: &str, path: &[u8]) -> Result<Option<Draft>> {
        let mut drafts = self.drafts_in(branch, path_range::exactly(path))?;
        Ok(drafts.remove(path))
    }

    /// The drafts at `scope` and below it. The empty scope is the whole mount.
    pub fn drafts(&self, branch: &str, scope: &[u8]) -> Result<BTreeMap<Vec<u8>, Draft>> {
        let mut drafts = self.drafts_in(branch, path_range::below(scope))?;
        if let Some(draft) = self.draft(branch, scope)? {
            drafts.insert(scope.to_owned(), draft);
        }
        Ok(drafts)
    }

    fn drafts_in(&self, branch: &str, paths: PathRange) -> Result<BTreeMap<Vec<u8>, Draft>> {
        let branch = self.branch_named(branch);
        self.ledger()
            .session(|session| branch.drafts(session, paths))
    }
}
