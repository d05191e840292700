//! `workspace_read`: showing a page of a file, and recording what the reader now knows of it.

mod content;
mod page;

use page::PageRequest;
use serde::Serialize;
use toolspool_records::drafts::{Change, News, Seen};
use toolspool_results::{Answer, LineRange};
use toolspool_view::Source;

use crate::disk::Found;
use crate::locked::{LockedMount, PathState};
use crate::outcome::impl_into_answer;
use crate::plan::History;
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
    /// Once all of a version has been shown, a whole write can be built on it: see
    /// [`WriteOptions::based_on`](crate::WriteOptions::based_on).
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
        let mut history = locked.history(&state.path)?;
        let mut changes = Vec::from_iter(locked.change_to_record(&state));
        if state.version().is_none() && state.conflict().is_none() {
            return locked.fail_without_file(&state, history, changes);
        }
        locked.track_for_read(&state, &mut changes)?;

        let mut reply = Reply::new(&self.results, "workspace_read", Some(path));
        if state.draft.is_some() {
            reply.fact("state", FileState::of(state.draft));
        }
        let has_changed = history
            .0
            .last()
            .is_some_and(|seen| seen.content != state.version());
        reply.fact("changed_since_read", request.is_partial() && has_changed);
        let content = locked.content_to_show(&state, &mut reply)?;
        let page = self
            .make_page(&mut reply, &content, request)
            .map_err(|error| match error {
                toolspool_results::Error::Original(cause) => mount.unreadable(&state.path, cause),
                other => other.into(),
            })?;

        let seen = Seen {
            both_sides: state.conflict().is_some(),
            receipts: vec![reply.call().id],
            file_bytes: content.len(),
            unshown: page.unshown,
            has_escapes: page.has_escapes,
            ..locked.seen_now(state.version(), state.disk.version())
        };
        history.add_read(seen, request.is_partial());
        changes.push(locked.history_change(&state.path, history));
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
        mut history: History,
        mut changes: Vec<Change>,
    ) -> Result<Reading> {
        if let Found::Obstacle(reason) = state.disk {
            return Err(self.mount.refused(&state.path, reason));
        }
        // The reader now knows that the file is gone. A path that never had a file, such as a
        // mistyped one, leaves no record.
        if !history.0.is_empty() || state.recorded.is_some() {
            history.add_read(self.seen_now(None, state.disk.version()), false);
            changes.push(self.history_change(&state.path, history));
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
}
