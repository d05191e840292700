//! `workspace_write`, and the checks that `workspace_edit` and `workspace_delete` share with it.

mod commit;
mod delete;
mod edit;
mod rewrite;

use std::io::Read;

pub use commit::Drafted;
use toolspool_records::drafts::Draft;

use crate::disk::Found;
use crate::locked::{LockOptions, LockedMount, PathState};
use crate::mount::Mount;
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{Result, Workspace, plan};

/// The options of [`Workspace::write_with`] and [`Workspace::delete_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions<'a> {
    /// The id in the receipt of the read or the write of this file that the call is built on, or
    /// the start of that id. Whatever has changed since is kept.
    ///
    /// Without it, the call is taken to be built on the oldest version that its writer may have,
    /// because several agents may share one reader.
    pub based_on: Option<&'a str>,
    /// Whether a write may replace what its read did not show, or showed only as escapes.
    pub replace_unread: bool,
    /// The branch that the call is for. The default is the branch that the mount is on now.
    pub branch: Option<&'a str>,
}

impl Workspace {
    /// Drafts a whole file, on `branch` or else on the branch that the mount is on now.
    pub fn write(&self, path: &str, content: impl Read, branch: Option<&str>) -> Result<Drafted> {
        let options = WriteOptions {
            branch,
            ..WriteOptions::default()
        };
        self.write_with(path, content, &options)
    }

    /// Like [`Self::write`], with all options.
    pub fn write_with(
        &self,
        path: &str,
        content: impl Read,
        options: &WriteOptions,
    ) -> Result<Drafted> {
        let (mount, asked) = self.locate_for_writing(path)?;
        let lock_options = LockOptions::for_branch(mount, options.branch)?;

        // The content may be slow to arrive, so it is stored before the mount is locked. Until the
        // lock is taken, `hold` prevents retention from removing the content.
        let hold = self.store.hold_contents()?;
        let content = self.store.put_content_from(content)?;
        let locked = LockedMount::lock_with(self, mount, lock_options)?;
        drop(hold);

        let mut reply = Reply::new(&self.results, "workspace_write", Some(path));
        let mut target = locked.resolve(&asked)?;
        // Another spelling of a file's name may be the first half of a rename, so it is kept.
        match locked.twin_of(&target) {
            Some(twin) => reply.note(locked.explain_twin(&twin)),
            None => target = locked.spelling_to_change(target)?,
        }
        let state = locked.writable_state(target)?;
        locked.check_other_drafts_allow(&state.path)?;
        let new_draft = locked.plan_rewrite(&state, Some(content), options, &mut reply)?;
        if let Some(text) = locked.stored_text(content)?
            && let Some(on_disk) = state.disk.snapshot().and_then(|file| file.text())
        {
            for words in plan::dropped_conventions(on_disk, &text) {
                reply.note(words);
            }
        }

        let mut changes = Vec::new();
        if options.replace_unread
            && let Some(discarded) = state.draft
        {
            changes.push(locked.discard_for(&state, discarded, &new_draft, &mut reply));
        }
        let discarded_draft = !changes.is_empty();
        let mut drafted = locked.commit_and_answer(&state, new_draft, changes, reply)?;
        drafted.discarded_draft = discarded_draft;
        Ok(drafted)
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
    /// `path` itself if it has a draft, and otherwise `path` as disk spells it.
    fn spelling_to_change(&self, path: RelPath) -> Result<RelPath> {
        match self.mount.ledger.draft(&self.branch, &path)? {
            Some(_) => Ok(path),
            None => Ok(self.root.spelling(&path)),
        }
    }

    /// The state of a path whose symlinks have been followed, if that path may be written.
    fn writable_state(&self, path: RelPath) -> Result<PathState> {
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
}
