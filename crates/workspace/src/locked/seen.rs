//! The record of which versions of a file each reader has seen.
//!
//! A whole write is taken to be built on the version that its writer saw. So when a draft ends or
//! is replaced, the records of its readers have to be corrected with it.

use toolspool_records::drafts::{Change, Draft, Seen, Version};
use toolspool_records::now_ms;

use super::LockedMount;
use crate::Result;
use crate::path::RelPath;
use crate::plan::History;

impl LockedMount<'_> {
    /// What this workspace's reader has seen of `path`.
    pub fn history(&self, path: &RelPath) -> Result<History> {
        let mut by_reader = self.mount.ledger.seen(path)?;
        let versions = by_reader.remove(self.workspace.reader_name());
        Ok(History(versions.unwrap_or_default()))
    }

    /// The record of a version that the reader sees whole, at this moment.
    pub fn seen_now(&self, content: Version, base: Version) -> Seen {
        Seen {
            content,
            base,
            branch: self.branch.clone(),
            at_ms: now_ms(),
            ..Seen::default()
        }
    }

    /// The change that records what this workspace's reader has seen of `path`.
    pub fn history_change(&self, path: &RelPath, history: History) -> Change {
        Change::Seen {
            reader: self.workspace.reader_name().to_owned(),
            path: path.to_vec(),
            versions: history.0,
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
            let mut versions = before.clone();
            for seen in &mut versions {
                seen.both_sides = false;
                correct(seen);
            }
            if versions != before {
                let path = path.to_vec();
                changes.push(Change::Seen {
                    reader,
                    path,
                    versions,
                });
            }
        }
        Ok(changes)
    }
}
