//! What the ledger knows of one path under a mount.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ContentId;
use crate::{Error, Result, ResultId};

/// A file's content, or `None` where there is no file.
pub type Version = Option<ContentId>;

/// An edit that is not yet on disk. One without content is a pending deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    pub content: Version,
    pub base: Version,
    pub conflict: Option<Conflict>,
}

/// Why a draft cannot go to disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    Unread,
    Created,
    SamePlace,
    Unmergeable,
    Gone,
    Deleted,
    Obstructed,
}

/// The version of a file that one reader has in mind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub content: Version,
    /// The version on disk that `content` comes from. The two are equal unless the reader saw a draft.
    pub base: Version,
    pub branch: String,
    /// The reader was shown a conflict between `content` and `base`.
    pub both_sides: bool,
}

/// What the workspace learnt of a tracked path since the last sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// Disk had this when the workspace first looked.
    Found(Version),
    /// The workspace itself put this on disk.
    Written(Version),
}

/// A call that changed disk or discarded a draft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub id: ResultId,
    pub verb: String,
    pub at_ms: u64,
}

/// What one call does to one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub branch: String,
    /// Both are `None` in a step that leaves disk alone.
    pub disk: Shift<Version>,
    pub draft: Shift<Option<Draft>>,
    /// The permissions of a deleted file, so that it can come back with them.
    pub mode: Option<u32>,
    /// How many of the file's directories the step made, counted from the innermost.
    pub made_directories: usize,
    /// The call that this step takes back.
    pub reverses: Option<ResultId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift<T> {
    pub before: T,
    pub after: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// Journaled. Only disk can tell whether it has happened.
    Planned,
    Done,
    /// It did not happen, or a crash and a later change have hidden that it did. What it names stays stored.
    Abandoned,
    /// It happened, and is not to be undone: it was undone already, or is itself an undo.
    Closed,
}

/// A step as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub call: Call,
    pub path: Vec<u8>,
    pub state: StepState,
    pub step: Step,
}

impl Draft {
    pub(super) fn names(self) -> impl Iterator<Item = ContentId> {
        self.content.into_iter().chain(self.base)
    }
}

impl Step {
    /// The contents that must be in the store. A base is there only if it can be merged.
    pub(super) fn needs(&self) -> impl Iterator<Item = ContentId> + use<> {
        let drafted = [self.draft.before, self.draft.after].map(|draft| draft?.content);
        [self.disk.before, self.disk.after]
            .into_iter()
            .chain(drafted)
            .flatten()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = ContentId> + use<> {
        self.needs().chain(
            [self.draft.before, self.draft.after]
                .into_iter()
                .filter_map(|draft| draft?.base),
        )
    }
}

pub(super) fn encode(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

pub(super) fn decode<T: DeserializeOwned>(text: String) -> Result<T> {
    serde_json::from_str(&text)
        .map_err(|error| Error::Ledger(format!("a workspace record is damaged: {error}")))
}
