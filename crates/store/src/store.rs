//! The handle to a store. Other modules add the methods for their own records.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use toolspool_records::{Durability, ResultId};

use crate::error::{Error, FileContext, Result};
use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::retention::Retention;
use crate::room::Disk;
use crate::storage::Storage;
#[cfg(feature = "shared-store")]
use crate::storage::objects::Objects;

/// A handle to one store. Clones share its connection.
#[derive(Clone)]
pub struct Store {
    pub(crate) layout: Arc<Layout>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) retention: Retention,
    /// When this handle or a clone last asked whether a sweep is due. It starts at zero.
    pub(crate) tidied_ms: Arc<AtomicU64>,
    #[cfg(feature = "shared-store")]
    pub(crate) shared: Option<Arc<SharedParts>>,
}

/// What only a shared store has.
#[cfg(feature = "shared-store")]
pub(crate) struct SharedParts {
    /// The store's URL, without its password.
    pub url: String,
    /// The same value as [`Store::storage`], with the methods that only an object store has.
    pub objects: Arc<Objects>,
}

impl Store {
    /// Opens the embedded store in `directory`, and creates or upgrades it if necessary.
    pub fn open(directory: &Path, retention: Retention) -> Result<Self> {
        let layout = Arc::new(Layout::at(directory)?);
        let ledger = Ledger::embedded(layout.clone())?;
        Ok(Self {
            ledger: Arc::new(ledger),
            storage: layout.clone(),
            layout,
            retention,
            tidied_ms: Arc::default(),
            #[cfg(feature = "shared-store")]
            shared: None,
        })
    }

    /// Whether there is an embedded store in `directory`.
    pub fn is_in(directory: &Path) -> bool {
        Layout::is_in(directory)
    }

    /// The URL of a shared store, without its password. An embedded store has no URL.
    pub fn url(&self) -> Option<&str> {
        #[cfg(feature = "shared-store")]
        if let Some(shared) = &self.shared {
            return Some(&shared.url);
        }
        None
    }

    /// Whether the store is in PostgreSQL and an object store. Such a store has no directory.
    pub fn is_shared(&self) -> bool {
        self.url().is_some()
    }

    /// The directory of an embedded store, as an absolute path.
    pub fn directory(&self) -> &Path {
        self.layout.root()
    }

    /// The retention settings that the store was opened with.
    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// Fails if an embedded store's disk is too full for new records.
    pub(crate) fn check_room_for_records(&self) -> Result<()> {
        let root = self.layout.root();
        let checked = Disk::of(root).check_room_for_records();
        checked.context("write to", root)
    }

    /// The durability of a write that adds or removes an id, or records a batch or its verdict.
    ///
    /// Such a write must survive the crash of any process. PostgreSQL loses asynchronous commits
    /// when its server crashes, so on a shared store the commit is always synchronous.
    pub(crate) fn durability_for_ids(&self, requested: Durability) -> Durability {
        if self.is_shared() {
            Durability::Synced
        } else {
            requested
        }
    }
}

#[doc(hidden)]
impl Store {
    /// Returns this store if it is embedded. Otherwise the error names `feature`, which is a plural
    /// such as "workspaces", as the thing that cannot use a shared store.
    pub fn embedded(&self, feature: &'static str) -> Result<&Self> {
        if self.is_shared() {
            return Err(Error::NotEmbedded(feature));
        }
        Ok(self)
    }

    /// The plain file that holds an original, or only its start if the original outgrew
    /// [`Retention::max_result`].
    pub fn path_of(&self, id: &ResultId) -> PathBuf {
        self.layout.original(id)
    }

    /// The socket on which the supervisor of a running command listens.
    pub fn socket_of(&self, id: &ResultId) -> PathBuf {
        self.layout.socket(id)
    }

    /// Fails if the store is shared and its object store cannot be reached. Without this call, the
    /// object store is first contacted when an original is needed.
    #[cfg(feature = "shared-store")]
    pub fn reach_originals(&self) -> Result<()> {
        if let Some(shared) = &self.shared {
            shared.objects.bucket()?;
        }
        Ok(())
    }
}
