//! `workspace_edit`: drafting a literal replacement.

use toolspool_records::drafts::{ContentId, Draft, Seen};

use super::commit::{Drafted, NewDraft};
use crate::locked::{LockOptions, LockedMount, PathState, SeenVersion};
use crate::plan::MAX_TEXT_BYTES;
use crate::reply::Reply;
use crate::{Edit, Error, Mismatch, Result, Workspace};

impl Workspace {
    /// Drafts a replacement in the file as it is now, on `branch` or else on the branch that the
    /// mount is on now.
    pub fn edit(&self, path: &str, edit: Edit, branch: Option<&str>) -> Result<Drafted> {
        let (mount, asked) = self.locate_for_writing(path)?;
        let lock_options = LockOptions::for_branch(mount, branch)?;
        let locked = LockedMount::lock_with(self, mount, lock_options)?;
        let state = locked.writable_state(&asked)?;

        let edited = match locked.bytes_to_edit(&state)? {
            Some(bytes) => edit.apply(&bytes),
            None => Err(Mismatch::TooLarge),
        };
        let edited = edited.map_err(|mismatch| Error::Edit {
            path: mount.full_path(&state.path),
            mismatch,
        })?;
        let id = self.store.put_content(&edited.text)?;
        let new_draft = NewDraft {
            draft: Draft {
                content: Some(id),
                base: state.disk.version(),
                conflict: None,
            },
            requested: Some(id),
            seen: locked.seen_after_edit(&state, edit, id)?,
        };

        let mut reply = Reply::new(&self.results, "workspace_edit", Some(path));
        reply.fact("replaced", edited.replaced);
        let mut drafted = locked.commit_and_answer(&state, new_draft, Vec::new(), reply)?;
        drafted.replaced = edited.replaced;
        Ok(drafted)
    }
}

impl LockedMount<'_> {
    /// The bytes of the draft, or else of the file on disk. Returns `None` if there are too many.
    fn bytes_to_edit(&self, state: &PathState) -> Result<Option<Vec<u8>>> {
        let Some(draft) = state.draft else {
            let Some(snapshot) = state.disk.snapshot() else {
                return Err(self.mount.not_found(&state.path));
            };
            self.store_as_base(snapshot)?;
            return Ok(snapshot.bytes.clone());
        };
        if draft.conflict.is_some() {
            return Err(Error::InConflict(self.mount.full_path(&state.path)));
        }
        let Some(id) = draft.content else {
            return Err(Error::PendingDeletion(self.mount.full_path(&state.path)));
        };
        // Opening the content first makes a missing one an error. It would otherwise be reported as
        // too large.
        let store = &self.workspace.store;
        store.open_content(id)?;
        Ok(store.content(id, MAX_TEXT_BYTES)?)
    }

    /// The version that the reader knows after an edit that gave `edited`, or `None` if the record
    /// should not change.
    ///
    /// An edit shows the reader nothing of the file. So the version that they know gains the edit,
    /// but not the changes that they have missed. A later whole write would otherwise erase those.
    fn seen_after_edit(
        &self,
        state: &PathState,
        edit: Edit,
        edited: ContentId,
    ) -> Result<Option<SeenVersion>> {
        match self.seen(&state.path)? {
            Some(seen) if seen.content == state.version() => Ok(Some(SeenVersion {
                content: Some(edited),
                base: state.disk.version(),
            })),
            Some(seen) if self.descends_from(&seen) => self.edit_seen_version(&seen, edit),
            _ => Ok(None),
        }
    }

    /// Applies an edit to the older version that the reader saw, if it applies there.
    fn edit_seen_version(&self, seen: &Seen, edit: Edit) -> Result<Option<SeenVersion>> {
        let Some(id) = seen.content else {
            return Ok(None);
        };
        let Some(text) = self.stored_text(id)? else {
            return Ok(None);
        };
        let Ok(edited) = edit.apply(&text) else {
            return Ok(None);
        };
        Ok(Some(SeenVersion {
            content: Some(self.workspace.store.put_content(&edited.text)?),
            base: seen.base,
        }))
    }
}
