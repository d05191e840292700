//! Meeting every file of a tree, on all cores.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::Dir;
use rayon::prelude::*;
use rustix::fs::FileType;

use super::ignores::Ignores;
use super::{Root, Stamp, is_no_directory, open_directory, open_file, status, swap};
use crate::path::RelPath;

/// Each level holds a descriptor and some stack. Only a loop of bind mounts or a runaway program goes deeper.
const MAX_DEPTH: usize = 100;

/// Fewer files than this are not worth handing to another core.
const FILES_PER_TASK: usize = 64;

pub(crate) struct Walk<'a> {
    pub root: &'a Root,
    /// A file or a directory. It is walked even if it is ignored, since it was asked for.
    pub scope: &'a RelPath,
    /// Met even if they are ignored.
    pub tracked: &'a BTreeSet<RelPath>,
    pub never: Option<&'a RelPath>,
    pub global_ignores: Option<&'a Path>,
    /// Told the number of entries in each directory.
    pub count: &'a (dyn Fn(usize) + Sync),
}

/// A regular file.
pub(crate) struct Met<'a> {
    directory: &'a Dir,
    pub path: RelPath,
}

/// In no order.
pub(crate) struct Walked<T> {
    pub found: Vec<T>,
    /// An ignored directory stands for all that is in it. Tracked files are here though they were met.
    pub ignored: Vec<RelPath>,
    /// Symlinks, FIFOs, sockets and devices.
    pub special: Vec<RelPath>,
    pub unseen: Vec<(RelPath, io::Error)>,
}

pub(crate) type Meet<'a, T> = &'a (dyn Fn(Met) -> io::Result<Option<T>> + Sync);

impl Met<'_> {
    pub fn stamp(&self) -> io::Result<Stamp> {
        Ok(Stamp::from_status(&status(
            self.directory,
            self.path.name(),
        )?))
    }

    pub fn open(&self) -> io::Result<File> {
        open_file(self.directory, self.path.name())
    }
}

impl Walk<'_> {
    pub fn run<T: Send>(&self, meet: Meet<T>) -> Walked<T> {
        let mut ignores = Ignores::above(&self.root.path, self.global_ignores);
        for ancestor in self.scope.ancestors().collect::<Vec<_>>().iter().rev() {
            if let Ok(directory) = self.root.directory(ancestor) {
                ignores = ignores.within(&directory, ancestor, |_| true);
            }
        }
        let walked = self.at(self.scope, meet, |parent| {
            self.directory(parent, self.scope, &ignores, meet)
        });

        let ignored: BTreeSet<_> = walked.ignored.iter().collect();
        let hidden: Vec<_> = self
            .tracked
            .iter()
            .filter(|path| path.is_within(&ignored))
            .collect();
        let rest = hidden
            .into_par_iter()
            .map(|path| self.at(path, meet, |_| Walked::default()));
        walked.and(rest.reduce(Walked::default, Walked::and))
    }

    /// Starts from a path of which nothing is known.
    fn at<T>(
        &self,
        path: &RelPath,
        meet: Meet<T>,
        descend: impl FnOnce(&Dir) -> Walked<T>,
    ) -> Walked<T> {
        let look = || {
            let parent = self.root.directory(&path.parent().unwrap_or_default())?;
            Ok(
                match FileType::from_raw_mode(status(&parent, path.name())?.st_mode) {
                    FileType::Directory => descend(&parent),
                    FileType::RegularFile => {
                        Walked::default().with_file(&parent, path.clone(), meet)
                    }
                    _ => Walked {
                        special: vec![path.clone()],
                        ..Walked::default()
                    },
                },
            )
        };
        look().unwrap_or_else(|error| Walked::default().with_failure(path, error))
    }

    fn directory<T: Send>(
        &self,
        parent: &Dir,
        path: &RelPath,
        ignores: &Ignores,
        meet: Meet<T>,
    ) -> Walked<T> {
        let (directory, entries) = match list(parent, path) {
            Ok(listed) => listed,
            Err(error) => return Walked::default().with_failure(path, error),
        };
        (self.count)(entries.len());
        let ignores = ignores.within(&directory, path, |name| {
            entries.iter().any(|(entry, _)| entry.name() == name)
        });
        let (mut walked, mut files, mut directories) = (Walked::default(), Vec::new(), Vec::new());
        for (entry, kind) in entries {
            let never = entry.name() == b".git"
                || Some(&entry) == self.never
                || swap::is_spare(entry.name());
            match kind {
                _ if never || ignores.cover(&entry, kind == FileType::Directory) => {
                    walked.ignored.push(entry)
                }
                FileType::RegularFile => files.push(entry),
                FileType::Directory => directories.push(entry),
                _ => walked.special.push(entry),
            }
        }
        let files = files.into_par_iter().with_min_len(FILES_PER_TASK);
        let files = files.fold(Walked::default, |walked, file| {
            walked.with_file(&directory, file, meet)
        });
        let below = directories
            .par_iter()
            .map(|below| self.directory(&directory, below, &ignores, meet));
        walked.and(files.chain(below).reduce(Walked::default, Walked::and))
    }
}

fn list(parent: &Dir, path: &RelPath) -> io::Result<(Dir, Vec<(RelPath, FileType)>)> {
    if path.names().count() > MAX_DEPTH {
        return Err(io::Error::other(format!(
            "it is more than {MAX_DEPTH} directories deep"
        )));
    }
    let directory = open_directory(parent, path.name())?;
    let mut entries = Vec::new();
    for entry in rustix::fs::Dir::new(directory.try_clone()?.into_std_file())? {
        let entry = entry?;
        let name = entry.file_name().to_bytes();
        let kind = match entry.file_type() {
            _ if matches!(name, b"." | b"..") => continue,
            FileType::Unknown => match status(&directory, name) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                status => FileType::from_raw_mode(status?.st_mode),
            },
            known => known,
        };
        entries.push((path.join(name), kind));
    }
    Ok((directory, entries))
}

impl<T> Walked<T> {
    fn with_file(mut self, directory: &Dir, path: RelPath, meet: Meet<T>) -> Self {
        match meet(Met {
            directory,
            path: path.clone(),
        }) {
            Ok(found) => {
                self.found.extend(found);
                self
            }
            Err(error) => self.with_failure(&path, error),
        }
    }

    /// What is not there any more was seen to be gone.
    fn with_failure(mut self, path: &RelPath, error: io::Error) -> Self {
        if error.kind() != ErrorKind::NotFound && !is_no_directory(&error) {
            self.unseen.push((path.clone(), error));
        }
        self
    }

    fn and(mut self, mut other: Self) -> Self {
        if self.found.len() < other.found.len() {
            std::mem::swap(&mut self, &mut other);
        }
        self.found.append(&mut other.found);
        self.ignored.append(&mut other.ignored);
        self.special.append(&mut other.special);
        self.unseen.append(&mut other.unseen);
        self
    }
}

impl<T> Default for Walked<T> {
    fn default() -> Self {
        Self {
            found: Vec::new(),
            ignored: Vec::new(),
            special: Vec::new(),
            unseen: Vec::new(),
        }
    }
}
