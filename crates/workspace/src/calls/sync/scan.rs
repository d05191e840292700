//! Comparing disk with the index, to find what others have changed since the last sync.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::SystemTime;

use toolspool_records::drafts::{Change, ContentId, News, Version};

use super::index::{Index, IndexedFile, Updates};
use crate::Result;
use crate::disk::{Stamp, WalkedFile};
use crate::locked::LockedMount;
use crate::path::RelPath;

/// What changed on disk since the last sync. The lists are sorted by path.
#[derive(Default)]
pub(super) struct Scan {
    /// Whether the mount had no index, so that every file counts as added.
    pub is_first: bool,
    pub added: Vec<RelPath>,
    pub changed: Vec<RelPath>,
    pub removed: Vec<RelPath>,
    pub unreadable: Vec<(RelPath, io::Error)>,
    pub ignored: usize,
    pub special: usize,
}

/// What was known of a part of a mount before the scan, and what the walk could not look into.
struct Baseline<'a> {
    index: &'a Index<'a>,
    /// The tracked paths, with what the workspace has learnt of each since the last sync.
    tracked: &'a BTreeMap<RelPath, Option<News>>,
    ignored: BTreeSet<&'a RelPath>,
    unreadable: BTreeSet<&'a RelPath>,
}

impl LockedMount<'_> {
    /// Scans a part of the mount, and saves the index. The `drafted` paths stay tracked even if
    /// they are not on disk.
    pub(super) fn scan(&self, scope: &RelPath, drafted: &BTreeSet<RelPath>) -> Result<Scan> {
        let saved = self.mount.ledger.index()?;
        let index = saved.as_deref().and_then(Index::decode);
        let is_first = index.is_none();
        let index = index.unwrap_or_default();
        let tracked = RelPath::wrap_keys(self.mount.ledger.tracked(scope)?);

        let tracked_paths = tracked.keys().cloned().collect();
        let started = SystemTime::now();
        let walked = self.walk(scope, &tracked_paths, &|file| {
            hash_unless_unchanged(file, &index, started)
        });
        let ignored = walked.count_ignored(&tracked_paths);

        let baseline = Baseline {
            index: &index,
            tracked: &tracked,
            ignored: walked.ignored.iter().collect(),
            unreadable: walked.unreadable.iter().map(|(path, _)| path).collect(),
        };
        let updates = baseline.updates(scope, walked.found);
        let mut scan = Scan {
            is_first,
            ignored,
            special: walked.special.len(),
            ..Scan::default()
        };
        let mut changes = Vec::new();
        let mut is_index_stale = is_first;
        for (path, &on_disk) in &updates {
            let indexed = index.get(path);
            if indexed != on_disk {
                is_index_stale = true;
            }
            let now = on_disk.map(IndexedFile::id);
            let before = baseline.version_before(path, indexed, now);
            scan.add(path, before, now);

            let is_gone = now.is_none() && !drafted.contains(path);
            match tracked.get(path) {
                Some(_) if is_gone => changes.push(Change::Untrack {
                    path: path.to_vec(),
                }),
                Some(Some(_)) => changes.push(Change::Synced {
                    path: path.to_vec(),
                }),
                _ => {}
            }
        }

        if is_index_stale {
            self.mount.ledger.save_index(&index.encode_with(&updates))?;
        }
        self.commit(&changes)?;
        scan.unreadable = walked.unreadable;
        scan.unreadable
            .sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(scan)
    }
}

/// Hashes a file, unless its stamp shows that it is as the index has it.
fn hash_unless_unchanged(
    file: WalkedFile,
    index: &Index,
    scan_started: SystemTime,
) -> io::Result<Option<(RelPath, IndexedFile)>> {
    if index.mark_if_unchanged(&file)? {
        return Ok(None);
    }
    let opened = file.open()?;
    let stamp = Stamp::of(&opened)?.if_older_than(scan_started);
    let ContentId(hash) = ContentId::of_stream(opened)?;
    Ok(Some((file.path, IndexedFile { hash, stamp })))
}

impl Baseline<'_> {
    /// Every path in `scope` that may have changed: those that the walk `hashed`, those that it did
    /// not find again, and those that the workspace has read or written since the last sync. A path
    /// that could not be read does not count as gone.
    fn updates(&self, scope: &RelPath, hashed: Vec<(RelPath, IndexedFile)>) -> Updates {
        let mut updates: Updates = hashed
            .into_iter()
            .map(|(path, file)| (path, Some(file)))
            .collect();
        let unmarked = self
            .index
            .unmarked_paths()
            .filter(|path| scope.covers(path))
            .map(RelPath::from_bytes);
        let with_news = self
            .tracked
            .iter()
            .filter(|(_, news)| news.is_some())
            .map(|(path, _)| path.clone());
        for path in unmarked.chain(with_news) {
            if !path.is_within(&self.unreadable) {
                updates
                    .entry(path)
                    .or_insert_with_key(|path| self.index.get_if_unchanged(path));
            }
        }
        updates
    }

    /// The version to compare with `now`, to tell whether someone else has changed the file.
    fn version_before(
        &self,
        path: &RelPath,
        indexed: Option<IndexedFile>,
        now: Version,
    ) -> Version {
        let is_ignored = || path.is_within(&self.ignored);
        match self.tracked.get(path) {
            // The workspace's own writes are not reported.
            Some(Some(News::Written(version))) => *version,
            // No sync has seen this file, so the workspace's own first look is all that is known.
            Some(Some(News::Found(version)))
                if indexed.is_none() && (now.is_none() || is_ignored()) =>
            {
                *version
            }
            // The walk left the file out because it is ignored now. That is not a removal.
            None if now.is_none() && is_ignored() => None,
            _ => indexed.map(IndexedFile::id),
        }
    }
}

impl Scan {
    fn add(&mut self, path: &RelPath, before: Version, now: Version) {
        match (before, now) {
            _ if before == now => {}
            (None, _) => self.added.push(path.clone()),
            (_, None) => self.removed.push(path.clone()),
            _ => self.changed.push(path.clone()),
        }
    }
}
