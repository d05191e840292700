//! The stores inside clients' sandboxes, as `purge` and `read` see them from outside.
//!
//! Any sandboxed command can change such a store, even while it is being looked at. So its files are
//! only listed and deleted, never opened, and each directory is opened through its parent's
//! descriptor without following a link.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use toolspool_facade::Toolspool;
use toolspool_records::ResultId;
use toolspool_shell::claude;
use toolspool_store::{Error as StoreError, Removed};

use crate::launch::ClaudeLayers;
use crate::shell::filter;

/// A store's own directories are three deep. The limit keeps a planted tree from using up the stack.
const MAX_DEPTH: usize = 64;

/// A store in a sandbox that exists now.
pub(crate) struct SandboxStore {
    pub path: PathBuf,
    /// The user's directory that holds the store.
    parent: OwnedFd,
    /// The store's name in `parent`.
    name: CString,
}

impl SandboxStore {
    /// The user's stores in the sandboxes of Claude Code and Codex.
    pub fn all() -> Vec<Self> {
        let mut paths = BTreeSet::from([filter::sandbox_store()]);
        for directory in claudes_temporary_directories() {
            paths.insert(claude::sandbox_store_under(&directory));
        }
        paths.into_iter().filter_map(Self::at).collect()
    }

    fn at(path: PathBuf) -> Option<Self> {
        let parent = open_directory(CWD, path.parent()?).ok()?;
        // Other users share the temporary directory, and one of them may have taken the name.
        let owner = rustix::fs::fstat(&parent).ok()?.st_uid;
        if owner != rustix::process::geteuid().as_raw() {
            return None;
        }
        let name = CString::new(path.file_name()?.as_encoded_bytes()).ok()?;
        rustix::fs::statat(&parent, &name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(Self { path, parent, name })
    }

    /// Deletes the whole store. The next sandboxed command that needs one makes it again.
    pub fn remove(&self) -> Result<Removed> {
        let originals = self.originals().unwrap_or_default();
        remove_tree(&self.parent, &self.name, MAX_DEPTH).with_context(|| {
            format!("cannot remove the sandbox's store {}", self.path.display())
        })?;

        let mut removed = Removed::default();
        for (_, bytes) in originals {
            removed.results += 1;
            removed.bytes = removed.bytes.saturating_add(bytes);
        }
        Ok(removed)
    }

    /// The id and the size of each original that is a plain file.
    fn originals(&self) -> io::Result<Vec<(ResultId, u64)>> {
        let store = open_directory(&self.parent, &self.name)?;
        let directory = open_directory(&store, "originals")?;
        let mut originals = Vec::new();
        for name in names_in(&directory)? {
            if let Ok(id) = name.to_string_lossy().parse()
                && let Ok(status) = rustix::fs::statat(&directory, &name, AtFlags::SYMLINK_NOFOLLOW)
                && FileType::from_raw_mode(status.st_mode) == FileType::RegularFile
            {
                originals.push((id, status.st_size as u64));
            }
        }
        Ok(originals)
    }
}

/// The id that an operator means by `name`. If only a sandbox's store has it, the error says where.
pub(crate) fn resolve_or_locate(toolspool: &Toolspool, name: &str) -> Result<ResultId> {
    let store = toolspool.store()?;
    let found = store.complete(name).and_then(|id| store.record(&id));
    let is_unknown = matches!(found, Err(StoreError::Unknown(_)));
    if is_unknown
        && !matches!(name, "" | "last")
        && let Some(error) = locate(name)
    {
        return Err(error);
    }
    Ok(toolspool.resolve(name)?)
}

/// The error that says which sandbox's store has an id that starts with `prefix`, if one has.
fn locate(prefix: &str) -> Option<anyhow::Error> {
    for store in SandboxStore::all() {
        for (id, _) in store.originals().unwrap_or_default() {
            if id.as_str().starts_with(prefix) {
                let path = store.path.display();
                return Some(anyhow!(
                    "result {id} is in a sandbox's store, which toolspool does not open from \
                     outside because any sandboxed command can change it. Its text is the file \
                     {path}/originals/{id}. To delete it, remove {path}, which also has its view, \
                     or run `toolspool purge --all`"
                ));
            }
        }
    }
    None
}

/// The directories that Claude Code may use as its temporary one.
fn claudes_temporary_directories() -> Vec<PathBuf> {
    // A project's settings must not choose what is deleted.
    let layers = ClaudeLayers::readable().without_projects();
    match layers.value_of(claude::TEMPORARY_DIRECTORY_VARIABLE) {
        Some(directory) => vec![directory.into()],
        None => vec![env::temp_dir(), "/tmp".into()],
    }
}

/// Opens a directory, and fails if the last part of `path` is a link.
fn open_directory(parent: impl AsFd, path: impl rustix::path::Arg) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, path, flags, Mode::empty())
}

fn names_in(directory: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(directory)? {
        let name = entry?.file_name().to_owned();
        if !matches!(name.to_bytes(), b"." | b"..") {
            names.push(name);
        }
    }
    Ok(names)
}

/// Removes the entry `name` of `parent`, with all that is in it. A link is removed as a link.
///
/// `fs::remove_dir_all` takes a path, and would follow a link that has replaced `parent`.
fn remove_tree(parent: &OwnedFd, name: &CStr, depth_left: usize) -> io::Result<()> {
    let flags = match open_directory(parent, name) {
        Ok(_) if depth_left == 0 => return Err(io::Error::other("it is nested too deeply")),
        Ok(directory) => {
            for entry in names_in(&directory)? {
                remove_tree(&directory, &entry, depth_left - 1)?;
            }
            AtFlags::REMOVEDIR
        }
        Err(Errno::NOTDIR | Errno::LOOP | Errno::NOENT) => AtFlags::empty(),
        Err(cause) => return Err(cause.into()),
    };
    match rustix::fs::unlinkat(parent, name, flags) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}
