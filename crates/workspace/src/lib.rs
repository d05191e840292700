//! Drafts over real directories, with merging and undo.
//!
//! An agent edits drafts, and [`Workspace::materialize`] writes them to disk, merged with whatever
//! changed there in the meantime. Whatever a call overwrites or deletes is stored first.
//!
//! Each call returns an outcome, such as [`Materialized`]. Its `answer` is the bounded text for a
//! model, and its other fields are the same facts as data for a program.
//!
//! ```
//! use toolspool_results::{Door, Results};
//! use toolspool_store::Store;
//! use toolspool_workspace::{Edit, Materialize, Settings, Workspace};
//!
//! # let state = tempfile::tempdir()?;
//! # let project = tempfile::tempdir()?;
//! let notes = project.path().join("notes.txt");
//! std::fs::write(&notes, "one\ntwo\n")?;
//! let store = Store::open(state.path(), Default::default())?;
//! let results = Results::new(store, Door::Cli { store: None }, Default::default());
//! let mounts = vec![format!("app={}", project.path().display()).parse()?];
//! let workspace = Workspace::open(results, Settings { mounts, ..Settings::default() })?;
//!
//! workspace.edit("app/notes.txt", Edit { old: "one", new: "ONE", all: false }, None)?;
//! std::fs::write(&notes, "one\ntwo\nthree\n")?;
//! let materialized = workspace.materialize(&Materialize::default())?;
//! assert_eq!(materialized.changes.merged, ["app/notes.txt"]);
//! assert_eq!(std::fs::read_to_string(&notes)?, "ONE\ntwo\nthree\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Inside the crate, `plan` decides without any I/O of its own, `disk` reaches files, `locked`
//! compares a mount's drafts with disk, `journal` changes files so that a crash loses nothing, and
//! `calls` puts these together for each operation.

mod calls;
mod disk;
mod error;
mod journal;
mod listing;
mod locked;
mod mount;
mod outcome;
mod path;
mod plan;
mod ranges;
mod reply;
mod settings;
mod unwritten;
mod workspace;

pub use calls::{
    Action, Branches, Drafted, Hit, Image, Listed, ListedDraft, ListedFile, ListedMount, Log,
    LoggedCall, LoggedStep, Materialize, Materialized, Reading, Searched, StepStatus, SyncOptions,
    Synced, Undone, WriteOptions,
};
pub use error::{Error, Result};
/// Finds the file in which git has the user's own ignore rules. This function reads the environment
/// and git's settings, so [`Workspace::open`] does not call it. A caller that wants those rules
/// puts the path in [`Settings::global_ignores`].
pub use ignore::gitignore::gitconfig_excludes_path as global_ignores;
pub use mount::{Access, MountSpec};
pub use outcome::{DiskChanges, FileState, PathReason};
pub use plan::{Edit, Mismatch};
pub use settings::{Progress, Settings, Watcher};
pub use toolspool_records::drafts::Conflict;
#[doc(hidden)]
pub use unwritten::note_on_drafts;
pub use workspace::Workspace;
