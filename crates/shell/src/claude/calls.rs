//! Knowing whether Claude Code still waits for a command.
//!
//! The model reads a background task's file by itself, at offsets of its own, so that file must
//! stay as it is. Nothing in a shell's arguments or environment shows that its command is in the
//! background, but Claude Code's hooks are told. They leave empty files as marks.
//!
//! A task that starts in the background may end before the hook that names it has run. So a session
//! has a mark too, which is absent while such a task starts. If hooks are turned off, that mark
//! never appears, and no output is touched.
//!
//! Only hooks are told where the project is, so a third mark is a link to its directory.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use crate::stand_in::Directory;

/// A mark is removed after this time, which no task is expected to outlive.
const MAX_MARK_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The marks of one session of Claude Code.
pub struct Calls {
    directory: PathBuf,
    session_mark: PathBuf,
    project_mark: PathBuf,
}

impl Calls {
    /// The marks of the session that started this process.
    pub fn in_directory(directory: &Directory) -> Self {
        let session = env::var_os("CLAUDE_CODE_SESSION_ID").unwrap_or_default();
        Self::of_session(directory, &session)
    }

    /// The marks of the session with this id.
    pub fn of_session(directory: &Directory, session: &OsStr) -> Self {
        let directory = directory.calls();
        Self {
            session_mark: mark(&directory, "session-", session),
            project_mark: mark(&directory, "project-", session),
            directory,
        }
    }

    /// Records that a call is about to start.
    pub fn start(&self, in_background: bool) -> io::Result<()> {
        if in_background {
            return fs::remove_file(&self.session_mark);
        }
        self.create(&self.session_mark)
    }

    /// Records the directory of the session's project.
    pub fn set_project(&self, project: &Path) -> io::Result<()> {
        if self.project().as_deref() == Some(project) {
            return Ok(());
        }
        fs::create_dir_all(&self.directory)?;
        let _ = fs::remove_file(&self.project_mark);
        symlink(project, &self.project_mark)
    }

    /// The directory of the session's project, if a hook has named it.
    pub fn project(&self) -> Option<PathBuf> {
        fs::read_link(&self.project_mark).ok()
    }

    /// Records that a call has returned while the task with this id runs on.
    pub fn move_to_background(&self, task: &str) -> io::Result<()> {
        self.create(&mark(&self.directory, "task-", task.as_ref()))?;
        self.create(&self.session_mark)
    }

    /// Whether Claude Code waits for the command that writes to `output`.
    pub fn is_in_foreground(&self, output: &Path) -> bool {
        let task = output.file_stem().unwrap_or_default();
        // The marks are read in the opposite order to the one in which they are written.
        self.session_mark.exists() && !mark(&self.directory, "task-", task).exists()
    }

    /// Removes the marks that are old.
    pub fn prune(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            if is_old(&entry) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Whether any session has made a call within the time for which marks stay.
    pub fn has_recent_mark(&self) -> bool {
        let marks = fs::read_dir(&self.directory).into_iter().flatten();
        marks.flatten().any(|mark| !is_old(&mark))
    }

    fn create(&self, mark: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        File::create(mark)?;
        Ok(())
    }
}

fn mark(directory: &Path, prefix: &str, id: &OsStr) -> PathBuf {
    let id = id.to_string_lossy().replace('/', "_");
    directory.join(format!("{prefix}{id}"))
}

fn is_old(mark: &DirEntry) -> bool {
    let modified = mark.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time + MAX_MARK_AGE < SystemTime::now())
}
