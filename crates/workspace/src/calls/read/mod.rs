//! `workspace_read`: showing a page of a file, and recording what the reader now knows of it.

mod content;
mod page;

use std::ops::Range;

use page::PageRequest;
use serde::Serialize;
use toolspool_records::drafts::{Change, ContentId, News, Seen, Version};
use toolspool_results::{Answer, LineRange};

use crate::disk::Found;
use crate::locked::{LockedMount, PathState, SeenVersion};
use crate::outcome::impl_into_answer;
use crate::plan::{self, Clash};
use crate::reply::Reply;
use crate::{Error, FileState, Result, Workspace};

/// The outcome of [`Workspace::read`].
#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    /// The answer for a model. For a text, it holds the page.
    pub answer: Answer,
    /// The file itself, if it is an image that a model can take.
    pub image: Option<Image>,
}

impl_into_answer!(Reading);

/// An image file, to be handed to a model beside the answer.
#[derive(Clone, Debug, Serialize)]
pub struct Image {
    /// The media type, such as `image/png`.
    pub media_type: &'static str,
    /// The whole file.
    pub bytes: Vec<u8>,
}

impl Workspace {
    /// Shows a page of a file as it is now: its draft, brought up to date with disk, or else disk.
    ///
    /// The version that is shown becomes the base of this reader's next write. If the file has
    /// changed since the reader last saw it, only the changes on the page count as seen.
    pub fn read(
        &self,
        path: &str,
        lines: Option<LineRange>,
        offset: Option<u64>,
    ) -> Result<Reading> {
        let request = PageRequest { lines, offset };
        let (mount, asked) = self.locate(path)?;
        let locked = LockedMount::lock(self, mount)?;
        let state = locked.path_state(locked.scope(&asked)?.path)?;
        let seen = locked.seen(&state.path)?;
        let mut changes = locked.changes_to_record(&state)?;
        if state.version().is_none() && state.conflict().is_none() {
            return locked.fail_without_file(&state, seen.is_some(), changes);
        }
        locked.track_for_read(&state, &mut changes)?;

        let mut reply = Reply::new(&self.results, "workspace_read", Some(path));
        if state.draft.is_some() {
            reply.fact("state", FileState::of(state.draft));
        }
        let has_changed = seen
            .as_ref()
            .is_some_and(|seen| seen.content != state.version());
        reply.fact("changed_since_read", request.is_partial() && has_changed);
        let (content, clashes) = locked.content_to_show(&state, &mut reply)?;
        let page = self
            .make_page(&mut reply, &content, request)
            .map_err(|error| match error {
                toolspool_results::Error::Original(cause) => mount.unreadable(&state.path, cause),
                other => other.into(),
            })?;

        if let Some(version) = locked.seen_after_page(&state, seen, page.part, &clashes)? {
            let both_sides = state.conflict().is_some();
            changes.push(locked.seen_change(&state.path, version, both_sides));
        }
        locked.commit(&changes)?;
        drop(locked);

        let answer = reply.answer_with_page(&page.original, page.answer);
        let image = page.image_type.map(|media_type| Image {
            media_type,
            bytes: page.original,
        });
        Ok(Reading { answer, image })
    }
}

impl LockedMount<'_> {
    /// Ends the read of a path at which the workspace has no file. This always returns an error.
    fn fail_without_file(
        &self,
        state: &PathState,
        was_seen: bool,
        mut changes: Vec<Change>,
    ) -> Result<Reading> {
        if let Found::Obstacle(reason) = state.disk {
            return Err(self.mount.refused(&state.path, reason));
        }
        // The reader now knows that the file is gone. A path that never had a file, such as a
        // mistyped one, leaves no record.
        if was_seen || state.recorded.is_some() {
            let version = SeenVersion {
                content: None,
                base: state.disk.version(),
            };
            changes.push(self.seen_change(&state.path, version, false));
            self.commit(&changes)?;
        }
        if state.draft.is_some() {
            return Err(Error::PendingDeletion(self.mount.full_path(&state.path)));
        }
        Err(self.mount.not_found(&state.path))
    }

    /// Tracks the file, so that later syncs check it even if it is ignored. Also stores the file as
    /// the base for a later write.
    fn track_for_read(&self, state: &PathState, changes: &mut Vec<Change>) -> Result<()> {
        if !state.path.is_in_git() {
            changes.push(Change::Track {
                path: state.path.to_vec(),
                news: News::Found(state.disk.version()),
            });
        }
        let is_writable = self.mount.why_protected(&state.path).is_none();
        if is_writable && let Some(snapshot) = state.disk.snapshot() {
            self.store_as_base(snapshot)?;
        }
        Ok(())
    }

    /// The version that the reader knows after a page, or `None` if the record should not change.
    /// `part` is the range that the page shows, unless the page shows everything.
    fn seen_after_page(
        &self,
        state: &PathState,
        seen: Option<Seen>,
        part: Option<Range<u64>>,
        clashes: &[Clash],
    ) -> Result<Option<SeenVersion>> {
        let current = SeenVersion {
            content: state.version(),
            base: state.disk.version(),
        };
        let Some(part) = part else {
            return Ok(Some(current));
        };
        if state.conflict().is_some() {
            // A page with no clash on it shows nothing of the conflict, so a write that follows it
            // must not end the conflict.
            let is_shown =
                |clash: &Clash| clash.bytes.start < part.end && part.start < clash.bytes.end;
            if !clashes.iter().any(is_shown) {
                return Ok(None);
            }
            return Ok(Some(current));
        }

        let Some(seen) = seen else {
            return Ok(Some(current));
        };
        let Some(known) = self.partly_updated(&seen, current.content, part)? else {
            return Ok(Some(current));
        };
        let content = Some(known);
        let base = if state.draft.is_some() {
            seen.base
        } else {
            content
        };
        Ok(Some(SeenVersion { content, base }))
    }

    /// Stores the text that the reader saw before, with the changes that `part` of `current` shows.
    ///
    /// If the reader were taken to know all of `current`, their next whole write would erase the
    /// changes outside `part`. Returns `None` if there are no such changes, or if the two versions
    /// cannot be compared.
    fn partly_updated(
        &self,
        seen: &Seen,
        current: Version,
        part: Range<u64>,
    ) -> Result<Option<ContentId>> {
        let Some(before) = seen.content else {
            return Ok(None);
        };
        let Some(current) = current else {
            return Ok(None);
        };
        if before == current || !self.descends_from(seen) {
            return Ok(None);
        }
        let Some(before) = self.stored_text(before)? else {
            return Ok(None);
        };
        let Some(current) = self.stored_text(current)? else {
            return Ok(None);
        };

        let part = part.start as usize..part.end as usize;
        let known = plan::with_changes_in(&before, &current, part);
        if known == current {
            return Ok(None);
        }
        Ok(Some(self.workspace.store.put_content(&known)?))
    }
}
