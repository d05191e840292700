//! `sync`: bringing drafts up to date with disk, and reporting what others have changed there.

mod index;
mod outcome;
mod scan;

use std::collections::{BTreeMap, BTreeSet};

use outcome::Findings;
pub use outcome::Synced;
use scan::Scan;
use toolspool_records::drafts::{Call, Change, Draft};

use crate::locked::{LockOptions, LockedMount};
use crate::path::RelPath;
use crate::reply::Reply;
use crate::workspace::specific_path;
use crate::{Error, PathReason, Result, Workspace, plan};

/// The options of [`Workspace::sync`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncOptions<'a> {
    /// The file or directory to sync. Without a path, every mount is synced.
    pub path: Option<&'a str>,
    /// Whether to discard drafts, so that disk wins. With a path, this discards every draft at that
    /// path and below it. Without a path, it discards the drafts that are in conflict.
    pub discard: bool,
    /// Whether to go on with a directory that has replaced a mount's directory.
    pub accept_root: bool,
}

/// The drafts that are left after a sync has reconciled and discarded.
#[derive(Default)]
struct RemainingDrafts {
    paths: BTreeSet<RelPath>,
    /// The drafts whose file could not be read. They are in the findings already.
    unreadable: BTreeSet<RelPath>,
}

impl SyncOptions<'_> {
    fn discards(&self, draft: Draft) -> bool {
        let has_path = specific_path(self.path).is_some();
        self.discard && (has_path || draft.conflict.is_some())
    }
}

impl Workspace {
    /// Reports what changed on disk since the last sync, and brings drafts up to date with it.
    pub fn sync(&self, options: &SyncOptions) -> Result<Synced> {
        let targets = self.locate_all(options.path)?;
        let reply = Reply::new(&self.results, "sync", options.path);
        let mut findings = Findings::default();
        for (mount, path) in targets {
            let lock_options = LockOptions {
                branch: None,
                accept_root: options.accept_root,
            };
            let result = LockedMount::lock_with(self, mount, lock_options)
                .and_then(|locked| locked.sync(&path, options, &reply.call(), &mut findings));
            match result {
                Ok(()) => {}
                // A refused path is an error, unless there is an accepted root to report.
                Err(error @ Error::Refused { .. }) if findings.roots_accepted.is_empty() => {
                    return Err(error);
                }
                Err(error) => findings
                    .incomplete
                    .push(PathReason::new(&mount.name, error)),
            }
        }
        Ok(findings.into_outcome(reply, self.take_interrupted()))
    }
}

impl LockedMount<'_> {
    fn sync(
        &self,
        path: &RelPath,
        options: &SyncOptions,
        call: &Call,
        findings: &mut Findings,
    ) -> Result<()> {
        if self.accepted_new_root {
            findings.roots_accepted.push(self.mount.name.clone());
        }
        let scope = self.scope(path)?;
        let had_drafts = !scope.drafts.is_empty();
        let remaining = self.sync_drafts(scope.drafts, options, call, findings)?;

        let mut scan = self.scan(&scope.path, &remaining.paths)?;
        let was_known = had_drafts || !scan.removed.is_empty();
        if !was_known && self.is_missing_on_disk(&scope.path) {
            findings.missing = Some(self.mount.full_path(&scope.path));
        }
        scan.unreadable
            .retain(|(path, _)| !remaining.unreadable.contains(path));
        self.add_scan(&scan, findings);
        Ok(())
    }

    /// Reconciles each draft with disk, and discards those that the options select.
    fn sync_drafts(
        &self,
        drafts: BTreeMap<RelPath, Draft>,
        options: &SyncOptions,
        call: &Call,
        findings: &mut Findings,
    ) -> Result<RemainingDrafts> {
        let mut remaining = RemainingDrafts::default();
        let mut changes = Vec::new();
        let mut discarded = Vec::new();
        for (path, recorded) in drafts {
            let full_path = self.mount.full_path(&path);
            let draft = match self.path_state_with(path.clone(), Some(recorded)) {
                Ok(state) => {
                    changes.extend(self.change_to_record(&state));
                    if let Some(draft) = state.reconciled
                        && options.discards(draft)
                    {
                        changes.extend(self.changes_to_discard(call, &path, draft)?);
                        discarded.push(full_path);
                        continue;
                    }
                    let Some(draft) = state.draft else {
                        continue;
                    };
                    if state.is_merged() {
                        findings.merged.push(full_path.clone());
                    }
                    draft
                }
                // A draft whose file cannot be read stays as it is, and is never discarded.
                Err(Error::Unseen { cause, .. }) => {
                    findings.incomplete.push(PathReason::new(&full_path, cause));
                    remaining.unreadable.insert(path.clone());
                    recorded
                }
                Err(error) => return Err(error),
            };
            if let Some(conflict) = draft.conflict {
                let reason = plan::explain(conflict);
                findings.conflicts.push(PathReason::new(full_path, reason));
            }
            remaining.paths.insert(path);
        }

        self.commit(&changes)?;
        findings.discarded.extend(discarded);
        Ok(remaining)
    }

    /// The changes that journal a draft and remove it. The next write by one of its readers is
    /// then taken to be built on the draft's base.
    fn changes_to_discard(&self, call: &Call, path: &RelPath, draft: Draft) -> Result<Vec<Change>> {
        let mut changes = vec![self.discard_change(call.clone(), path, draft, None)];
        changes.extend(self.changes_to_set_draft(&self.branch, path, None, |seen| {
            if seen.branch == self.branch {
                seen.content = seen.base;
            }
        })?);
        Ok(changes)
    }

    fn add_scan(&self, scan: &Scan, findings: &mut Findings) {
        let full_path = |path| self.mount.full_path(path);
        if scan.is_first {
            findings.indexed.extend(scan.added.iter().map(full_path));
        } else {
            findings.added.extend(scan.added.iter().map(full_path));
        }
        findings.changed.extend(scan.changed.iter().map(full_path));
        findings.removed.extend(scan.removed.iter().map(full_path));
        for (path, cause) in &scan.unreadable {
            let unreadable = PathReason::new(full_path(path), cause);
            findings.incomplete.push(unreadable);
        }
        findings.ignored += scan.ignored;
        findings.special += scan.special;
    }
}
