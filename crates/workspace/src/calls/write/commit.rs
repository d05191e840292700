//! The end of every write, edit and deletion: committing the draft and answering.

use std::collections::BTreeMap;

use serde::Serialize;
use toolspool_records::ResultId;
use toolspool_records::drafts::{Change, Conflict, Draft, News, Version};
use toolspool_results::Answer;

use crate::calls::materialize::MaterializeLists;
use crate::locked::{LockedMount, PathState};
use crate::outcome::impl_into_answer;
use crate::path::RelPath;
use crate::plan::Merger;
use crate::reply::Reply;
use crate::{Access, DiskChanges, FileState, Materialize, PathReason, Result, plan};

/// The outcome of [`write`](crate::Workspace::write), [`edit`](crate::Workspace::edit) and
/// [`delete`](crate::Workspace::delete).
#[derive(Clone, Debug, Serialize)]
pub struct Drafted {
    /// The answer for a model.
    pub answer: Answer,
    /// The file's path as `NAME/relative`, after following symlinks.
    pub path: String,
    /// The branch that the call was made on.
    pub branch: String,
    /// How the file differs from disk now. It is clean if disk has the change already, or if the
    /// mount has materialized the change at once.
    pub state: FileState,
    /// The kind of conflict, if the draft is in conflict.
    pub conflict: Option<Conflict>,
    /// Whether the file had changed since the writer read it, and both changes were merged.
    pub merged: bool,
    /// The number of matches that an edit replaced. It is zero for a write or a deletion.
    pub replaced: usize,
    /// Whether a deletion, or a write with `replace_unread`, discarded the file's draft. An undo
    /// brings that draft back.
    pub discarded_draft: bool,
    /// What happened on disk, if the mount materializes each edit at once.
    pub changes: Option<DiskChanges>,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Drafted);

/// What a write, an edit or a deletion leads to.
pub(super) struct NewDraft {
    /// The draft, reconciled with disk. It is `None` if disk has the change already.
    pub draft: Option<Draft>,
    /// The content that the writer asked for, before any merge.
    pub requested: Version,
    /// The change that records which version the writer has from now on.
    pub record: Option<Change>,
}

impl LockedMount<'_> {
    /// Commits a draft together with `changes`, and materializes it if the mount does that. Then
    /// releases the lock and answers.
    pub(super) fn commit_and_answer(
        self,
        state: &PathState,
        new_draft: NewDraft,
        changes: Vec<Change>,
        mut reply: Reply,
    ) -> Result<Drafted> {
        self.commit_draft(state, &new_draft, changes)?;
        let draft = new_draft.draft;

        let path = self.mount.full_path(&state.path);
        let branch = self.branch.clone();
        let merged = draft.is_some_and(|draft| draft.content != new_draft.requested);
        reply.field("path", &path);
        reply.fact("branch", &branch);
        if merged {
            reply.note(format_args!(
                "{path} changed since you read it; both changes were merged"
            ));
        }

        let mut file_state = FileState::of(draft);
        let mut disk_changes = None;
        if self.mount.access == Access::AutoMaterialize {
            disk_changes = Some(self.materialize_at_once(&state.path, draft, &mut reply));
        }
        let can_be_written = matches!(file_state, FileState::Draft | FileState::PendingDeletion);
        if can_be_written && let Some(disk_changes) = &disk_changes {
            // The lists in the reply say what became of the draft, so the reply gives no state.
            if disk_changes.skipped.is_empty() {
                file_state = FileState::Clean;
            }
        } else {
            let is_as_on_disk = new_draft.requested == state.disk.version();
            reply.fact("state", file_state);
            reply.note(describe(&path, draft, is_as_on_disk));
        }

        let workspace = self.workspace;
        drop(self);
        let interrupted = workspace.take_interrupted();
        Ok(Drafted {
            answer: reply.answer_with_lists(&interrupted),
            path,
            branch,
            state: file_state,
            conflict: draft.and_then(|draft| draft.conflict),
            merged,
            replaced: 0,
            discarded_draft: false,
            changes: disk_changes,
            interrupted,
        })
    }

    /// The change that journals a draft which is replaced unread, so that an undo brings it back.
    pub(super) fn discard_for(
        &self,
        state: &PathState,
        discarded: Draft,
        replacement: &NewDraft,
        reply: &mut Reply,
    ) -> Change {
        let mut call = reply.call();
        if self.mount.access == Access::AutoMaterialize {
            // The journal has one step for each call and path. This call needs that step for
            // changing the file, so the discard is journaled as a call of its own.
            call.id = ResultId::random();
        }
        reply.note("its draft was stored first; `toolspool workspace undo` brings it back");
        self.discard_change(call, &state.path, discarded, replacement.draft)
    }

    fn commit_draft(
        &self,
        state: &PathState,
        new_draft: &NewDraft,
        mut changes: Vec<Change>,
    ) -> Result<()> {
        changes.extend(self.changes_to_end_if_on_disk(state)?);
        changes.push(Change::Draft {
            branch: self.branch.clone(),
            path: state.path.to_vec(),
            draft: self.with_changes_on_disk(state, new_draft.draft)?,
        });
        changes.push(Change::Track {
            path: state.path.to_vec(),
            news: News::Found(state.disk.version()),
        });
        changes.extend(new_draft.record.clone());
        self.commit(&changes)
    }

    /// The draft to record for `new`. If disk has some of the earlier draft's changes and `new`
    /// leaves them as they are, they stay drafted.
    fn with_changes_on_disk(&self, state: &PathState, new: Option<Draft>) -> Result<Option<Draft>> {
        let disk = state.disk.version();
        let Some(earlier) = state.reconciled else {
            return Ok(new);
        };
        let has_conflict =
            earlier.conflict.is_some() || new.is_some_and(|new| new.conflict.is_some());
        if has_conflict || earlier.base == disk {
            return Ok(new);
        }
        let content = new.map_or(disk, |new| new.content);
        if self.merge(earlier.base, content, disk)? != Ok(content) {
            return Ok(new);
        }
        Ok(Some(Draft { content, ..earlier }))
    }

    /// Materializes one path, and adds the lists to `reply`. The draft is committed by now, so a
    /// failure counts as a skipped file and is not an error.
    fn materialize_at_once(
        &self,
        path: &RelPath,
        draft: Option<Draft>,
        reply: &mut Reply,
    ) -> DiskChanges {
        let options = Materialize {
            apply_deletions: true,
            ..Materialize::default()
        };
        let mut lists = MaterializeLists::default();
        let result = self
            .drafts_to_write_at_once(path, draft)
            .and_then(|drafts| self.materialize(drafts, &options, &reply.call(), &mut lists));
        if let Err(error) = result {
            lists.changes.skip(self.mount.full_path(path), error);
        }
        lists.add_to(reply);
        lists.changes
    }

    /// The draft of `path`, and for a deletion any draft that has been waiting for the name.
    fn drafts_to_write_at_once(
        &self,
        path: &RelPath,
        draft: Option<Draft>,
    ) -> Result<BTreeMap<RelPath, Draft>> {
        let is_deletion = draft.is_some_and(|draft| draft.content.is_none());
        if !is_deletion {
            let recorded = self.mount.ledger.draft(&self.branch, path)?;
            return Ok(recorded
                .map(|draft| (path.clone(), draft))
                .into_iter()
                .collect());
        }
        let folded = path.folded();
        let mut drafts = self.drafts(&RelPath::default())?;
        drafts.retain(|other, _| {
            other == path || (other.folded() == folded && self.twin_of(other).is_some())
        });
        Ok(drafts)
    }
}

/// Says what the writer's change has led to. `is_as_on_disk` says that the writer asked for exactly
/// what disk has.
fn describe(path: &str, draft: Option<Draft>, is_as_on_disk: bool) -> String {
    let Some(draft) = draft else {
        if is_as_on_disk {
            return format!("{path} is as on disk; there is nothing to materialize");
        }
        return format!(
            "{path} has no change that disk lacks, and disk has changed since you read it"
        );
    };
    if let Some(conflict) = draft.conflict {
        let reason = plan::explain(conflict);
        format!("{path} is drafted, but in conflict: {reason}. Read it to see both sides")
    } else if draft.content.is_none() {
        format!("{path} stays on disk until materialize with apply_deletions")
    } else {
        format!("{path} is drafted, and not on disk until materialize")
    }
}
