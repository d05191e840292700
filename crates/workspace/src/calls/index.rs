//! The index of a mount's files as the last sync saw them, and the scan that compares disk with it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use toolspool_records::drafts::{Change, ContentId, News, Version};

use crate::Result;
use crate::disk::{Met, Stamp};
use crate::path::RelPath;
use crate::visit::Visit;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Indexed {
    id: [u8; 32],
    /// Absent if the file was too new for its stamp to vouch for it.
    stamp: Option<Stamp>,
}

/// What changed on disk since the last sync, in order.
#[derive(Default)]
pub(super) struct Scan {
    pub is_first: bool,
    pub added: Vec<RelPath>,
    pub changed: Vec<RelPath>,
    pub removed: Vec<RelPath>,
    pub unseen: Vec<(RelPath, io::Error)>,
    pub ignored: usize,
    pub special: usize,
}

impl Visit<'_> {
    /// Scans a part of the mount and saves the index. `drafted` paths stay tracked though they are not on disk.
    pub(super) fn scan(&self, scope: &RelPath, drafted: &BTreeSet<RelPath>) -> Result<Scan> {
        let saved = self.mount.ledger.index()?;
        let entries = saved.as_deref().and_then(decode);
        let mut scan = Scan {
            is_first: entries.is_none(),
            ..Scan::default()
        };
        let index: HashMap<_, _> = entries
            .into_iter()
            .flatten()
            .map(|(path, indexed)| (path, (indexed, AtomicBool::new(false))))
            .collect();
        let news: BTreeMap<_, _> = self
            .mount
            .ledger
            .tracked(scope)?
            .into_iter()
            .map(|(path, news)| (RelPath::known(path), news))
            .collect();
        let tracked = news.keys().cloned().collect();

        let started = SystemTime::now();
        let walked = self.walk(scope, &tracked, &|met: Met| {
            if let Some((
                Indexed {
                    stamp: Some(stamp), ..
                },
                is_as_indexed,
            )) = index.get(&*met.path)
                && *stamp == met.stamp()?
            {
                is_as_indexed.store(true, Ordering::Relaxed);
                return Ok(None);
            }
            let file = met.open()?;
            let stamp = Stamp::of(&file)?.if_older_than(started);
            Ok(Some((
                met.path,
                Indexed {
                    id: ContentId::of_stream(file)?.0,
                    stamp,
                },
            )))
        });
        scan.ignored = walked
            .ignored
            .iter()
            .filter(|path| !news.contains_key(*path))
            .count();
        scan.special = walked.special.len();
        let ignored: BTreeSet<_> = walked.ignored.iter().collect();
        let unseen: BTreeSet<_> = walked.unseen.iter().map(|(path, _)| path).collect();

        // Every path that may differ from the index, with what is there now.
        let mut now: BTreeMap<_, _> = walked
            .found
            .into_iter()
            .map(|(path, indexed)| (path, Some(indexed)))
            .collect();
        let as_indexed = |path: &[u8]| {
            index
                .get(path)
                .filter(|(_, is)| is.load(Ordering::Relaxed))
                .map(|(indexed, _)| *indexed)
        };
        let doubtful = index
            .iter()
            .filter(|(path, (_, is))| !is.load(Ordering::Relaxed) && scope.holds(path));
        let with_news = news
            .iter()
            .filter(|(_, news)| news.is_some())
            .map(|(path, _)| path.clone());
        for path in doubtful
            .map(|(&path, _)| RelPath::known(path))
            .chain(with_news)
            .filter(|path| !path.is_within(&unseen))
        {
            now.entry(path).or_insert_with_key(|path| as_indexed(path));
        }

        let (mut changes, mut is_stale) = (Vec::new(), scan.is_first);
        for (path, now) in &now {
            let (indexed, news) = (
                index.get(&**path).map(|(indexed, _)| *indexed),
                news.get(path),
            );
            is_stale |= indexed != *now;
            let before: Version = match news {
                Some(Some(News::Written(version))) => *version,
                // No sync could have seen this file, so the workspace's own first look is all there is to go by.
                Some(Some(News::Found(version)))
                    if indexed.is_none() && (now.is_none() || path.is_within(&ignored)) =>
                {
                    *version
                }
                // It is ignored now, which says nothing of whether it is there.
                None if now.is_none() && path.is_within(&ignored) => None,
                _ => indexed.map(|indexed| ContentId(indexed.id)),
            };
            match (before, now.map(|now| ContentId(now.id))) {
                (before, now) if before == now => {}
                (None, _) => scan.added.push(path.clone()),
                (_, None) => scan.removed.push(path.clone()),
                _ => scan.changed.push(path.clone()),
            }
            changes.extend(match news {
                Some(_) if now.is_none() && !drafted.contains(path) => Some(Change::Untrack {
                    path: path.to_vec(),
                }),
                Some(Some(_)) => Some(Change::Synced {
                    path: path.to_vec(),
                }),
                _ => None,
            });
        }
        if is_stale {
            let kept = index
                .iter()
                .filter(|&(&path, _)| !now.contains_key(path))
                .map(|(&path, (indexed, _))| (path, *indexed));
            let fresh = now
                .iter()
                .filter_map(|(path, now)| Some((&**path, (*now)?)));
            self.mount
                .ledger
                .save_index(&encode(&kept.chain(fresh).collect::<Vec<_>>()))?;
        }
        self.commit(&changes)?;
        scan.unseen = walked.unseen;
        scan.unseen.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(scan)
    }
}

/// The entries, then their hash.
fn encode(entries: &[(&[u8], Indexed)]) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(entries).expect("an index is plain data");
    bytes.extend(ContentId::of(&bytes).0);
    bytes
}

/// A damaged index is as good as none: the next scan makes it anew.
fn decode(bytes: &[u8]) -> Option<Vec<(&[u8], Indexed)>> {
    let (entries, hash) = bytes.split_last_chunk()?;
    postcard::from_bytes(entries)
        .ok()
        .filter(|_| ContentId::of(entries).0 == *hash)
}
