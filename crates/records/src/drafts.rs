//! The workspace's records: drafts, what each reader has seen, and the journal.
//!
//! A path here is the bytes of a path relative to its mount, with `/` between the names.

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ResultId;

/// The BLAKE3 hash of a file's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContentId(pub [u8; 32]);

/// A file's content, or `None` where there is no file.
pub type Version = Option<ContentId>;

/// An edit that is not yet on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Draft {
    /// What the file should become. `None` is a pending deletion.
    pub content: Version,
    /// The version on disk that the edit was built on. If disk has gained a part of the edit since,
    /// this is disk without that part, so the part is still drafted when disk loses it again.
    pub base: Version,
    /// Why the draft cannot go to disk, if it cannot.
    pub conflict: Option<Conflict>,
}

/// Why a draft cannot go to disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    /// The draft replaces a file that its writer never read.
    Unread,
    /// Someone else has created a file at the same path.
    Created,
    /// The draft and the file on disk changed the same lines.
    SamePlace,
    /// Both sides changed a file that is binary or too large to merge.
    Unmergeable,
    /// The file was deleted on disk after it was edited in the workspace.
    Gone,
    /// The file changed on disk after its deletion was drafted.
    Deleted,
    /// Something other than a regular file is at the path.
    Obstructed,
}

/// A version of a file that a reader was shown or wrote. A whole write is built on one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// What the reader saw.
    pub content: Version,
    /// The version on disk at that time. It equals `content` unless the reader saw a draft.
    pub base: Version,
    /// The branch that the mount was on.
    pub branch: String,
    /// Whether the reader was shown a conflict between `content` and `base`.
    pub both_sides: bool,
    /// The calls that showed or wrote this version. A write may name any of them.
    pub receipts: Vec<ResultId>,
    /// When the last of those calls was made.
    pub at_ms: u64,
    /// The size of the text that a read paged through. It is zero for a write.
    pub file_bytes: u64,
    /// The bytes that no page has shown yet, in order.
    pub unshown: Vec<Range<u64>>,
    /// If there were several pages, the bytes that the first did not show, and those that the last
    /// did not. The pages may have gone to different agents.
    pub unshown_by_end_pages: Vec<Vec<Range<u64>>>,
    /// Whether a page had bytes that are not UTF-8, and so could not show them as they are.
    pub has_escapes: bool,
    /// Whether a write is built on this version only if the write names it.
    pub is_retired: bool,
    /// Whether a purge or retention has let the texts go. The hashes still tell if a file changed.
    pub is_text_released: bool,
}

/// What the workspace has learnt of a tracked path since the last sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    /// Disk had this version when the workspace first looked.
    Found(Version),
    /// The workspace itself put this version on disk.
    Written(Version),
}

/// A call that changed disk or discarded a draft.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The id in the call's receipt.
    pub id: ResultId,
    /// The name of the tool that was called.
    pub verb: String,
    /// When the call was made.
    pub at_ms: u64,
}

/// What one call does to one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The branch whose draft changes.
    pub branch: String,
    /// The change on disk. Both sides are `None` in a step that leaves disk alone.
    pub disk: Shift<Version>,
    /// The change of the draft.
    pub draft: Shift<Option<Draft>>,
    /// The permissions of a deleted file, so that an undo can restore them.
    pub mode: Option<u32>,
    /// How many of the file's directories the step made, counted from the innermost.
    pub made_directories: usize,
    /// The call that this step undoes.
    pub reverses: Option<ResultId>,
}

/// A value before and after a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift<T> {
    /// The value before the step.
    pub before: T,
    /// The value after the step.
    pub after: T,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// The step is in the journal. Only a look at disk can tell whether it has happened.
    Planned,
    /// The step has happened, and can be undone.
    Done,
    /// The step did not happen, or a crash and a later change make it impossible to tell. The
    /// contents that it names stay stored.
    Abandoned,
    /// The step has happened and cannot be undone: it was undone already, or is itself an undo.
    Closed,
}

/// A step as the journal has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The call that the step belongs to.
    pub call: Call,
    /// The path that the step changes.
    pub path: Vec<u8>,
    /// How far the step has come.
    pub state: StepState,
    /// What the step does.
    pub step: Step,
}

/// One change to the records of a mount. Several of them are committed together.
#[derive(Clone, Debug)]
pub enum Change {
    /// Sets or removes a draft.
    Draft {
        /// The branch that holds the draft.
        branch: String,
        /// The draft's path.
        path: Vec<u8>,
        /// The new draft. `None` removes it.
        draft: Option<Draft>,
    },
    /// Records what a reader has seen of a file.
    Seen {
        /// The reader's name.
        reader: String,
        /// The file's path.
        path: Vec<u8>,
        /// The versions that the reader has seen, oldest first.
        versions: Vec<Seen>,
    },
    /// Starts to track a path. [`News::Found`] never replaces news that is on record already.
    Track {
        /// The path to track.
        path: Vec<u8>,
        /// What the workspace knows of the file on disk.
        news: News,
    },
    /// Clears the news of a path, because a sync has taken it in.
    Synced {
        /// The tracked path.
        path: Vec<u8>,
    },
    /// Stops tracking a path.
    Untrack {
        /// The tracked path.
        path: Vec<u8>,
    },
    /// Adds a step to the journal, or replaces it. A finished undo also closes the step it undid.
    Journal(Box<Entry>),
    /// Records the identity of the mount's directory, by which a replaced directory is noticed.
    Root(String),
}

impl ContentId {
    /// The hash of bytes that are in memory.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The hash of everything that `bytes` yields.
    pub fn of_stream(bytes: impl Read) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(bytes)?;
        Ok(Self(hasher.finalize().into()))
    }

    /// Reads the hexadecimal form that `Display` writes.
    pub fn parse(hex: &str) -> Option<Self> {
        let hash = blake3::Hash::from_hex(hex).ok()?;
        Some(Self(hash.into()))
    }
}

impl Draft {
    /// The contents that the draft refers to.
    pub fn contents(self) -> impl Iterator<Item = ContentId> {
        self.content.into_iter().chain(self.base)
    }
}

impl Seen {
    /// The contents that are stored for the sake of this record.
    pub fn contents(&self) -> Vec<ContentId> {
        if self.is_text_released {
            return Vec::new();
        }
        self.content.into_iter().chain(self.base).collect()
    }
}

impl Step {
    /// The contents without which the step cannot be undone. Bases are not among them, because a
    /// base is stored only if its file can be merged.
    pub fn required_contents(&self) -> impl Iterator<Item = ContentId> + use<> {
        let on_disk = [self.disk.before, self.disk.after];
        let drafted = self.drafts().filter_map(|draft| draft.content);
        on_disk.into_iter().flatten().chain(drafted)
    }

    /// All the contents that the step refers to.
    pub fn contents(&self) -> impl Iterator<Item = ContentId> + use<> {
        let bases = self.drafts().filter_map(|draft| draft.base);
        self.required_contents().chain(bases)
    }

    fn drafts(&self) -> impl Iterator<Item = Draft> + use<> {
        [self.draft.before, self.draft.after].into_iter().flatten()
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for ContentId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{self:.8}")
    }
}

impl Serialize for ContentId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ContentId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = <&str>::deserialize(deserializer)?;
        Self::parse(hex).ok_or_else(|| serde::de::Error::custom("not a hash"))
    }
}
