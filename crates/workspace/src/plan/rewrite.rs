//! Choosing the base of a whole write or a deletion, so that it erases nothing unseen.

use toolspool_records::drafts::{Conflict, Draft, Seen, Version};

use super::Merger;

/// A write of a whole file, or a deletion.
pub(crate) struct Rewrite<'a> {
    /// The new content. It is `None` for a deletion.
    pub content: Version,
    pub branch: &'a str,
    /// The version of the file that the new content is taken to be built on.
    pub seen: Option<&'a Seen>,
    /// The file's present draft, reconciled with `disk`.
    pub draft: Option<Draft>,
    pub disk: Version,
}

/// The draft that a [`Rewrite`] leads to.
pub(crate) struct PlannedDraft {
    pub draft: Draft,
    /// The version on disk that the writer's own text is built on. It differs from the draft's base
    /// only if that text was merged with changes in the present draft.
    pub writer_base: Version,
}

impl Rewrite<'_> {
    /// Plans the new draft. Returns `None` if the present draft has changes that the writer has not
    /// seen and would erase.
    pub fn plan<M: Merger>(&self, merger: &M) -> Result<Option<PlannedDraft>, M::Error> {
        let Some(draft) = self.draft else {
            return Ok(Some(self.plan_without_draft()));
        };
        // A file may be deleted without being read.
        if self.is_deletion() && self.seen.is_none() {
            return Ok(Some(self.built_on(draft.base, draft.conflict)));
        }
        if draft.content == self.content && draft.conflict.is_none() {
            return Ok(Some(self.built_on(draft.base, None)));
        }
        let Some(seen) = self.seen else {
            return Ok(None);
        };
        if seen.content != draft.content {
            return self.merge_with_draft(draft, seen, merger);
        }

        let resolves_conflict = seen.both_sides && draft.conflict.is_some();
        if resolves_conflict {
            Ok(Some(self.built_on(seen.base, None)))
        } else {
            Ok(Some(self.built_on(draft.base, draft.conflict)))
        }
    }

    fn plan_without_draft(&self) -> PlannedDraft {
        match self.seen {
            // A file may be deleted without being read.
            None if self.is_deletion() => self.built_on(self.disk, None),
            None if self.disk.is_some() => self.built_on(None, Some(Conflict::Unread)),
            None => self.built_on(None, None),
            // The writer last saw no file, so the deletion must mean the file that is there now.
            Some(seen) if self.is_deletion() && seen.base.is_none() => {
                self.built_on(self.disk, None)
            }
            Some(seen) if seen.content == self.disk => self.built_on(self.disk, None),
            Some(seen) => self.built_on(seen.base, None),
        }
    }

    /// Plans a write over a draft that has changed since the writer saw the file.
    fn merge_with_draft<M: Merger>(
        &self,
        draft: Draft,
        seen: &Seen,
        merger: &M,
    ) -> Result<Option<PlannedDraft>, M::Error> {
        // A draft of another branch is not an ancestor of this draft, but its base is.
        let ancestor = if seen.branch == self.branch {
            seen.content
        } else {
            seen.base
        };
        if let Ok(content) = merger.merge(ancestor, self.content, draft.content)? {
            return Ok(Some(PlannedDraft {
                draft: Draft { content, ..draft },
                writer_base: seen.base,
            }));
        }

        // If all that the writer missed came from disk, disk still has it. The draft can then be
        // replaced, and the conflict is with disk.
        let ancestor_with_disk_changes = merger.merge(seen.base, ancestor, draft.base)?;
        if ancestor_with_disk_changes == Ok(draft.content) {
            return Ok(Some(self.built_on(seen.base, None)));
        }
        Ok(None)
    }

    fn is_deletion(&self) -> bool {
        self.content.is_none()
    }

    /// A draft of the new content exactly as it was given.
    fn built_on(&self, base: Version, conflict: Option<Conflict>) -> PlannedDraft {
        PlannedDraft {
            draft: Draft {
                content: self.content,
                base,
                conflict,
            },
            writer_base: base,
        }
    }
}
