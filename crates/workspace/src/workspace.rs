//! Opening a workspace, and finding the mount that a path names. The operations are in `calls`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolspool_records::ResultId;
use toolspool_records::drafts::ContentId;
use toolspool_results::Results;
use toolspool_store::{MountLedger, Store};
use toolspool_view::Budget;

use crate::disk::Stamp;
use crate::locked::LockedMount;
use crate::mount::Mount;
use crate::path::RelPath;
use crate::{Access, Error, PathReason, Progress, Result, Settings, Watcher};

/// The mounts as one reader sees them.
///
/// Its calls block, and may be made from many threads and processes at once. A clone is the same
/// reader.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) results: Results,
    pub(crate) store: Store,
    pub(crate) mounts: Arc<[Mount]>,
    pub(crate) global_ignores: Option<PathBuf>,
    reader: Arc<Reader>,
    watcher: Option<Watcher>,
    /// The files of calls that a crash interrupted. The next answer reports them.
    interrupted: Arc<Mutex<Vec<PathReason>>>,
    /// The last large file that was hashed. The next read is likely to ask for its next page.
    last_hashed: Arc<Mutex<Option<(Stamp, ContentId)>>>,
}

/// The name under which the ledger records what this workspace has read.
struct Reader {
    name: String,
    /// The ledgers that forget the reader when it is dropped. A named reader outlives its
    /// workspace, and so has none.
    ledgers_to_clear: Vec<MountLedger>,
}

impl Workspace {
    /// Opens the mounts. A missing directory is not an error here: its mount is unavailable, and
    /// each call on it says so.
    pub fn open(results: Results, settings: Settings) -> Result<Self> {
        if settings.mounts.is_empty() {
            return Err(Error::NoMount);
        }
        let store = results.store()?.embedded("workspaces")?.clone();
        let mounts = Mount::open_all(&store, &settings.mounts)?;
        let reader = Reader::new(settings.reader, &mounts);
        let workspace = Self {
            results,
            store,
            mounts: mounts.into(),
            global_ignores: settings.global_ignores,
            reader: Arc::new(reader),
            watcher: settings.watcher,
            interrupted: Arc::default(),
            last_hashed: Arc::default(),
        };

        for mount in workspace.mounts.iter() {
            if mount.ledger.root()?.is_none() {
                // Locking a mount for the first time records which directory is its root. If that
                // fails, the first call fails in the same way and reports why.
                let _ = LockedMount::lock(&workspace, mount);
            }
        }
        Ok(workspace)
    }

    /// The same workspace and reader, with another budget for its answers.
    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            results: self.results.with_budget(budget),
            ..self.clone()
        }
    }

    /// Each mount's name, and what may happen to its files.
    pub fn mounts(&self) -> impl Iterator<Item = (&str, Access)> {
        self.mounts.iter().map(|mount| (&*mount.name, mount.access))
    }

    /// Splits `NAME/relative`, or an absolute path inside a mount, into the mount and the rest.
    pub(crate) fn locate(&self, path: &str) -> Result<(&Mount, RelPath)> {
        let located = self
            .locate_by_directory(path)
            .or_else(|| self.locate_by_name(path));
        let Some((mount, rest)) = located else {
            let names: Vec<_> = self.mounts().map(|(name, _)| name).collect();
            return Err(Error::UnknownMount {
                path: path.to_owned(),
                mounts: names.join(", "),
            });
        };
        let relative = RelPath::parse(rest).map_err(|reason| Error::Refused {
            path: format!("{path:?}"),
            reason,
        })?;
        Ok((mount, relative))
    }

    /// Finds the innermost mount whose directory contains the absolute `path`.
    fn locate_by_directory<'p>(&self, path: &'p str) -> Option<(&Mount, &'p str)> {
        let containing = self.mounts.iter().filter_map(|mount| {
            let rest = Path::new(path).strip_prefix(&mount.directory).ok()?;
            Some((mount, rest.to_str()?))
        });
        containing.min_by_key(|(_, rest)| rest.len())
    }

    fn locate_by_name<'p>(&self, path: &'p str) -> Option<(&Mount, &'p str)> {
        let path = path.trim_start_matches("./");
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let mount = self.mounts.iter().find(|mount| mount.name == name)?;
        Some((mount, rest))
    }

    /// The one place that `path` names, or the whole of each mount if it names none.
    pub(crate) fn locate_all(&self, path: Option<&str>) -> Result<Vec<(&Mount, RelPath)>> {
        if let Some(path) = specific_path(path) {
            return Ok(vec![self.locate(path)?]);
        }
        let whole_mounts = self.mounts.iter().map(|mount| (mount, RelPath::default()));
        Ok(whole_mounts.collect())
    }

    pub(crate) fn reader_name(&self) -> &str {
        &self.reader.name
    }

    pub(crate) fn report_progress(&self, progress: Progress) {
        if let Some(watcher) = &self.watcher {
            watcher(progress);
        }
    }

    /// Queues the files of an interrupted call for the next answer.
    pub(crate) fn add_interrupted(&self, files: Vec<PathReason>) {
        lock(&self.interrupted).extend(files);
    }

    /// Takes the files of interrupted calls that no answer has reported yet.
    pub(crate) fn take_interrupted(&self) -> Vec<PathReason> {
        std::mem::take(&mut *lock(&self.interrupted))
    }

    pub(crate) fn last_hashed(&self) -> MutexGuard<'_, Option<(Stamp, ContentId)>> {
        lock(&self.last_hashed)
    }
}

/// The `path` argument of a call, unless it stands for all mounts. Models often fill in an optional
/// argument with `""` or `"."` when they mean to leave it out.
pub(crate) fn specific_path(path: Option<&str>) -> Option<&str> {
    match path {
        Some("" | "." | "./") => None,
        other => other,
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reader {
    fn new(name: Option<String>, mounts: &[Mount]) -> Self {
        match name {
            Some(name) => Self {
                name,
                ledgers_to_clear: Vec::new(),
            },
            None => Self {
                name: ResultId::random().to_string(),
                ledgers_to_clear: mounts.iter().map(|mount| mount.ledger.clone()).collect(),
            },
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        for ledger in &self.ledgers_to_clear {
            // If this fails, or the process is killed first, retention removes the records later.
            let _ = ledger.forget_reader(&self.name);
        }
    }
}
