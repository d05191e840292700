//! The record of which version of a file each reader last saw.
//!
//! A whole write is taken to be built on the version that its writer saw. So when a draft ends or
//! is replaced, the records of its readers have to be corrected with it.

use toolspool_records::drafts::{Change, Draft, Seen, Version};

use super::LockedMount;
use crate::Result;
use crate::path::RelPath;

/// A version of a file that a reader knows.
#[derive(Clone, Copy)]
pub(crate) struct SeenVersion {
    pub content: Version,
    /// The version on disk that `content` is built on.
    pub base: Version,
}

impl LockedMount<'_> {
    /// What this workspace's reader last saw of `path`.
    pub fn seen(&self, path: &RelPath) -> Result<Option<Seen>> {
        let mut by_reader = self.mount.ledger.seen(path)?;
        Ok(by_reader.remove(self.workspace.reader_name()))
    }

    /// Whether `seen` is an ancestor of the file on this branch. A version from disk always is, and
    /// a draft of another branch is not.
    pub fn descends_from(&self, seen: &Seen) -> bool {
        seen.branch == self.branch || seen.content == seen.base
    }

    /// The change that records what this workspace's reader now knows of `path`. `both_sides` says
    /// that the reader was shown a conflict.
    pub fn seen_change(&self, path: &RelPath, version: SeenVersion, both_sides: bool) -> Change {
        Change::Seen {
            reader: self.workspace.reader_name().to_owned(),
            path: path.to_vec(),
            seen: Seen {
                content: version.content,
                base: version.base,
                branch: self.branch.clone(),
                both_sides,
            },
        }
    }

    /// The changes that end a draft whose content has reached disk.
    ///
    /// What the draft's readers saw is now an ancestor of disk, so it becomes their base. If disk
    /// has further changes, their next write is merged with those.
    pub fn changes_to_end_draft(
        &self,
        branch: &str,
        path: &RelPath,
        draft: Draft,
    ) -> Result<Vec<Change>> {
        self.changes_to_set_draft(branch, path, None, |seen| {
            if seen.branch == branch || seen.content == draft.content {
                seen.base = seen.content;
            }
        })
    }

    /// The changes that set or remove a draft. `correct` adjusts each reader's record to match.
    pub fn changes_to_set_draft(
        &self,
        branch: &str,
        path: &RelPath,
        draft: Option<Draft>,
        correct: impl Fn(&mut Seen),
    ) -> Result<Vec<Change>> {
        let mut changes = vec![Change::Draft {
            branch: branch.to_owned(),
            path: path.to_vec(),
            draft,
        }];
        for (reader, before) in self.mount.ledger.seen(path)? {
            let mut seen = before.clone();
            seen.both_sides = false;
            correct(&mut seen);
            if seen != before {
                let path = path.to_vec();
                changes.push(Change::Seen { reader, path, seen });
            }
        }
        Ok(changes)
    }
}
