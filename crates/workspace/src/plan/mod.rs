//! Deciding what to do with a base, a disk and a draft. Nothing here touches a file or the store
//! itself. Contents are known by their ids, and the caller supplies a [`Merger`] to merge them.

mod diff;
mod edit;
mod history;
mod likeness;
mod merge;
mod rewrite;

pub(crate) use edit::dropped_conventions;
pub use edit::{Edit, Mismatch};
pub(crate) use history::{Basis, History};
pub(crate) use likeness::{is_made_from, keeps_unshown_lines};
pub(crate) use merge::{Clash, has_markers, merge_written, rebase, with_markers};
pub(crate) use rewrite::Rewrite;
use toolspool_records::drafts::{Conflict, ContentId, Draft, Version};

/// Merging and editing hold a text in memory several times over, so the text has a maximum size.
/// Nobody edits a larger file by lines.
pub(crate) const MAX_TEXT_BYTES: u64 = 16 << 20;

/// The result of a merge, or the reason why there is none.
pub(crate) type Merged<T> = Result<T, Conflict>;

/// Whether these bytes can be merged and edited by lines.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    memchr::memchr(0, bytes).is_none()
}

/// Merges contents that are known by their ids.
pub(crate) trait Merger {
    type Error;

    /// Merges three different contents line by line, into a draft of the result over `theirs`.
    fn merge_texts(
        &self,
        base: ContentId,
        ours: ContentId,
        theirs: ContentId,
    ) -> Result<Merged<Draft>, Self::Error>;

    /// The draft that puts the changes which `ours` made to `base` on top of `theirs`.
    fn rebase(
        &self,
        base: Version,
        ours: Version,
        theirs: Version,
    ) -> Result<Merged<Draft>, Self::Error> {
        let draft = |content, base| Draft {
            content,
            base,
            conflict: None,
        };
        let merged = match (base, ours, theirs) {
            _ if theirs == base || theirs == ours => Ok(draft(ours, base)),
            _ if ours == base => Ok(draft(theirs, theirs)),
            (Some(base), Some(ours), Some(theirs)) => self.merge_texts(base, ours, theirs)?,
            (None, _, _) => Err(Conflict::Created),
            (_, None, _) => Err(Conflict::Deleted),
            (_, _, None) => Err(Conflict::Gone),
        };
        Ok(merged)
    }

    /// The version that has the changes which `ours` and `theirs` each made to `base`.
    fn merge(
        &self,
        base: Version,
        ours: Version,
        theirs: Version,
    ) -> Result<Merged<Version>, Self::Error> {
        Ok(self.rebase(base, ours, theirs)?.map(|draft| draft.content))
    }
}

/// Brings a draft up to date with disk.
///
/// A change stays in the draft even if disk has it too, because disk may lose it again, as in a
/// checkout of another branch. So the result may have the same content as disk.
pub(crate) fn reconcile<M: Merger>(
    draft: Draft,
    disk: Version,
    merger: &M,
) -> Result<Draft, M::Error> {
    if draft.conflict.is_some() && draft.content != disk {
        return Ok(draft);
    }
    match merger.rebase(draft.base, draft.content, disk)? {
        Ok(rebased) => Ok(rebased),
        Err(conflict) => Ok(Draft {
            conflict: Some(conflict),
            ..draft
        }),
    }
}

/// What a reconciled draft has still to do to `disk`. The result either is in conflict or has
/// `disk` as its base. `None` means that disk has all of the draft's changes.
pub(crate) fn outstanding(draft: Draft, disk: Version) -> Option<Draft> {
    if draft.conflict.is_some() {
        Some(draft)
    } else if draft.content == disk {
        None
    } else {
        Some(Draft {
            base: disk,
            ..draft
        })
    }
}

/// Describes a conflict in words.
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
