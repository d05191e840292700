//! The parts that the outcomes of several calls share. Each outcome itself is beside its call.
//!
//! Every path in an outcome has the form `NAME/relative`, which any call accepts.

use std::fmt::{self, Display};

use serde::Serialize;
use toolspool_records::drafts::{Draft, Shift, Version};

use crate::reply::Reply;

/// A listing or a search of a huge tree finds millions of items. Its outcome has only this many as
/// values, so that they take little memory and time. The stored original has the rest.
pub(crate) const MAX_RETURNED_ITEMS: usize = 1000;

/// A path, with the reason why it is in a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PathReason {
    /// The path as `NAME/relative`, or a mount's name if the reason concerns the whole mount.
    pub path: String,
    /// The reason, in words for a person or a model.
    pub reason: String,
}

/// What a call did to the files on disk. Each path has the form `NAME/relative`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct DiskChanges {
    /// The files that were deleted. Their contents were stored first.
    pub deleted: Vec<String>,
    /// The files that were overwritten. Their earlier contents were stored first.
    pub overwritten: Vec<String>,
    /// The files that did not exist before.
    pub created: Vec<String>,
    /// The overwritten files into which this call merged changes from disk.
    pub merged: Vec<String>,
    /// The files and mounts that were left as they are, for example because of a conflict.
    pub skipped: Vec<PathReason>,
    /// The mounts whose changes are on disk but could not be recorded as finished. The next call
    /// records them.
    pub faults: Vec<PathReason>,
}

/// How a path in the workspace differs from disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// The path has no draft, so the workspace shows what is on disk.
    Clean,
    /// The path has new content that is not on disk yet.
    Draft,
    /// The file is deleted in the workspace, and still on disk.
    PendingDeletion,
    /// The path has a draft that conflicts with disk.
    Conflict,
}

impl PathReason {
    pub(crate) fn new(path: impl Into<String>, reason: impl Display) -> Self {
        Self {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}

impl Display for PathReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.reason)
    }
}

impl DiskChanges {
    /// Whether no file was deleted, overwritten or created.
    pub fn changed_nothing(&self) -> bool {
        self.deleted.is_empty() && self.overwritten.is_empty() && self.created.is_empty()
    }

    /// Adds a path to the list that matches its change on disk.
    pub(crate) fn add(&mut self, path: String, disk: Shift<Version>) {
        match (disk.before, disk.after) {
            (Some(_), None) => self.deleted.push(path),
            (Some(_), Some(_)) => self.overwritten.push(path),
            (None, Some(_)) => self.created.push(path),
            (None, None) => {}
        }
    }

    pub(crate) fn skip(&mut self, path: impl Into<String>, reason: impl Display) {
        self.skipped.push(PathReason::new(path, reason));
    }

    /// Adds the lists to a reply. Losses come first, both in the text and in the kept fields.
    pub(crate) fn add_to(&self, reply: &mut Reply) {
        reply.mark_kept_fields(&["deleted", "overwritten", "created"]);
        reply.list("deleted", &self.deleted);
        reply.list("overwritten", &self.overwritten);
        reply.list("merged", &self.merged);
        reply.list("skipped", &self.skipped);
        reply.list("faults", &self.faults);
        reply.list("created", &self.created);
    }
}

impl FileState {
    pub(crate) fn of(draft: Option<Draft>) -> Self {
        match draft {
            None => Self::Clean,
            Some(draft) if draft.conflict.is_some() => Self::Conflict,
            Some(draft) if draft.content.is_none() => Self::PendingDeletion,
            Some(_) => Self::Draft,
        }
    }
}

/// Implements `From<$outcome> for Answer` for a struct with a field `answer`.
macro_rules! impl_into_answer {
    ($outcome:ty) => {
        impl From<$outcome> for toolspool_results::Answer {
            fn from(outcome: $outcome) -> Self {
                outcome.answer
            }
        }
    };
}
pub(crate) use impl_into_answer;
