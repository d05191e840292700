//! `workspace_edit`: drafting a literal replacement.

use toolspool_records::drafts::Draft;

use super::commit::{Drafted, NewDraft};
use crate::locked::{LockOptions, LockedMount, PathState};
use crate::plan::{self, MAX_TEXT_BYTES};
use crate::reply::Reply;
use crate::{Edit, Error, Mismatch, Result, Workspace};

impl Workspace {
    /// Drafts a replacement in the file as it is now, on `branch` or else on the branch that the
    /// mount is on now. An edit shows nothing of the file, so no whole write is built on it.
    pub fn edit(&self, path: &str, edit: Edit, branch: Option<&str>) -> Result<Drafted> {
        let (mount, asked) = self.locate_for_writing(path)?;
        let lock_options = LockOptions::for_branch(mount, branch)?;
        let locked = LockedMount::lock_with(self, mount, lock_options)?;
        let target = locked.spelling_to_change(locked.resolve(&asked)?)?;
        let state = locked.writable_state(target)?;

        let edited = match locked.bytes_to_edit(&state)? {
            Some(bytes) => edit.apply(&bytes),
            None => Err(Mismatch::TooLarge),
        };
        let edited = edited.map_err(|mismatch| Error::Edit {
            path: mount.full_path(&state.path),
            mismatch,
        })?;
        let id = self.store.put_content(&edited.text)?;
        let draft = Draft {
            content: Some(id),
            base: state.disk.version(),
            conflict: None,
        };
        let new_draft = NewDraft {
            draft: plan::outstanding(draft, draft.base),
            requested: Some(id),
            record: None,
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
}
