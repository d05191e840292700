//! The handle to one mount's records, with its lock, its index and what its readers have seen.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use toolspool_records::Durability;
use toolspool_records::drafts::{ContentId, News, Seen};

use super::content::ContentsHold;
use super::json::decode;
use super::layers::Branch;
use super::path_range;
use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::ledger::Ledger;
use crate::ledger::value::params;
use crate::store::Store;

/// The branch that a new mount is on.
pub(super) const FIRST_BRANCH: &str = "main";

/// The records of one mount.
#[derive(Clone)]
pub struct MountLedger {
    pub(super) store: Store,
    pub(super) id: i64,
}

/// While this lock is held, no other call works on the mount and no content is removed. The
/// operating system releases it if the process dies.
pub struct MountLock {
    _directory: File,
    _contents: ContentsHold,
}

#[doc(hidden)]
impl Store {
    /// Whether `directory` has ever been mounted.
    pub fn has_mount(&self, directory: &Path) -> Result<bool> {
        let sql = "SELECT 1 FROM mounts WHERE id = ?1";
        self.ledger
            .session(|session| session.exists(sql, params![mount_id(directory)]))
    }

    /// The records of the mount at `directory`, which should be canonical. They are created if
    /// the directory has never been mounted.
    pub fn mount(&self, directory: &Path) -> Result<MountLedger> {
        let mount = MountLedger {
            store: self.clone(),
            id: mount_id(directory),
        };
        if !self.has_mount(directory)? {
            mount.create()?;
        }
        Ok(mount)
    }
}

impl MountLedger {
    pub(super) fn create(&self) -> Result<()> {
        let layout = &self.store.layout;
        files::create_directory(&layout.contents())?;
        files::create_directory(&self.directory())?;
        files::sync(layout.root())?;

        self.ledger().transaction(Durability::Synced, |session| {
            let sql = "INSERT INTO mounts (id, branch) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            session.execute(sql, params![self.id, FIRST_BRANCH])?;
            self.branch_named(FIRST_BRANCH).ensure_top_layer(session)?;
            Ok(())
        })
    }

    /// Waits until no other call works on the mount, and locks it.
    pub fn lock(&self) -> Result<MountLock> {
        let path = self.directory();
        // The store may have been removed since the directory was mounted.
        if !path.is_dir() {
            self.store.ledger.ensure_exists()?;
            self.create()?;
        }
        let directory = File::open(&path).context("lock", &path)?;
        directory.lock().context("lock", &path)?;
        Ok(MountLock {
            _directory: directory,
            _contents: self.store.hold_contents()?,
        })
    }

    /// What [`Change::Root`](toolspool_records::drafts::Change::Root) last recorded.
    pub fn root(&self) -> Result<Option<String>> {
        let sql = "SELECT root FROM mounts WHERE id = ?1";
        Ok(self.ledger().value(sql, params![self.id])?.flatten())
    }

    /// The versions of `path` that each reader has seen, by the reader's name.
    pub fn seen(&self, path: &[u8]) -> Result<BTreeMap<String, Vec<Seen>>> {
        let sql = "SELECT reader, seen FROM seen WHERE mount = ?1 AND path = ?2";
        let mut seen_by_reader = BTreeMap::new();
        for mut row in self.ledger().query(sql, params![self.id, path])? {
            let reader = row.take()?;
            let seen = decode(row.take()?)?;
            seen_by_reader.insert(reader, seen);
        }
        Ok(seen_by_reader)
    }

    /// Forgets what a reader has seen. This is for a reader that will not come back.
    pub fn forget_reader(&self, reader: &str) -> Result<()> {
        let sql = "DELETE FROM seen WHERE mount = ?1 AND reader = ?2";
        self.ledger().execute(sql, params![self.id, reader])?;
        Ok(())
    }

    /// The tracked paths at `scope` and below it, each with its news if it has any.
    pub fn tracked(&self, scope: &[u8]) -> Result<BTreeMap<Vec<u8>, Option<News>>> {
        let sql = "SELECT path, news FROM tracked WHERE mount = ?1 AND path = ?2
            UNION ALL SELECT path, news FROM tracked WHERE mount = ?1 AND path >= ?3 AND path < ?4";
        let below = path_range::below(scope);
        let params = params![self.id, scope, below.start, below.end];

        let mut tracked = BTreeMap::new();
        for mut row in self.ledger().query(sql, params)? {
            let path = row.take()?;
            let news = match row.take()? {
                Some(text) => Some(decode(text)?),
                None => None,
            };
            tracked.insert(path, news);
        }
        Ok(tracked)
    }

    /// What [`Self::save_index`] last saved. The index is one file and not a table, because a sync
    /// needs all of it and other calls need none.
    pub fn index(&self) -> Result<Option<Vec<u8>>> {
        let path = self.index_path();
        if_present(fs::read(&path)).context("read", &path)
    }

    /// Replaces the index atomically. The caller must hold the mount's lock.
    pub fn save_index(&self, index: &[u8]) -> Result<()> {
        let path = self.index_path();
        let temporary = path.with_extension("next");
        files::remove_file(&temporary)?;

        let mut file = files::create_file(&temporary)?;
        file.write_all(index).context("write", &path)?;
        file.sync_all().context("write", &path)?;
        fs::rename(&temporary, &path).context("write", &path)?;
        files::sync(&self.directory())
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.store.ledger
    }

    pub(super) fn branch_named<'a>(&self, name: &'a str) -> Branch<'a> {
        Branch {
            mount: self.id,
            name,
        }
    }

    fn directory(&self) -> PathBuf {
        self.store.layout.mount(self.id)
    }

    fn index_path(&self) -> PathBuf {
        self.directory().join("index")
    }
}

/// The id of a mount is the start of the hash of its path.
fn mount_id(directory: &Path) -> i64 {
    let ContentId(hash) = ContentId::of(directory.as_os_str().as_encoded_bytes());
    i64::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}
