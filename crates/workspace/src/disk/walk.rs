//! Walking every file of a tree, on all cores.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::Dir;
use rayon::prelude::*;
use rustix::fs::FileType;

use super::ignores::Ignores;
use super::{Root, Stamp, file_type, is_gone, open_directory, open_file, stat, swap};
use crate::path::RelPath;

/// Each level of a walk holds a descriptor and some stack. Only a loop of bind mounts or a runaway
/// program makes a deeper tree.
const MAX_DEPTH: usize = 100;

/// Fewer files than this are not worth handing to another core.
const MIN_FILES_PER_TASK: usize = 64;

/// The settings of one walk.
pub(crate) struct Walk<'a> {
    pub root: &'a Root,
    /// The file or directory to walk. It is walked even if it is ignored, since it was asked for.
    pub scope: &'a RelPath,
    /// The files that are walked even if they are ignored.
    pub tracked: &'a BTreeSet<RelPath>,
    /// The store's directory, which is never entered.
    pub store_path: Option<&'a RelPath>,
    pub global_ignores: Option<&'a Path>,
    /// This function is called with the number of entries in each directory.
    pub on_directory: &'a (dyn Fn(usize) + Sync),
}

/// The function that a walk calls for each regular file. The walk collects what it returns.
pub(crate) type OnFile<'a, T> = &'a (dyn Fn(WalkedFile) -> io::Result<Option<T>> + Sync);

/// A regular file that a walk has reached.
pub(crate) struct WalkedFile<'a> {
    directory: &'a Dir,
    pub path: RelPath,
}

/// The result of a walk. The lists are in no particular order.
pub(crate) struct Walked<T> {
    /// The values that the [`OnFile`] function returned.
    pub found: Vec<T>,
    /// The ignored files and directories, without anything inside those directories. A tracked file
    /// that is ignored is here too, although it was walked.
    pub ignored: Vec<RelPath>,
    /// The symlinks, FIFOs, sockets and devices.
    pub special: Vec<RelPath>,
    pub unreadable: Vec<(RelPath, io::Error)>,
}

struct DirectoryEntry {
    path: RelPath,
    kind: FileType,
}

impl WalkedFile<'_> {
    pub fn stamp(&self) -> io::Result<Stamp> {
        let stat = stat(self.directory, self.path.name())?;
        Ok(Stamp::from_stat(&stat))
    }

    pub fn open(&self) -> io::Result<File> {
        open_file(self.directory, self.path.name())
    }
}

impl Walk<'_> {
    pub fn run<T: Send>(&self, on_file: OnFile<T>) -> Walked<T> {
        let ignores = self.ignores_above_scope();
        let walked = self.walk_path(self.scope, on_file, |parent| {
            self.walk_directory(parent, self.scope, &ignores, on_file)
        });

        let ignored: BTreeSet<_> = walked.ignored.iter().collect();
        let tracked_but_ignored: Vec<_> = self
            .tracked
            .iter()
            .filter(|path| path.is_within(&ignored))
            .collect();
        let walked_despite_rules = tracked_but_ignored
            .into_par_iter()
            .map(|path| self.walk_path(path, on_file, |_| Walked::default()))
            .reduce(Walked::default, Walked::merge);
        walked.merge(walked_despite_rules)
    }

    fn ignores_above_scope(&self) -> Ignores {
        let mut ignores = Ignores::above_mount(&self.root.path, self.global_ignores);
        let ancestors: Vec<_> = self.scope.ancestors().collect();
        for ancestor in ancestors.iter().rev() {
            if let Ok(directory) = self.root.open_directory(ancestor) {
                ignores = ignores.with_rules_in(&directory, ancestor, |_| true);
            }
        }
        ignores
    }

    /// Walks a path whose type is not known yet. If it is a directory, `descend` gets its parent.
    fn walk_path<T>(
        &self,
        path: &RelPath,
        on_file: OnFile<T>,
        descend: impl FnOnce(&Dir) -> Walked<T>,
    ) -> Walked<T> {
        let parent = match self.root.open_directory(&path.directory()) {
            Ok(parent) => parent,
            Err(error) => return Walked::default().with_error(path, error),
        };
        match file_type(&parent, path.name()) {
            Ok(FileType::Directory) => descend(&parent),
            Ok(FileType::RegularFile) => {
                Walked::default().with_file(&parent, path.clone(), on_file)
            }
            Ok(_) => Walked {
                special: vec![path.clone()],
                ..Walked::default()
            },
            Err(error) => Walked::default().with_error(path, error),
        }
    }

    fn walk_directory<T: Send>(
        &self,
        parent: &Dir,
        path: &RelPath,
        ignores: &Ignores,
        on_file: OnFile<T>,
    ) -> Walked<T> {
        let (directory, entries) = match read_directory(parent, path) {
            Ok(listed) => listed,
            Err(error) => return Walked::default().with_error(path, error),
        };
        (self.on_directory)(entries.len());
        let has_entry = |name: &[u8]| entries.iter().any(|entry| entry.path.name() == name);
        let ignores = ignores.with_rules_in(&directory, path, has_entry);

        let mut walked = Walked::default();
        let mut files = Vec::new();
        let mut subdirectories = Vec::new();
        for DirectoryEntry { path, kind } in entries {
            let is_directory = kind == FileType::Directory;
            if self.is_always_ignored(&path) || ignores.is_ignored(&path, is_directory) {
                walked.ignored.push(path);
            } else if is_directory {
                subdirectories.push(path);
            } else if kind == FileType::RegularFile {
                files.push(path);
            } else {
                walked.special.push(path);
            }
        }

        let from_files = files
            .into_par_iter()
            .with_min_len(MIN_FILES_PER_TASK)
            .fold(Walked::default, |walked, path| {
                walked.with_file(&directory, path, on_file)
            });
        let from_subdirectories = subdirectories
            .par_iter()
            .map(|path| self.walk_directory(&directory, path, &ignores, on_file));
        let below = from_files
            .chain(from_subdirectories)
            .reduce(Walked::default, Walked::merge);
        walked.merge(below)
    }

    fn is_always_ignored(&self, path: &RelPath) -> bool {
        let name = path.name();
        name == b".git" || Some(path) == self.store_path || swap::is_spare(name)
    }
}

/// Opens the directory at `path`, which is in `parent`, and lists it.
fn read_directory(parent: &Dir, path: &RelPath) -> io::Result<(Dir, Vec<DirectoryEntry>)> {
    if path.names().count() > MAX_DEPTH {
        let reason = format!("it is more than {MAX_DEPTH} directories deep");
        return Err(io::Error::other(reason));
    }
    let directory = open_directory(parent, path.name())?;

    let mut entries = Vec::new();
    for entry in rustix::fs::Dir::new(directory.try_clone()?.into_std_file())? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        if matches!(name, b"." | b"..") {
            continue;
        }
        let mut kind = entry.file_type();
        // Some file systems do not give the type with the name.
        if kind == FileType::Unknown {
            kind = match file_type(&directory, name) {
                Ok(kind) => kind,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(error),
            };
        }
        let path = path.join(name);
        entries.push(DirectoryEntry { path, kind });
    }
    Ok((directory, entries))
}

impl<T> Walked<T> {
    /// The number of paths that were passed over because they are ignored and not `tracked`.
    pub fn count_ignored(&self, tracked: &BTreeSet<RelPath>) -> usize {
        let passed_over = self.ignored.iter().filter(|path| !tracked.contains(*path));
        passed_over.count()
    }

    fn with_file(mut self, directory: &Dir, path: RelPath, on_file: OnFile<T>) -> Self {
        let file = WalkedFile {
            directory,
            path: path.clone(),
        };
        match on_file(file) {
            Ok(Some(value)) => self.found.push(value),
            Ok(None) => {}
            Err(error) => return self.with_error(&path, error),
        }
        self
    }

    /// Notes that a path could not be read. A path that is gone does not count as unreadable.
    fn with_error(mut self, path: &RelPath, error: io::Error) -> Self {
        if !is_gone(&error) {
            self.unreadable.push((path.clone(), error));
        }
        self
    }

    fn merge(mut self, mut other: Self) -> Self {
        // Appending the shorter list to the longer one moves fewer items.
        if self.found.len() < other.found.len() {
            std::mem::swap(&mut self, &mut other);
        }
        self.found.append(&mut other.found);
        self.ignored.append(&mut other.ignored);
        self.special.append(&mut other.special);
        self.unreadable.append(&mut other.unreadable);
        self
    }
}

impl<T> Default for Walked<T> {
    fn default() -> Self {
        Self {
            found: Vec::new(),
            ignored: Vec::new(),
            special: Vec::new(),
            unreadable: Vec::new(),
        }
    }
}
