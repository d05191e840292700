//! `undo`: reversing the steps of one call in the journal.

use std::collections::BTreeSet;

use serde::Serialize;
use toolspool_records::ResultId;
use toolspool_records::drafts::{Call, Entry, Shift, Step, StepState};
use toolspool_results::Answer;

use super::log::where_stored;
use crate::disk::Found;
use crate::journal::touches_disk;
use crate::locked::LockedMount;
use crate::mount::Mount;
use crate::outcome::impl_into_answer;
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{DiskChanges, Error, PathReason, Result, Workspace};

/// The outcome of [`Workspace::undo`].
#[derive(Clone, Debug, Serialize)]
pub struct Undone {
    /// The answer for a model.
    pub answer: Answer,
    /// The id of the call that was undone.
    pub call: ResultId,
    /// What the undo did on disk. For example, a file that the undone call created is `deleted`.
    pub changes: DiskChanges,
    /// The paths whose drafts are back.
    pub drafts_restored: Vec<String>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Undone);

impl Workspace {
    /// Reverses a call that changed disk or discarded a draft: the call with this id, or else the
    /// last one. A file that has changed again since is left as it is.
    pub fn undo(&self, call: Option<&ResultId>) -> Result<Undone> {
        let last_call = self.recover_and_find_last_call()?;
        let target = call.cloned().or(last_call).ok_or(Error::NothingToUndo)?;

        let mut reply = Reply::new(&self.results, "undo", Some(target.as_str()));
        let mut changes = DiskChanges::default();
        let mut drafts_restored = Vec::new();
        for mount in self.mounts.iter() {
            match self.undo_in_mount(mount, &target, &reply, &mut changes) {
                Ok(restored) => drafts_restored.extend(restored),
                Err(error) => changes.skip(&mount.name, error),
            }
        }
        if drafts_restored.is_empty() && changes.changed_nothing() {
            return Err(not_undone(&target, &changes.skipped));
        }

        reply.fact("undone", target.as_str());
        if !changes.changed_nothing() && !drafts_restored.is_empty() {
            reply.note(
                "the drafts are back too: materialize writes them again, \
                 and sync with a path and discard drops them",
            );
        }
        changes.add_to(&mut reply);
        reply.list("drafts_restored", &drafts_restored);
        let interrupted = self.take_interrupted();
        Ok(Undone {
            answer: reply.answer_with_lists(&interrupted),
            call: target,
            changes,
            drafts_restored,
            interrupted,
        })
    }

    /// Finds the newest call, over all mounts, that has a step left to undo. Each mount is locked
    /// and thereby recovered first, because a crash may have interrupted that very call.
    fn recover_and_find_last_call(&self) -> Result<Option<ResultId>> {
        let mut last = None;
        for mount in self.mounts.iter() {
            let _locked = match LockedMount::lock(self, mount) {
                Ok(locked) => Some(locked),
                Err(error) if error.is_unavailable() => None,
                Err(error) => return Err(error),
            };
            last = last.max(mount.ledger.last_undoable()?);
        }
        Ok(last.map(|(_rank, id)| id))
    }

    /// Returns the paths whose drafts are back.
    fn undo_in_mount(
        &self,
        mount: &Mount,
        target: &ResultId,
        reply: &Reply,
        changes: &mut DiskChanges,
    ) -> Result<Vec<String>> {
        // A mount that the call did not touch may be unavailable, and must not count as skipped.
        if undoable_steps(mount, target)?.is_empty() {
            return Ok(Vec::new());
        }
        LockedMount::lock(self, mount)?.undo(target, &reply.call(), changes)
    }
}

impl LockedMount<'_> {
    /// Reverses the steps of `target` as steps of `call`. Returns the paths whose drafts are back.
    fn undo(
        &self,
        target: &ResultId,
        call: &Call,
        changes: &mut DiskChanges,
    ) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        let mut made_directories = BTreeSet::new();
        // These paths are in order, because the steps of a call are.
        let mut paths_with_draft = Vec::new();
        for Entry { path, step, .. } in undoable_steps(self.mount, target)? {
            let path = RelPath::from_bytes(path);
            let draft_now = self.mount.ledger.draft(&step.branch, &path)?;
            let is_draft_unchanged = draft_now == step.draft.after;
            if let Some(reason) = self.why_not_undoable(&path, &step, is_draft_unchanged) {
                let reason = reason + &self.where_displaced(&step);
                changes.skip(self.mount.full_path(&path), reason);
                continue;
            }

            made_directories.extend(path.ancestors().take(step.made_directories));
            if is_draft_unchanged {
                paths_with_draft.push(path.to_vec());
            }
            entries.push(Entry {
                call: call.clone(),
                path: path.to_vec(),
                state: StepState::Planned,
                step: reversed_step(step, target),
            });
        }

        let applied = self.apply_steps(entries, Vec::new(), false, changes)?;
        // The innermost directories go first. One that has gained other files cannot be removed.
        for directory in made_directories.iter().rev() {
            let _ = self.root.remove_directory(directory);
        }
        let restored = applied
            .iter()
            .filter(|entry| paths_with_draft.binary_search(&entry.path).is_ok())
            .map(|entry| self.full_path_of(entry));
        Ok(restored.collect())
    }

    /// The reason why a step cannot be undone, or `None` if it can.
    fn why_not_undoable(
        &self,
        path: &RelPath,
        step: &Step,
        is_draft_unchanged: bool,
    ) -> Option<String> {
        if !touches_disk(step) {
            if is_draft_unchanged {
                return None;
            }
            return Some("it has another draft by now".into());
        }
        if let Some(reason) = self.mount.why_protected(path) {
            return Some(reason.into());
        }
        let on_disk = match self.read_disk(path) {
            Ok(on_disk) => on_disk,
            Err(error) => return Some(error.to_string()),
        };
        if matches!(on_disk, Found::Obstacle(_)) || on_disk.version() != step.disk.after {
            return Some("it has changed again since".into());
        }
        None
    }

    /// Says where the store has the file or the draft that a step displaced.
    fn where_displaced(&self, step: &Step) -> String {
        let earlier_draft = step.draft.before.and_then(|draft| draft.content);
        match step.disk.before.or(earlier_draft) {
            Some(id) => where_stored(&self.workspace.store.path_of_content(id)),
            None => String::new(),
        }
    }
}

fn undoable_steps(mount: &Mount, call: &ResultId) -> Result<Vec<Entry>> {
    let mut entries = mount.ledger.steps_of(call)?;
    entries.retain(|entry| entry.state == StepState::Done);
    Ok(entries)
}

/// The step that undoes `step`, which belongs to the call `target`.
fn reversed_step(step: Step, target: &ResultId) -> Step {
    Step {
        disk: reversed(step.disk),
        draft: reversed(step.draft),
        made_directories: 0,
        reverses: Some(target.clone()),
        ..step
    }
}

fn reversed<T>(shift: Shift<T>) -> Shift<T> {
    Shift {
        before: shift.after,
        after: shift.before,
    }
}

fn not_undone(target: &ResultId, skipped: &[PathReason]) -> Error {
    let reasons = if skipped.is_empty() {
        "it has nothing left to undo in these mounts".to_owned()
    } else {
        let reasons: Vec<_> = skipped.iter().map(ToString::to_string).collect();
        reasons.join("; ")
    };
    Error::NotUndone {
        call: target.to_string(),
        reasons,
    }
}
