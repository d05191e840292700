//! `materialize`: writing drafts to disk.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde::Serialize;
use toolspool_records::drafts::{Call, Draft, Entry, Shift, Step, StepState, Version};
use toolspool_results::Answer;

use crate::disk::{Found, Writers};
use crate::journal::StepError;
use crate::locked::{LockOptions, LockedMount, PathState};
use crate::outcome::impl_into_answer;
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{DiskChanges, Error, FileState, PathReason, Progress, Result, Workspace, plan};

/// The options of [`Workspace::materialize`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Materialize<'a> {
    /// The file or directory whose drafts are written. Without a path, all drafts are written.
    pub path: Option<&'a str>,
    /// Whether pending deletions are carried out too.
    pub apply_deletions: bool,
    /// Whether a draft is written even if it is in conflict or its file is held open.
    pub force: bool,
    /// Whether to change nothing, and only report what would happen.
    pub dry_run: bool,
    /// The branch that the call is for. The default is the branch that each mount is on now.
    pub branch: Option<&'a str>,
}

/// The outcome of [`Workspace::materialize`].
#[derive(Clone, Debug, Serialize)]
pub struct Materialized {
    /// The answer for a model.
    pub answer: Answer,
    /// What happened on disk. After a dry run, only `skipped` can have entries.
    pub changes: DiskChanges,
    /// The pending deletions that were not carried out, because `apply_deletions` was not set.
    pub left_on_disk: Vec<String>,
    /// The files that a dry run found would be deleted.
    pub would_delete: Vec<String>,
    /// The files that a dry run found would be overwritten.
    pub would_overwrite: Vec<String>,
    /// The files that a dry run found would be created.
    pub would_create: Vec<String>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Materialized);

/// The lists of a [`Materialized`], which are gathered mount by mount.
#[derive(Default)]
pub(super) struct MaterializeLists {
    pub changes: DiskChanges,
    /// What a dry run found would happen.
    predicted: DiskChanges,
    left_on_disk: Vec<String>,
}

/// What to do with one draft.
enum Decision {
    Write,
    /// The draft would be written, but this is a dry run.
    WouldWrite,
    /// The draft is a deletion, and the call does not apply deletions.
    LeaveOnDisk,
    /// The draft cannot be written, for this reason.
    Skip(String),
}

impl Workspace {
    /// Writes drafts to disk, merged with whatever has changed there.
    ///
    /// A file that cannot be written is listed as skipped. Once the call has changed disk, it
    /// reports every problem in its outcome and never returns an error.
    pub fn materialize(&self, options: &Materialize) -> Result<Materialized> {
        let mut targets = Vec::new();
        for (mount, path) in self.locate_all(options.path)? {
            let lock_options = LockOptions::for_branch(mount, options.branch)?;
            targets.push((mount, path, lock_options));
        }

        let mut reply = Reply::new(&self.results, "materialize", options.path);
        let call = reply.call();
        let mut lists = MaterializeLists::default();
        for (mount, path, lock_options) in targets {
            let result = LockedMount::lock_with(self, mount, lock_options).and_then(|locked| {
                let scope = locked.existing_scope(&path)?;
                locked.materialize(scope.drafts, options, &call, &mut lists)
            });
            if let Err(error) = result {
                if lists.changes.changed_nothing() && !error.is_unavailable() {
                    return Err(error);
                }
                lists.changes.skip(&mount.name, error);
            }
        }

        reply.fact("dry_run", options.dry_run);
        if lists.changes.changed_nothing() && !options.dry_run {
            reply.note("nothing on disk was changed");
        }
        lists.add_to(&mut reply);
        let interrupted = self.take_interrupted();
        Ok(Materialized {
            answer: reply.answer_with_lists(&interrupted),
            changes: lists.changes,
            left_on_disk: lists.left_on_disk,
            would_delete: lists.predicted.deleted,
            would_overwrite: lists.predicted.overwritten,
            would_create: lists.predicted.created,
            interrupted,
        })
    }
}

impl LockedMount<'_> {
    /// Materializes these drafts of the mount, and adds each to one of the `lists`.
    pub(super) fn materialize(
        &self,
        drafts: BTreeMap<RelPath, Draft>,
        options: &Materialize,
        call: &Call,
        lists: &mut MaterializeLists,
    ) -> Result<()> {
        let writers = Writers::default();
        let mut entries = Vec::new();
        let mut changes = Vec::new();
        // These paths are in order, because the drafts are.
        let mut merged_paths = Vec::new();
        for (path, recorded) in drafts {
            self.workspace
                .report_progress(Progress::Looked { files: 1 });
            let full_path = self.mount.full_path(&path);
            let state = match self.path_state_with(path, Some(recorded)) {
                Ok(state) => state,
                Err(Error::Unseen { cause, .. }) => {
                    let reason = format!("it could not be seen: {cause}");
                    lists.changes.skip(full_path, reason);
                    continue;
                }
                Err(error) => return Err(error),
            };
            if state.draft.is_none() {
                changes.extend(self.changes_to_end_if_on_disk(&state)?);
                continue;
            }

            match self.decide(&state, options, &writers) {
                Decision::Write => {
                    if !self.store_displaced(&state)? {
                        lists.changes.skip(full_path, StepError::Changed);
                        continue;
                    }
                    if state.is_merged() {
                        merged_paths.push(state.path.to_vec());
                    }
                    // The step removes the recorded draft, so the reconciled one is not recorded.
                    entries.push(self.plan_step(call, &state));
                    continue;
                }
                Decision::WouldWrite => lists.predicted.add(full_path, change_on_disk(&state)),
                Decision::LeaveOnDisk => lists.left_on_disk.push(full_path),
                Decision::Skip(reason) => lists.changes.skip(full_path, reason),
            }
            changes.extend(self.change_to_record(&state));
        }
        if options.dry_run {
            return Ok(());
        }

        let applied = self.apply_steps(entries, changes, options.force, &mut lists.changes)?;
        for entry in &applied {
            if merged_paths.binary_search(&entry.path).is_ok() {
                lists.changes.merged.push(self.full_path_of(entry));
            }
        }
        Ok(())
    }

    /// Decides about a path that has a draft.
    fn decide(&self, state: &PathState, options: &Materialize, writers: &Writers) -> Decision {
        if let Some(reason) = self.mount.why_protected(&state.path) {
            return Decision::Skip(reason.into());
        }
        if let Found::Obstacle(reason) = state.disk {
            return Decision::Skip(format!("conflict: on disk, {reason}"));
        }
        if let Some(conflict) = state.conflict()
            && !options.force
        {
            return Decision::Skip(format!("conflict: {}", plan::explain(conflict)));
        }
        let is_deletion = state.version().is_none();
        if is_deletion && !options.apply_deletions {
            return Decision::LeaveOnDisk;
        }
        if !options.dry_run {
            return Decision::Write;
        }

        // A real run makes these checks at the last moment, when it carries out the step.
        if let Some(twin) = self.twin_of(&state.path)
            && !(options.apply_deletions && self.has_pending_deletion(&twin))
        {
            return Decision::Skip(self.explain_twin(&twin));
        }
        if !options.force
            && let Some(snapshot) = state.disk.snapshot()
            && writers.hold_open(&snapshot.file)
        {
            return Decision::Skip(StepError::HeldOpen.to_string());
        }
        Decision::WouldWrite
    }

    fn has_pending_deletion(&self, path: &RelPath) -> bool {
        let state = self.path_state(path.clone());
        state.is_ok_and(|state| FileState::of(state.draft) == FileState::PendingDeletion)
    }

    fn plan_step(&self, call: &Call, state: &PathState) -> Entry {
        let metadata = state
            .disk
            .snapshot()
            .and_then(|snapshot| snapshot.file.metadata().ok());
        let step = Step {
            branch: self.branch.clone(),
            disk: change_on_disk(state),
            draft: Shift {
                before: state.recorded,
                after: None,
            },
            mode: metadata.map(|metadata| metadata.permissions().mode()),
            made_directories: 0,
            reverses: None,
        };
        Entry {
            call: call.clone(),
            path: state.path.to_vec(),
            state: StepState::Planned,
            step,
        }
    }

    /// Stores the file that is about to be displaced. A large file is read again for that, so this
    /// returns whether the file still had the content of its snapshot.
    fn store_displaced(&self, state: &PathState) -> Result<bool> {
        let Some(snapshot) = state.disk.snapshot() else {
            return Ok(true);
        };
        let store = &self.workspace.store;
        let stored = match &snapshot.bytes {
            Some(bytes) => store.put_content(bytes)?,
            None => store.put_content_from(&snapshot.file)?,
        };
        Ok(stored == snapshot.id)
    }
}

/// How the file changes when its draft is written.
fn change_on_disk(state: &PathState) -> Shift<Version> {
    Shift {
        before: state.disk.version(),
        after: state.version(),
    }
}

impl MaterializeLists {
    pub fn add_to(&self, reply: &mut Reply) {
        if !self.changes.deleted.is_empty() || !self.changes.overwritten.is_empty() {
            reply.note(
                "what was overwritten or deleted was stored first; \
                 `toolspool workspace undo` restores it",
            );
        }
        if !self.left_on_disk.is_empty() {
            reply.note("deletions need apply_deletions");
        }
        self.changes.add_to(reply);

        let optional_lists = [
            ("left_on_disk", &self.left_on_disk),
            ("would_delete", &self.predicted.deleted),
            ("would_overwrite", &self.predicted.overwritten),
            ("would_create", &self.predicted.created),
        ];
        for (key, paths) in optional_lists {
            if !paths.is_empty() {
                reply.list(key, paths);
            }
        }
    }
}
