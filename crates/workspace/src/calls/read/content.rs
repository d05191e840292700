//! The bytes that a read pages through: a file, a draft, or both sides of a conflict.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use toolspool_records::drafts::{Conflict, Draft, Version};
use toolspool_view::Source;

use crate::Result;
use crate::locked::{LockedMount, PathState};
use crate::plan::{self, Clash, MAX_TEXT_BYTES};
use crate::reply::Reply;

/// The note about a conflict gives the lines of this many clashes.
const MAX_CLASHES_NAMED: usize = 10;

/// What a read pages through.
pub(super) enum Content<'a> {
    InMemory(Cow<'a, [u8]>),
    /// Both sides of a conflict, between markers.
    Conflict {
        text: Vec<u8>,
        /// Whether disk's side is not a text, so that a line stands in for it.
        hides_disk: bool,
    },
    /// A file on disk that is too large to hold in memory.
    OnDisk {
        file: &'a File,
        len: u64,
    },
    /// A draft's file in the store.
    InStore {
        file: File,
        len: u64,
    },
}

/// One side of a conflict.
enum ConflictSide<'a> {
    Text(Cow<'a, [u8]>),
    /// The file is binary or too large to merge.
    NotText,
    NoFile,
}

impl LockedMount<'_> {
    /// The content to show for a path. A conflict is also described in `reply`.
    pub(super) fn content_to_show<'a>(
        &self,
        state: &'a PathState,
        reply: &mut Reply,
    ) -> Result<Content<'a>> {
        if let Some(draft) = state.draft
            && let Some(conflict) = draft.conflict
        {
            let (text, clashes) = self.text_with_markers(state, draft)?;
            describe_conflict(conflict, &clashes, reply);
            let hides_disk = state
                .disk
                .snapshot()
                .is_some_and(|file| file.text().is_none());
            return Ok(Content::Conflict { text, hides_disk });
        }
        self.current_content(state)
    }

    fn current_content<'a>(&self, state: &'a PathState) -> Result<Content<'a>> {
        let length_of = |file: &File| match file.metadata() {
            Ok(metadata) => Ok(metadata.len()),
            Err(cause) => Err(self.mount.unreadable(&state.path, cause)),
        };
        if let Some(id) = state.draft.and_then(|draft| draft.content) {
            let file = self.workspace.store.open_content(id)?;
            let len = length_of(&file)?;
            return Ok(Content::InStore { file, len });
        }
        let Some(snapshot) = state.disk.snapshot() else {
            return Err(self.mount.not_found(&state.path));
        };
        if let Some(bytes) = &snapshot.bytes {
            return Ok(Content::InMemory(bytes.into()));
        }
        let file = &snapshot.file;
        let len = length_of(file)?;
        Ok(Content::OnDisk { file, len })
    }

    fn text_with_markers(&self, state: &PathState, draft: Draft) -> Result<(Vec<u8>, Vec<Clash>)> {
        let ours = self.stored_side(draft.content)?;
        let theirs = match state.disk.snapshot() {
            Some(snapshot) => ConflictSide::of_file(snapshot.text()),
            None => ConflictSide::NoFile,
        };
        // Without a base, the two sides are shown whole.
        let mut base = Cow::default();
        if ours.is_text()
            && theirs.is_text()
            && let ConflictSide::Text(text) = self.stored_side(draft.base)?
        {
            base = text;
        }
        Ok(plan::with_markers(&base, &ours.shown(), &theirs.shown()))
    }

    fn stored_side(&self, version: Version) -> Result<ConflictSide<'static>> {
        match version {
            Some(id) => Ok(ConflictSide::of_file(self.stored_text(id)?)),
            None => Ok(ConflictSide::NoFile),
        }
    }
}

fn describe_conflict(conflict: Conflict, clashes: &[Clash], reply: &mut Reply) {
    let first_lines: Vec<_> = clashes
        .iter()
        .take(MAX_CLASHES_NAMED)
        .map(|clash| clash.first_line.to_string())
        .collect();
    let id = reply.call().id;
    reply.fact("clashes", clashes.len());
    reply.note(format_args!(
        "conflict: {}. Both sides are between markers, from line {}. To end it, read all of it and \
         write the file as it should be with based_on={id}, or sync with discard (disk wins), or \
         materialize with force (the workspace wins)",
        plan::explain(conflict),
        first_lines.join(", ")
    ));
}

impl<'a> ConflictSide<'a> {
    /// A side that has a file. `text` is `None` unless the file can be merged.
    fn of_file(text: Option<impl Into<Cow<'a, [u8]>>>) -> Self {
        match text {
            Some(text) => Self::Text(text.into()),
            None => Self::NotText,
        }
    }

    fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// The side's text, or a line that stands in for it.
    fn shown(self) -> Cow<'a, [u8]> {
        match self {
            Self::Text(text) => text,
            Self::NotText => {
                let line = format!("[binary, or over {} MiB]\n", MAX_TEXT_BYTES >> 20);
                Cow::Owned(line.into_bytes())
            }
            Self::NoFile => Cow::Borrowed(b"[no file]\n"),
        }
    }
}

impl Source for Content<'_> {
    fn len(&self) -> u64 {
        match self {
            Self::InMemory(bytes) => bytes.len() as u64,
            Self::Conflict { text, .. } => text.len() as u64,
            Self::OnDisk { len, .. } | Self::InStore { len, .. } => *len,
        }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::InMemory(bytes) => Source::read_at(&&bytes[..], offset, buffer),
            Self::Conflict { text, .. } => Source::read_at(&&text[..], offset, buffer),
            Self::OnDisk { file, .. } => file.read_at(buffer, offset),
            Self::InStore { file, .. } => file.read_at(buffer, offset),
        }
    }
}
