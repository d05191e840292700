//! Drafts over real directories, with merging and undo.
//!
//! An agent edits drafts, and [`Workspace::materialize`] writes them to disk, merged with whatever changed there in
//! the meantime. What it displaces is stored first. `plan` decides and is pure, `disk` reaches files, `journal`
//! changes them so that a crash loses nothing, and `calls` puts these together for each operation.
//!
//! ```
//! use toolspool_results::{Door, Results};
//! use toolspool_store::Store;
//! use toolspool_workspace::{Edit, Materialize, Settings, Workspace};
//!
//! # let (state, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let notes = project.path().join("notes.txt");
//! std::fs::write(&notes, "one\ntwo\n")?;
//! let store = Store::open(state.path(), Default::default())?;
//! let results = Results::new(store, Door::Cli { store: None }, Default::default());
//! let mounts = vec![format!("app={}", project.path().display()).parse()?];
//! let workspace = Workspace::open(results, Settings { mounts, ..Settings::default() })?;
//!
//! workspace.edit("app/notes.txt", Edit { old: "one", new: "ONE", all: false }, None)?;
//! std::fs::write(&notes, "one\ntwo\nthree\n")?;
//! workspace.materialize(&Materialize::default())?;
//! assert_eq!(std::fs::read_to_string(&notes)?, "ONE\ntwo\nthree\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calls;
mod disk;
mod error;
mod journal;
mod listing;
mod mount;
mod path;
mod plan;
mod reply;
mod visit;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use calls::{Edit, Image, Materialize, Reading, SyncOptions};
use disk::Stamp;
pub use error::{Error, Result};
/// Where git has the user's own ignore rules. This reads the environment, so it is for a binary to call.
pub use ignore::gitignore::gitconfig_excludes_path as global_ignores;
use mount::Mount;
pub use mount::{Access, MountSpec};
use path::RelPath;
pub use plan::Mismatch;
use reply::Remark;
use toolspool_records::ResultId;
use toolspool_records::drafts::ContentId;
use toolspool_results::Results;
use toolspool_store::MountLedger;
use toolspool_store::Store;
use toolspool_view::Budget;
use visit::{Terms, Visit};

#[derive(Default)]
pub struct Settings {
    pub mounts: Vec<MountSpec>,
    /// Workspaces that name the same reader share what it has read, as one operator's commands do. Without a name, the
    /// workspace starts with nothing read, as a server does.
    pub reader: Option<String>,
    /// A file of ignore rules for every mount.
    pub global_ignores: Option<PathBuf>,
    /// Called as work goes on, from any thread.
    pub watcher: Option<Watcher>,
}

pub type Watcher = Arc<dyn Fn(Progress) + Send + Sync>;

/// How far a call has come. Those from `Staged` on come once for each file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// This many more files were looked at.
    Looked {
        files: usize,
    },
    /// What is about to happen is in the journal.
    Journaled,
    /// The new content lies beside its file.
    Staged,
    /// The file is still as the plan had it.
    Checked,
    /// The new content has the file's name.
    Swapped,
    Landed {
        done: usize,
        total: usize,
    },
}

/// The mounts as one reader sees them. Its calls block, and may be made from many threads and processes at once.
/// Clones are the same reader.
#[derive(Clone)]
pub struct Workspace {
    results: Results,
    store: Store,
    mounts: Arc<[Mount]>,
    reader: Arc<Reader>,
    global_ignores: Option<PathBuf>,
    watcher: Option<Watcher>,
    /// What the next answer has to say of calls that a crash ended.
    interrupted: Arc<Mutex<Vec<Remark>>>,
    /// The last large file that was hashed, since its next page is likely to be read next.
    last_hashed: Arc<Mutex<Option<(Stamp, ContentId)>>>,
}

struct Reader {
    name: String,
    /// Empty for a reader that outlives its workspace.
    forgets_in: Vec<MountLedger>,
}

impl Workspace {
    /// A mount whose directory is missing is unavailable, and no error yet.
    pub fn open(results: Results, settings: Settings) -> Result<Self> {
        let Settings {
            mounts,
            reader,
            global_ignores,
            watcher,
        } = settings;
        if mounts.is_empty() {
            return Err(Error::NoMount);
        }
        let store = results.store()?.embedded("workspaces")?.clone();
        let mounts = Mount::all(&store, &mounts)?;
        let forgets_in = mounts
            .iter()
            .filter(|_| reader.is_none())
            .map(|mount| mount.ledger.clone())
            .collect();
        let workspace = Self {
            results,
            store,
            mounts: mounts.into(),
            reader: Reader {
                name: reader.unwrap_or_else(|| ResultId::random().to_string()),
                forgets_in,
            }
            .into(),
            global_ignores,
            watcher,
            interrupted: Arc::default(),
            last_hashed: Arc::default(),
        };
        for mount in workspace.mounts.iter() {
            // A first visit notes which directory the root is. If it fails, so will the next, and that one says why.
            if mount.ledger.root()?.is_none() {
                drop(Visit::start(&workspace, mount, Terms::default()));
            }
        }
        Ok(workspace)
    }

    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            results: self.results.with_budget(budget),
            ..self.clone()
        }
    }

    /// Each mount's name and what may happen to its files.
    pub fn mounts(&self) -> impl Iterator<Item = (&str, Access)> {
        self.mounts.iter().map(|mount| (&*mount.name, mount.access))
    }

    /// Takes `NAME/relative`, or an absolute path that lies in a mount.
    fn locate(&self, path: &str) -> Result<(&Mount, RelPath)> {
        let inside = self.mounts.iter().filter_map(|mount| {
            Some((
                mount,
                Path::new(path)
                    .strip_prefix(&mount.directory)
                    .ok()?
                    .to_str()?,
            ))
        });
        let named = || {
            let path = path.trim_start_matches("./");
            let (name, rest) = path.split_once('/').unwrap_or((path, ""));
            Some((self.mounts.iter().find(|mount| mount.name == name)?, rest))
        };
        let Some((mount, rest)) = inside.min_by_key(|(_, rest)| rest.len()).or_else(named) else {
            let mounts = self
                .mounts()
                .map(|(name, _)| name)
                .collect::<Vec<_>>()
                .join(", ");
            return Err(Error::UnknownMount {
                path: path.to_owned(),
                mounts,
            });
        };
        Ok((
            mount,
            RelPath::parse(rest).map_err(|reason| Error::Refused {
                path: format!("{path:?}"),
                reason,
            })?,
        ))
    }

    /// The one place that `path` names, or without it the whole of each mount.
    fn scopes(&self, path: Option<&str>) -> Result<Vec<(&Mount, RelPath)>> {
        match path.filter(|path| !Self::names_everything(path)) {
            Some(path) => Ok(vec![self.locate(path)?]),
            None => Ok(self
                .mounts
                .iter()
                .map(|mount| (mount, RelPath::default()))
                .collect()),
        }
    }

    /// Models often fill an optional argument in rather than leave it out.
    fn names_everything(path: &str) -> bool {
        matches!(path, "" | "." | "./")
    }

    fn tell(&self, progress: Progress) {
        if let Some(watcher) = &self.watcher {
            watcher(progress);
        }
    }

    fn interrupted(&self) -> MutexGuard<'_, Vec<Remark>> {
        self.interrupted
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn last_hashed(&self) -> MutexGuard<'_, Option<(Stamp, ContentId)>> {
        self.last_hashed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Retention takes what a killed process leaves.
        self.forgets_in
            .iter()
            .for_each(|ledger| drop(ledger.forget_reader(&self.name)));
    }
}
