//! `workspace_delete`: drafting the deletion of a file.

use super::WriteOptions;
use super::commit::Drafted;
use crate::locked::{LockOptions, LockedMount};
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{Access, Result, Workspace};

impl Workspace {
    /// Drafts the deletion of a regular file, on `branch` or else on the branch that the mount is
    /// on now. If the file had a draft, an undo brings that draft back.
    pub fn delete(&self, path: &str, branch: Option<&str>) -> Result<Drafted> {
        let options = WriteOptions {
            branch,
            ..WriteOptions::default()
        };
        self.delete_with(path, &options)
    }

    /// Like [`Self::delete`], with all options.
    pub fn delete_with(&self, path: &str, options: &WriteOptions) -> Result<Drafted> {
        let (mount, asked) = self.locate_for_writing(path)?;
        let lock_options = LockOptions::for_branch(mount, options.branch)?;
        let locked = LockedMount::lock_with(self, mount, lock_options)?;
        locked.refuse_symlink(&asked)?;
        let state = locked.writable_state(locked.resolve(&asked)?)?;
        if state.draft.is_none() && state.disk.version().is_none() {
            if locked.twin_of(&state.path).is_some() {
                return Err(mount.refused(&state.path, "disk has it only in another spelling"));
            }
            return Err(mount.not_found(&state.path));
        }

        let mut reply = Reply::new(&self.results, "workspace_delete", Some(path));
        let new_draft = locked.plan_rewrite(&state, None, options, &mut reply)?;
        let is_auto = mount.access == Access::AutoMaterialize;
        let discarded = state.draft.filter(|draft| draft.content.is_some());
        let mut changes = Vec::new();
        if let Some(discarded) = discarded {
            changes.push(locked.discard_for(&state, discarded, &new_draft, &mut reply));
        }
        // On a mount that materializes at once, `deleted` is the list of files deleted from disk.
        if !is_auto {
            reply.fact("deleted", true);
        }
        reply.mark_kept_fields(&["path", "deleted"]);

        let mut drafted = locked.commit_and_answer(&state, new_draft, changes, reply)?;
        drafted.discarded_draft = discarded.is_some();
        Ok(drafted)
    }
}

impl LockedMount<'_> {
    /// Refuses a path whose last name is a symlink. Following it would delete the link's target.
    fn refuse_symlink(&self, asked: &RelPath) -> Result<()> {
        if asked.is_empty() {
            return Ok(());
        }
        let path = self.resolve(&asked.directory())?.join(asked.name());
        let leads_to_itself = self.resolve(&path).is_ok_and(|target| target == path);
        if !leads_to_itself {
            let reason = "it is a symlink, and the workspace deletes only regular files";
            return Err(self.mount.refused(asked, reason));
        }
        Ok(())
    }
}
