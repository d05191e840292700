//! A mount that one call has locked, with the root checked and any crash recovered.

mod merger;
mod seen;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

pub(crate) use merger::WriteMerger;
pub(crate) use state::PathState;
use toolspool_records::Durability;
use toolspool_records::drafts::{Change, Draft};
use toolspool_store::MountLock;

use crate::disk::{Found, OnFile, Root, Walk, Walked};
use crate::mount::Mount;
use crate::path::RelPath;
use crate::{Error, Progress, Result, Workspace};

/// A mount whose lock this call holds.
pub(crate) struct LockedMount<'a> {
    pub workspace: &'a Workspace,
    pub mount: &'a Mount,
    pub root: Root,
    /// The branch that the mount is on.
    pub branch: String,
    /// Whether the mount's directory had been replaced, and this call accepted the new one.
    pub accepted_new_root: bool,
    /// This is `None` after [`Self::unlock`].
    lock: Option<MountLock>,
}

/// What is checked when a mount is locked.
#[derive(Default)]
pub(crate) struct LockOptions {
    /// The branch that the mount must be on, if the call is for a particular one.
    pub branch: Option<String>,
    /// Whether to go on with a directory that has replaced the mount's directory.
    pub accept_root: bool,
}

/// The file or directory that a call works on.
pub(crate) struct Scope {
    pub path: RelPath,
    /// The drafts at `path` and below it, as the ledger has them.
    pub drafts: BTreeMap<RelPath, Draft>,
}

impl LockOptions {
    /// Requires the branch `named`, or else the branch that the mount is on now. A switch that
    /// happens while the call waits for the lock then cannot redirect the call.
    pub fn for_branch(mount: &Mount, named: Option<&str>) -> Result<Self> {
        let branch = match named {
            Some(name) => name.to_owned(),
            None => mount.ledger.branch()?,
        };
        Ok(Self {
            branch: Some(branch),
            accept_root: false,
        })
    }
}

impl<'a> LockedMount<'a> {
    /// Waits for the mount's lock, on whichever branch the mount is.
    pub fn lock(workspace: &'a Workspace, mount: &'a Mount) -> Result<Self> {
        Self::lock_with(workspace, mount, LockOptions::default())
    }

    /// Waits for the mount's lock, checks the root and the branch, and recovers from any crash.
    pub fn lock_with(
        workspace: &'a Workspace,
        mount: &'a Mount,
        options: LockOptions,
    ) -> Result<Self> {
        let lock = mount.ledger.lock()?;

        let root_missing = |cause: io::Error| Error::RootMissing {
            mount: mount.name.clone(),
            directory: mount.directory.clone(),
            cause,
        };
        let root = Root::open(&mount.directory).map_err(root_missing)?;
        let identity = root.identity().map_err(root_missing)?;
        let recorded_root = mount.ledger.root()?;
        let is_replaced = recorded_root
            .as_ref()
            .is_some_and(|record| !identity.matches(record));
        if is_replaced && !options.accept_root {
            return Err(Error::RootReplaced {
                mount: mount.name.clone(),
                directory: mount.directory.clone(),
            });
        }

        let branch = mount.ledger.branch()?;
        if let Some(named) = options.branch
            && named != branch
        {
            return Err(Error::LeftBranch {
                mount: mount.name.clone(),
                named,
                current: branch,
            });
        }

        if recorded_root.is_none() || is_replaced {
            let change = Change::Root(identity.record());
            mount.ledger.commit(&[change], Durability::Synced)?;
        }
        let locked = Self {
            workspace,
            mount,
            root,
            branch,
            accepted_new_root: is_replaced,
            lock: Some(lock),
        };
        locked.recover()?;
        Ok(locked)
    }

    /// Lets other calls in early. The caller must change nothing from here on.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    /// Follows the symlinks in `path`, and refuses one that leads out of the mount.
    pub fn resolve(&self, path: &RelPath) -> Result<RelPath> {
        self.root
            .resolve(path)
            .map_err(|reason| self.mount.refused(path, reason))
    }

    /// The part of the mount that `path` names.
    ///
    /// Symlinks are followed, and disk's spelling is taken, only if `path` itself has no drafts. A
    /// draft thus stays within reach after a symlink has replaced one of its directories.
    pub fn scope(&self, path: &RelPath) -> Result<Scope> {
        let drafts = self.drafts(path)?;
        if !drafts.is_empty() {
            let path = path.clone();
            return Ok(Scope { path, drafts });
        }
        let path = self.root.spelling(&self.resolve(path)?);
        let drafts = self.drafts(&path)?;
        Ok(Scope { path, drafts })
    }

    /// Like [`Self::scope`], but fails if `path` has neither drafts nor anything on disk.
    pub fn existing_scope(&self, path: &RelPath) -> Result<Scope> {
        let scope = self.scope(path)?;
        if scope.drafts.is_empty() && self.is_missing_on_disk(&scope.path) {
            return Err(self.mount.not_found(&scope.path));
        }
        Ok(scope)
    }

    pub fn is_missing_on_disk(&self, path: &RelPath) -> bool {
        matches!(self.root.find(path), Ok(Found::Nothing))
    }

    /// The current branch's drafts at `scope` and below it.
    pub fn drafts(&self, scope: &RelPath) -> Result<BTreeMap<RelPath, Draft>> {
        let drafts = self.mount.ledger.drafts(&self.branch, scope)?;
        Ok(RelPath::wrap_keys(drafts))
    }

    /// Calls `on_file` for every file in `scope` that is tracked or is not ignored.
    pub fn walk<T: Send>(
        &self,
        scope: &RelPath,
        tracked: &BTreeSet<RelPath>,
        on_file: OnFile<T>,
    ) -> Walked<T> {
        let workspace = self.workspace;
        let walk = Walk {
            root: &self.root,
            scope,
            tracked,
            store_path: self.mount.store_path.as_ref(),
            global_ignores: workspace.global_ignores.as_deref(),
            on_directory: &|files| workspace.report_progress(Progress::Looked { files }),
        };
        walk.run(on_file)
    }

    /// Makes all of the changes in the ledger, or none.
    pub fn commit(&self, changes: &[Change]) -> Result<()> {
        // A power cut may lose the record of what was seen. The next write is then a conflict,
        // which is safe.
        let may_be_lost =
            |change: &Change| matches!(change, Change::Seen { .. } | Change::Track { .. });
        let durability = if changes.iter().all(may_be_lost) {
            Durability::Written
        } else {
            Durability::Synced
        };
        Ok(self.mount.ledger.commit(changes, durability)?)
    }
}
