//! `workspace_write`, and the checks that `workspace_edit` and `workspace_delete` share with it.

mod commit;
mod delete;
mod edit;

use std::io::Read;

pub use commit::Drafted;
use commit::NewDraft;
use toolspool_records::drafts::{Draft, Version};

use crate::disk::Found;
use crate::locked::{LockOptions, LockedMount, PathState, SeenVersion};
use crate::mount::Mount;
use crate::path::RelPath;
use crate::plan::Rewrite;
use crate::reply::Reply;
use crate::{Error, Result, Workspace};

impl Workspace {
    /// Drafts a whole file, on `branch` or else on the branch that the mount is on now.
    pub fn write(&self, path: &str, content: impl Read, branch: Option<&str>) -> Result<Drafted> {
        let (mount, asked) = self.locate_for_writing(path)?;
        let lock_options = LockOptions::for_branch(mount, branch)?;

        // The content may be slow to arrive, so it is stored before the mount is locked. Until the
        // lock is taken, `hold` prevents retention from removing the content.
        let hold = self.store.hold_contents()?;
        let content = self.store.put_content_from(content)?;
        let locked = LockedMount::lock_with(self, mount, lock_options)?;
        drop(hold);

        let state = locked.writable_state(&asked)?;
        locked.check_other_drafts_allow(&state.path)?;
        let new_draft = locked.plan_rewrite(&state, Some(content))?;
        let reply = Reply::new(&self.results, "workspace_write", Some(path));
        locked.commit_and_answer(&state, new_draft, Vec::new(), reply)
    }

    /// Locates a path, and refuses it at once if it may never be written.
    fn locate_for_writing(&self, path: &str) -> Result<(&Mount, RelPath)> {
        let (mount, relative) = self.locate(path)?;
        if let Some(reason) = mount.why_protected(&relative) {
            return Err(mount.refused(&relative, reason));
        }
        if path.ends_with('/') {
            return Err(mount.refused(&relative, "with a / at its end, it names a directory"));
        }
        Ok((mount, relative))
    }
}

impl LockedMount<'_> {
    /// The state of the file that `asked` leads to, if that file may be written.
    fn writable_state(&self, asked: &RelPath) -> Result<PathState> {
        let path = self.resolve(asked)?;
        if let Some(reason) = self.mount.why_protected(&path) {
            return Err(self.mount.refused(&path, reason));
        }
        let state = self.path_state(path)?;
        if let Found::Obstacle(reason) = state.disk {
            return Err(self.mount.refused(&state.path, reason));
        }
        Ok(state)
    }

    /// Refuses a file at `path` if the drafts would then need one name to be both a file and a
    /// directory.
    fn check_other_drafts_allow(&self, path: &RelPath) -> Result<()> {
        let is_file = |draft: Draft| draft.content.is_some();
        for ancestor in path.ancestors() {
            let draft = self.mount.ledger.draft(&self.branch, &ancestor)?;
            if draft.is_some_and(is_file) {
                let reason = "one of its directories is drafted as a file";
                return Err(self.mount.refused(path, reason));
            }
        }
        for (other_path, draft) in self.drafts(path)? {
            if other_path != *path && is_file(draft) {
                return Err(self.mount.refused(path, "it is a directory of drafts"));
            }
        }
        Ok(())
    }

    /// Plans the draft for a whole write or, if `content` is `None`, for a deletion.
    fn plan_rewrite(&self, state: &PathState, content: Version) -> Result<NewDraft> {
        let mut seen = self.seen(&state.path)?;
        // If someone else has put the draft's changes on disk, what the writer saw of that draft
        // is now an ancestor of disk.
        let draft_reached_disk = state.recorded.is_some() && state.draft.is_none();
        if draft_reached_disk
            && let Some(seen) = &mut seen
            && seen.branch == self.branch
        {
            seen.base = seen.content;
        }
        // A deletion needs no read before it, so its base may not be stored yet.
        if content.is_none()
            && let Some(snapshot) = state.disk.snapshot()
        {
            self.store_as_base(snapshot)?;
        }

        let rewrite = Rewrite {
            content,
            branch: &self.branch,
            seen: seen.as_ref(),
            draft: state.draft,
            disk: state.disk.version(),
        };
        let Some(planned) = rewrite.plan(self)? else {
            return Err(Error::UnreadDraft(self.mount.full_path(&state.path)));
        };
        Ok(NewDraft {
            draft: planned.draft,
            requested: content,
            seen: Some(SeenVersion {
                content,
                base: planned.writer_base,
            }),
        })
    }
}
