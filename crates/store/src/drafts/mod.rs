//! The workspace's records: for each mount its branches, drafts, journal and index, and the contents that they name.
//!
//! A path is the bytes of a relative path with `/` between its names. Contents reach their files, and are synced,
//! before a synced record names them.

mod branches;
mod content;
mod journal;
mod json;
mod upkeep;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

pub use content::ContentsHold;
use json::{decode, encode};
use toolspool_records::drafts::{
    Call, Change, ContentId, Draft, Entry, News, Seen, Step, StepState,
};
pub(crate) use upkeep::{expire, problems};

use crate::error::OnFile;
use crate::layout::{self, if_present};
use crate::ledger::{Session, params};
use crate::{Durability, Result, Store, now_ms};

/// No path starts with more `0xff` bytes than a name can have.
const AFTER_EVERY_PATH: [u8; 1025] = [0xff; 1025];

/// The records of one mount.
#[derive(Clone)]
pub struct MountLedger {
    store: Store,
    id: i64,
}

/// While this lives, no other call works on the mount. It dies with its process.
pub struct MountLock {
    _mount: File,
    _contents: ContentsHold,
}

impl Store {
    /// Whether `directory` has ever been mounted.
    pub fn has_mount(&self, directory: &Path) -> Result<bool> {
        let sql = "SELECT 1 FROM mounts WHERE id = ?1";
        Ok(self
            .ledger
            .session(|session| session.first(sql, params![id_of(directory)]))?
            .is_some())
    }

    /// The records of the mount at `directory`, which should be canonical.
    pub fn mount(&self, directory: &Path) -> Result<MountLedger> {
        let id = id_of(directory);
        let mount = MountLedger {
            store: self.clone(),
            id,
        };
        if !self.has_mount(directory)? {
            layout::create_directory(&self.contents())?;
            layout::create_directory(&mount.directory())?;
            layout::sync(self.layout.root())?;
            self.ledger.transaction(Durability::Synced, |session| {
                let sql = "INSERT INTO mounts (id, branch) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
                session.execute(sql, params![id, branches::FIRST])?;
                branches::layer_of(session, id, branches::FIRST)
            })?;
        }
        Ok(mount)
    }
}

impl MountLedger {
    /// Waits for the mount.
    pub fn lock(&self) -> Result<MountLock> {
        let path = self.directory();
        let mount = File::open(&path)
            .and_then(|file| file.lock().map(|()| file))
            .on("lock", &path)?;
        Ok(MountLock {
            _mount: mount,
            _contents: self.store.hold_contents()?,
        })
    }

    /// What [`Change::Root`] last recorded.
    pub fn root(&self) -> Result<Option<String>> {
        let sql = "SELECT root FROM mounts WHERE id = ?1";
        Ok(self
            .store
            .ledger
            .session(|session| session.column(sql, params![self.id]))?
            .pop()
            .flatten())
    }

    /// What each reader has in mind for a path.
    pub fn seen(&self, path: &[u8]) -> Result<BTreeMap<String, Seen>> {
        let sql = "SELECT reader, seen FROM seen WHERE mount = ?1 AND path = ?2";
        let rows = self
            .store
            .ledger
            .session(|session| session.query(sql, params![self.id, path]))?;
        rows.into_iter()
            .map(|mut row| Ok((row.take()?, decode(row.take()?)?)))
            .collect()
    }

    /// Lets go of what a reader that will not come back has seen.
    pub fn forget_reader(&self, reader: &str) -> Result<()> {
        let sql = "DELETE FROM seen WHERE mount = ?1 AND reader = ?2";
        self.store
            .ledger
            .session(|session| session.execute(sql, params![self.id, reader]))
            .map(drop)
    }

    /// The tracked paths at `scope` and below it, with their news.
    pub fn tracked(&self, scope: &[u8]) -> Result<BTreeMap<Vec<u8>, Option<News>>> {
        let sql = "SELECT path, news FROM tracked WHERE mount = ?1 AND path = ?2
                   UNION ALL SELECT path, news FROM tracked WHERE mount = ?1 AND path >= ?3 AND path < ?4";
        let (from, to) = under(scope);
        let rows = self
            .store
            .ledger
            .session(|session| session.query(sql, params![self.id, scope, from, to]))?;
        rows.into_iter()
            .map(|mut row| {
                Ok((
                    row.take()?,
                    row.take::<Option<String>>()?.map(decode).transpose()?,
                ))
            })
            .collect()
    }

    /// Makes all of the changes, or none.
    pub fn commit(&self, changes: &[Change], durability: Durability) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        if durability == Durability::Synced {
            let mut named = Vec::new();
            for change in changes {
                match change {
                    Change::Draft {
                        draft: Some(draft), ..
                    } => named.extend(draft.contents()),
                    Change::Journal(entry) if entry.state == StepState::Planned => named.extend(
                        entry
                            .step
                            .disk
                            .before
                            .into_iter()
                            .chain(entry.step.disk.after),
                    ),
                    _ => {}
                }
            }
            named.sort_unstable();
            named.dedup();
            self.store.sync_contents(&named)?;
        }
        self.store.ledger.transaction(durability, |session| {
            changes
                .iter()
                .try_for_each(|change| self.make(session, change))
        })
    }

    fn make(&self, session: &mut dyn Session, change: &Change) -> Result<()> {
        let changed = match change {
            Change::Draft {
                branch,
                path,
                draft,
            } => return branches::put(session, (self.id, branch), path, *draft),
            Change::Journal(entry) => {
                if let (Some(call), StepState::Closed) = (&entry.step.reverses, entry.state) {
                    journal::close(session, self.id, call, &entry.path)?;
                }
                return journal::put(session, self.id, entry);
            }
            Change::Seen { reader, path, seen } => session.execute(
                "INSERT INTO seen (mount, path, reader, seen, used_ms) VALUES (?1, ?2, ?3, ?4, ?5)
                 ON CONFLICT (mount, path, reader) DO UPDATE SET seen = ?4, used_ms = ?5",
                params![self.id, &path[..], &**reader, encode(seen), now_ms()],
            ),
            Change::Track { path, news } => session.execute(
                "INSERT INTO tracked (mount, path, news) VALUES (?1, ?2, ?3)
                 ON CONFLICT (mount, path) DO UPDATE SET news = ?3 WHERE ?4",
                params![
                    self.id,
                    &path[..],
                    encode(news),
                    matches!(news, News::Written(_))
                ],
            ),
            Change::Synced { path } => session.execute(
                "UPDATE tracked SET news = NULL WHERE mount = ?1 AND path = ?2",
                params![self.id, &path[..]],
            ),
            Change::Untrack { path } => session.execute(
                "DELETE FROM tracked WHERE mount = ?1 AND path = ?2",
                params![self.id, &path[..]],
            ),
            Change::Root(root) => session.execute(
                "UPDATE mounts SET root = ?2 WHERE id = ?1",
                params![self.id, &**root],
            ),
        };
        changed.map(drop)
    }

    /// What [`Self::save_index`] last saved. It is one file, since a sync needs all of it and other calls need none.
    pub fn index(&self) -> Result<Option<Vec<u8>>> {
        let path = self.directory().join("index");
        if_present(fs::read(&path)).on("read", &path)
    }

    /// The caller holds the lock.
    pub fn save_index(&self, index: &[u8]) -> Result<()> {
        let (next, path) = (
            self.directory().join("index.next"),
            self.directory().join("index"),
        );
        layout::remove_file(&next)?;
        let mut file = layout::create_file(&next)?;
        file.write_all(index)
            .and_then(|()| file.sync_all())
            .and_then(|()| fs::rename(&next, &path))
            .on("write", &path)?;
        layout::sync(&self.directory())
    }

    fn directory(&self) -> PathBuf {
        self.store
            .layout
            .root()
            .join(format!("mount-{:016x}", self.id))
    }
}

fn id_of(directory: &Path) -> i64 {
    let ContentId(hash) = ContentId::of(directory.as_os_str().as_encoded_bytes());
    i64::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}

/// The range of the paths below a directory.
fn under(scope: &[u8]) -> (Vec<u8>, Vec<u8>) {
    if scope.is_empty() {
        (vec![0], AFTER_EVERY_PATH.to_vec())
    } else {
        ([scope, b"/"].concat(), [scope, &[b'/' + 1]].concat())
    }
}
