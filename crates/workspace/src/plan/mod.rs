//! What to do with a base, a disk and a draft. Nothing here touches a file or the store.

mod edit;
mod merge;

pub use edit::Mismatch;
pub(crate) use edit::Replacement;
pub(crate) use merge::{Clash, both_sides, merge, with_changes_in};
use toolspool_records::drafts::{Conflict, ContentId, Draft, Seen, Version};

/// Merging and editing hold a text in memory several times over. No one edits a larger file by lines.
pub(crate) const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Whether these bytes can be merged and edited by lines.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none()
}

/// Merges contents that are known by their ids.
pub(crate) trait Merger {
    type Error;

    fn merge_texts(
        &self,
        base: ContentId,
        sides: [ContentId; 2],
    ) -> Result<Merged<ContentId>, Self::Error>;

    /// One version with the changes that two made to `base`.
    fn merge(
        &self,
        base: Version,
        ours: Version,
        theirs: Version,
    ) -> Result<Merged<Version>, Self::Error> {
        Ok(match (base, ours, theirs) {
            _ if theirs == base || theirs == ours => Ok(ours),
            _ if ours == base => Ok(theirs),
            (Some(base), Some(ours), Some(theirs)) => {
                self.merge_texts(base, [ours, theirs])?.map(Some)
            }
            (None, ..) => Err(Conflict::Created),
            (_, None, _) => Err(Conflict::Deleted),
            (.., None) => Err(Conflict::Gone),
        })
    }
}

pub(crate) type Merged<T> = Result<T, Conflict>;

/// Brings a draft up to date with disk. What comes back is in conflict, or has `disk` as its base; `None` means that
/// disk has all that the draft had to say.
pub(crate) fn reconcile<M: Merger>(
    draft: Draft,
    disk: Version,
    merger: &M,
) -> Result<Option<Draft>, M::Error> {
    if draft.content == disk {
        return Ok(None);
    }
    if draft.conflict.is_some() {
        return Ok(Some(draft));
    }
    Ok(match merger.merge(draft.base, draft.content, disk)? {
        Ok(content) => (content != disk).then_some(Draft {
            content,
            base: disk,
            conflict: None,
        }),
        Err(conflict) => Some(Draft {
            conflict: Some(conflict),
            ..draft
        }),
    })
}

/// A whole-file write or, with no content, a deletion.
pub(crate) struct Rewrite<'a> {
    pub content: Version,
    pub branch: &'a str,
    /// What the writer has in mind, which `content` is taken to be built on.
    pub seen: Option<&'a Seen>,
    /// Reconciled with `disk`.
    pub draft: Option<Draft>,
    pub disk: Version,
}

impl Rewrite<'_> {
    /// The new draft, and the version on disk that the writer's own text comes from. `None` if the draft has changes
    /// that the writer has not seen and would erase.
    pub fn plan<M: Merger>(&self, merger: &M) -> Result<Option<(Draft, Version)>, M::Error> {
        let Self { content, disk, .. } = *self;
        let on = |base, conflict| {
            Some((
                Draft {
                    content,
                    base,
                    conflict,
                },
                base,
            ))
        };
        let (draft, seen) = match (self.draft, self.seen) {
            // Deleting a file does not presume to know what is in it.
            (_, None) if content.is_none() => {
                return Ok(self
                    .draft
                    .map_or(on(disk, None), |draft| on(draft.base, draft.conflict)));
            }
            // Nor does it rest on a time when there was no file.
            (None, Some(Seen { base: None, .. })) if content.is_none() => {
                return Ok(on(disk, None));
            }
            (None, None) => return Ok(on(None, disk.map(|_| Conflict::Unread))),
            (None, Some(seen)) => {
                return Ok(on(
                    if seen.content == disk {
                        disk
                    } else {
                        seen.base
                    },
                    None,
                ));
            }
            (Some(draft), _) if draft.content == content && draft.conflict.is_none() => {
                return Ok(on(draft.base, None));
            }
            (Some(_), None) => return Ok(None),
            (Some(draft), Some(seen)) => (draft, seen),
        };
        if seen.content == draft.content {
            let resolves = seen.both_sides && draft.conflict.is_some();
            return Ok(if resolves {
                on(seen.base, None)
            } else {
                on(draft.base, draft.conflict)
            });
        }
        // What was drafted on another branch is no ancestor of this draft, but what both started from is.
        let ancestor = if seen.branch == self.branch {
            seen.content
        } else {
            seen.base
        };
        Ok(match merger.merge(ancestor, content, draft.content)? {
            Ok(content) => Some((Draft { content, ..draft }, seen.base)),
            // All that the writer has missed came from disk, and is still there: the clash is with disk.
            Err(_) if merger.merge(seen.base, ancestor, draft.base)? == Ok(draft.content) => {
                on(seen.base, None)
            }
            Err(_) => None,
        })
    }
}

/// A conflict in words.
pub(crate) fn explain(conflict: Conflict) -> &'static str {
    match conflict {
        Conflict::Unread => "the file on disk was not read before it was written",
        Conflict::Created => "a file of this name was also created on disk",
        Conflict::SamePlace => "disk changed in the same place as the draft",
        Conflict::Unmergeable => "disk changed too, and the file is binary or too large to merge",
        Conflict::Gone => "the file is gone from disk",
        Conflict::Deleted => "the file that is to be deleted changed on disk",
        Conflict::Obstructed => "something that is not a regular file is in the way on disk",
    }
}
