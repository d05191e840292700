//! The state of one path: its file on disk, and its draft brought up to date with that file.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::SystemTime;

use toolspool_records::drafts::{Change, Conflict, ContentId, Draft, Version};

use super::LockedMount;
use crate::disk::{Found, Stamp};
use crate::path::RelPath;
use crate::plan::{self, MAX_TEXT_BYTES, Merger};
use crate::{Error, Result};

/// A file on disk at one moment.
pub(crate) struct Snapshot {
    pub id: ContentId,
    pub file: File,
    /// The file's bytes, unless there are more than [`MAX_TEXT_BYTES`].
    pub bytes: Option<Vec<u8>>,
}

/// One path, on disk and in the workspace.
pub(crate) struct PathState {
    pub path: RelPath,
    pub disk: Found<Snapshot>,
    /// The draft as the ledger has it.
    pub recorded: Option<Draft>,
    /// The recorded draft after it was reconciled with `disk`. Only a materialize or a discard ends
    /// it, so it is there even while disk has all of its changes.
    pub reconciled: Option<Draft>,
    /// What the reconciled draft has still to do to `disk`.
    pub draft: Option<Draft>,
}

impl LockedMount<'_> {
    /// Reads the draft of `path` from the ledger, and reconciles it with disk.
    pub fn path_state(&self, path: RelPath) -> Result<PathState> {
        let recorded = self.mount.ledger.draft(&self.branch, &path)?;
        self.path_state_with(path, recorded)
    }

    /// Like [`Self::path_state`], for a caller that has read the draft already.
    pub fn path_state_with(&self, path: RelPath, recorded: Option<Draft>) -> Result<PathState> {
        let disk = self.read_disk(&path)?;
        let reconciled = match recorded {
            Some(recorded) => Some(self.reconcile(recorded, &disk, self)?),
            None => None,
        };
        let draft = reconciled.and_then(|draft| plan::outstanding(draft, disk.version()));
        Ok(PathState {
            path,
            disk,
            recorded,
            reconciled,
            draft,
        })
    }

    /// Reads and hashes whatever is at `path` on disk. A file that is spelt otherwise is not at
    /// `path`, even if disk would open it, so a file has only one draft and can be renamed.
    pub fn read_disk(&self, path: &RelPath) -> Result<Found<Snapshot>> {
        let unreadable = |cause| self.mount.unreadable(path, cause);
        match self.root.find(path).map_err(unreadable)? {
            Found::File(_) if self.root.spelling(path) != *path => Ok(Found::Nothing),
            Found::File(file) => Ok(Found::File(self.snapshot(file).map_err(unreadable)?)),
            Found::Nothing => Ok(Found::Nothing),
            Found::Obstacle(reason) => Ok(Found::Obstacle(reason)),
        }
    }

    /// The file that disk opens for `path`, if that file is spelt otherwise.
    pub fn twin_of(&self, path: &RelPath) -> Option<RelPath> {
        if !matches!(self.root.find(path), Ok(Found::File(_))) {
            return None;
        }
        Some(self.root.spelling(path)).filter(|spelt| spelt != path)
    }

    /// Says why no file can be created beside its `twin`.
    pub fn explain_twin(&self, twin: &RelPath) -> String {
        let twin = self.mount.full_path(twin);
        format!(
            "this disk takes the name for {twin}. To change that file, use its spelling; to rename \
             it, delete it and materialize with apply_deletions"
        )
    }

    fn snapshot(&self, mut file: File) -> io::Result<Snapshot> {
        let started = SystemTime::now();
        let stamp = Stamp::of(&file)?;
        if stamp.size <= MAX_TEXT_BYTES {
            let mut bytes = Vec::with_capacity(stamp.size as usize);
            file.read_to_end(&mut bytes)?;
            return Ok(Snapshot {
                id: ContentId::of(&bytes),
                file,
                bytes: Some(bytes),
            });
        }

        let last_hashed = *self.workspace.last_hashed();
        let id = match last_hashed {
            Some((last_stamp, id)) if last_stamp == stamp => id,
            _ => ContentId::of_stream(&file)?,
        };
        *self.workspace.last_hashed() = stamp.if_older_than(started).map(|stamp| (stamp, id));
        file.rewind()?;
        Ok(Snapshot {
            id,
            file,
            bytes: None,
        })
    }

    /// Brings a draft up to date with disk.
    pub fn reconcile(
        &self,
        draft: Draft,
        disk: &Found<Snapshot>,
        merger: &impl Merger<Error = Error>,
    ) -> Result<Draft> {
        if let Found::Obstacle(_) = disk {
            let conflict = draft.conflict.or(Some(Conflict::Obstructed));
            return Ok(Draft { conflict, ..draft });
        }
        let may_need_merge = draft.base != disk.version() && draft.conflict.is_none();
        if may_need_merge && let Some(snapshot) = disk.snapshot() {
            self.store_as_base(snapshot)?;
        }
        plan::reconcile(draft, disk.version(), merger)
    }

    /// Stores a file if it is a text that can be merged. For any other file, a base needs only the
    /// hash.
    pub fn store_as_base(&self, snapshot: &Snapshot) -> Result<()> {
        if let Some(text) = snapshot.text() {
            self.workspace.store.put_content(text)?;
        }
        Ok(())
    }

    /// The change to the ledger that replaces a path's recorded draft with the reconciled one.
    pub fn change_to_record(&self, state: &PathState) -> Option<Change> {
        if state.recorded == state.reconciled {
            return None;
        }
        Some(Change::Draft {
            branch: self.branch.clone(),
            path: state.path.to_vec(),
            draft: state.reconciled,
        })
    }

    /// The changes that end a path's draft, if disk has all of its changes.
    pub fn changes_to_end_if_on_disk(&self, state: &PathState) -> Result<Vec<Change>> {
        match state.recorded {
            Some(recorded) if state.draft.is_none() => {
                self.changes_to_end_draft(&self.branch, &state.path, recorded)
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Snapshot {
    /// The file's bytes, if it is a text that can be merged.
    pub fn text(&self) -> Option<&[u8]> {
        self.bytes.as_deref().filter(|bytes| plan::is_text(bytes))
    }
}

impl Found<Snapshot> {
    pub fn version(&self) -> Version {
        self.snapshot().map(|snapshot| snapshot.id)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::File(snapshot) => Some(snapshot),
            Self::Nothing | Self::Obstacle(_) => None,
        }
    }
}

impl PathState {
    /// The version that the workspace shows: the draft if there is one, and otherwise disk.
    pub fn version(&self) -> Version {
        match self.draft {
            Some(draft) => draft.content,
            None => self.disk.version(),
        }
    }

    pub fn conflict(&self) -> Option<Conflict> {
        self.draft?.conflict
    }

    /// Whether reconciling merged changes from disk into the draft.
    pub fn is_merged(&self) -> bool {
        match (self.recorded, self.draft) {
            (Some(recorded), Some(draft)) => recorded.content != draft.content,
            _ => false,
        }
    }
}
