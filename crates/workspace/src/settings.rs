//! What a host chooses when it opens a workspace.

use std::path::PathBuf;
use std::sync::Arc;

use crate::MountSpec;

/// The settings for [`Workspace::open`](crate::Workspace::open).
#[derive(Default)]
pub struct Settings {
    /// The directories to work on. There must be at least one.
    pub mounts: Vec<MountSpec>,
    /// The name under which the workspace records what it has read. Workspaces with the same name
    /// share that record, as the runs of the command line do. A workspace without a name starts
    /// with nothing read, as the MCP server's does.
    pub reader: Option<String>,
    /// A file of ignore rules that apply in every mount.
    pub global_ignores: Option<PathBuf>,
    /// The function that receives reports of progress.
    pub watcher: Option<Watcher>,
}

/// A function that receives reports of progress. It may be called from any thread.
pub type Watcher = Arc<dyn Fn(Progress) + Send + Sync>;

/// How far a call has come. `Staged` and the events after it come at most once for each file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The call has looked at more files.
    Looked {
        /// The number of files since the last report.
        files: usize,
    },
    /// The planned changes are in the journal.
    Journaled,
    /// The new content has been written beside its file.
    Staged,
    /// The file has been checked, and is still as it was when the change was planned.
    Checked,
    /// The new content now has the file's name.
    Swapped,
    /// The call has finished with one file, whether it changed the file or skipped it.
    Landed {
        /// The number of files in this mount that are finished.
        done: usize,
        /// The number of files that the call set out to change in this mount.
        total: usize,
    },
}
