//! Finding what a whole write or a deletion is built on, and refusing one that would erase work.

use std::collections::HashSet;

use toolspool_records::drafts::{ContentId, Draft, Version};

use super::WriteOptions;
use super::commit::NewDraft;
use crate::locked::{LockedMount, PathState, WriteMerger};
use crate::plan::{self, Basis, History, MAX_TEXT_BYTES, Merger, Rewrite};
use crate::reply::Reply;
use crate::{Error, Result};

impl LockedMount<'_> {
    /// Plans the draft for a whole write or, if `content` is `None`, for a deletion.
    pub(super) fn plan_rewrite(
        &self,
        state: &PathState,
        content: Version,
        options: &WriteOptions,
        reply: &mut Reply,
    ) -> Result<NewDraft> {
        let path = self.mount.full_path(&state.path);
        let mut history = self.history_for_write(state)?;
        let basis = match options.based_on {
            Some(name) => Some(named_basis(&history, name, &path)?),
            None => history.assumed(state.version()),
        };
        let is_assumed = basis.as_ref().is_some_and(Basis::is_assumed);

        if let Some(basis) = &basis
            && let Some(content) = content
        {
            let may_erase_unread = state.version().is_some() || state.conflict().is_some();
            if may_erase_unread && !options.replace_unread {
                self.check_all_was_shown(&path, basis, content)?;
                self.check_partial_looks(&path, basis, content)?;
                self.check_named_page(&path, basis, content)?;
            }
            if basis.seen.both_sides && self.has_markers(content)? {
                return Err(Error::HasMarkers(path));
            }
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
            seen: basis.as_ref().map(|basis| &basis.seen),
            draft: state.draft,
            disk: state.disk.version(),
        };
        let merger = WriteMerger(self);
        let Some(planned) = rewrite.plan(&merger)? else {
            if is_assumed {
                return Err(Error::AmbiguousRead(path));
            }
            return Err(Error::UnreadDraft(path));
        };
        let reconciled = self.reconcile(planned.draft, &state.disk, &merger)?;
        if let Some(basis) = &basis
            && is_assumed
            && !self.suits_every_candidate(basis, reconciled, state.version())?
        {
            return Err(Error::AmbiguousRead(path));
        }
        if reconciled.content != content {
            reply.note(describe_kept_changes(is_assumed));
        }

        let draft = plan::outstanding(reconciled, state.disk.version());
        // If no draft is left, the writer's text is an ancestor of disk and becomes the base.
        let writer_base = match draft {
            Some(_) => planned.writer_base,
            None => content,
        };
        let mut written = self.seen_now(content, writer_base);
        written.receipts.push(reply.call().id);
        history.add_write(basis.as_ref(), written);
        let record = self.history_change(&state.path, history);
        Ok(NewDraft {
            draft,
            requested: content,
            record: Some(record),
        })
    }

    /// What the reader has seen of a file. If someone else has put the draft's changes on disk,
    /// what the reader saw of that draft is now an ancestor of disk.
    fn history_for_write(&self, state: &PathState) -> Result<History> {
        let mut history = self.history(&state.path)?;
        if state.recorded.is_some() && state.draft.is_none() {
            for seen in &mut history.0 {
                if seen.branch == self.branch {
                    seen.base = seen.content;
                }
            }
        }
        Ok(history)
    }

    /// Whether `draft`, which was built on the oldest candidate, also keeps what has changed since
    /// each later one. A change that was made and then taken back is not a change since the oldest.
    fn suits_every_candidate(&self, basis: &Basis, draft: Draft, current: Version) -> Result<bool> {
        if draft.conflict.is_some() {
            return Ok(false);
        }
        let mut checked = HashSet::from([basis.seen.content, current]);
        for candidate in &basis.candidates {
            if checked.insert(candidate.content) {
                let merged = WriteMerger(self).merge(candidate.content, draft.content, current)?;
                if merged != Ok(draft.content) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn has_markers(&self, content: ContentId) -> Result<bool> {
        let text = self.stored_text(content)?;
        Ok(text.is_some_and(|text| plan::has_markers(&text)))
    }

    /// Refuses a write that looks as if it was made from one part of the file alone.
    fn check_partial_looks(&self, path: &str, basis: &Basis, content: ContentId) -> Result<()> {
        // Most writes have nothing to be checked against, and their text is not loaded.
        if basis.partial_looks(0).next().is_none() {
            return Ok(());
        }
        let written = self.stored_text(content)?.unwrap_or_default();
        for look in basis.partial_looks(written.len() as u64) {
            let Some(looked_at) = look.content else {
                continue;
            };
            let text = self.stored_text(looked_at)?;
            if !text.is_some_and(|text| plan::keeps_unshown_lines(look, &text, &written)) {
                return Err(Error::DropsUnshown(path.to_owned()));
            }
        }
        Ok(())
    }

    /// Refuses a write that names the last page of a reading, and has little but that page. The
    /// earlier pages then went to another agent.
    fn check_named_page(&self, path: &str, basis: &Basis, content: ContentId) -> Result<()> {
        let Some(page) = &basis.named_page else {
            return Ok(());
        };
        let (Some(read), Some(gap)) = (page.content, page.unshown.first()) else {
            return Ok(());
        };
        let written = self.stored_text(content)?.unwrap_or_default();
        let text = self.stored_text(read)?.unwrap_or_default();
        if written.len() < text.len() && plan::is_made_from(page, &text, &written) {
            return Err(Error::PartlyRead {
                path: path.to_owned(),
                offset: gap.start,
            });
        }
        Ok(())
    }

    /// Refuses a write whose writer may have been shown only a part of the file, or escapes in
    /// place of some of its bytes.
    fn check_all_was_shown(&self, path: &str, basis: &Basis, content: ContentId) -> Result<()> {
        if let Some(newest) = basis.candidates.last()
            && let Some(gap) = newest.unshown.first()
        {
            return Err(Error::PartlyRead {
                path: path.to_owned(),
                offset: gap.start,
            });
        }
        if basis.candidates.iter().any(|seen| !seen.unshown.is_empty()) {
            return Err(Error::AmbiguousRead(path.to_owned()));
        }

        if basis.candidates.iter().any(|seen| seen.has_escapes) {
            // New content that has such bytes too was made from the file, and not from a page.
            let bytes = self.workspace.store.content(content, MAX_TEXT_BYTES)?;
            if bytes.is_none_or(|bytes| str::from_utf8(&bytes).is_ok()) {
                return Err(Error::NotUtf8(path.to_owned()));
            }
        }
        Ok(())
    }
}

/// The basis of a write that names a call by its id, or by the start of that.
fn named_basis(history: &History, name: &str, path: &str) -> Result<Basis> {
    let basis = match history.receipts_starting_with(name).as_slice() {
        [] => None,
        [receipt] => history.named(receipt),
        _ => return Err(toolspool_store::Error::Ambiguous(name.to_owned()).into()),
    };
    basis.ok_or_else(|| Error::UnknownRead {
        path: path.to_owned(),
        id: name.to_owned(),
    })
}

/// Tells a writer whose text was merged how to take out the changes that were kept.
fn describe_kept_changes(is_assumed: bool) -> &'static str {
    if is_assumed {
        "without based_on, all changes since the oldest read were kept; if you meant to undo some, \
         write again with based_on"
    } else {
        "to undo a change that was kept, also an edit of your own, read the file again and write \
         with based_on"
    }
}
