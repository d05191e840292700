//! A directory under the workspace.

use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use toolspool_store::{MountLedger, Store};

use crate::path::RelPath;
use crate::{Error, Result};

/// A mount's name is short, because it is repeated in every path that a model reads or writes.
const MAX_NAME_BYTES: usize = 64;

/// What may happen to a mount's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// The files are never changed, not even through another mount that contains this one.
    ReadOnly,
    /// Edits wait as drafts until they are materialized.
    #[default]
    Drafts,
    /// Each edit is materialized at once.
    AutoMaterialize,
}

/// A mount as a user gives it: `NAME=DIR`, `NAME=DIR:ro` or `NAME=DIR:auto`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MountSpec {
    /// The name with which every path in the mount starts.
    pub name: String,
    /// The directory on disk.
    pub directory: PathBuf,
    /// What may happen to the files.
    pub access: Access,
}

/// A mount of an open workspace.
pub(crate) struct Mount {
    pub name: String,
    /// The canonical path, so that the same drafts are found however the user wrote the directory.
    pub directory: PathBuf,
    pub access: Access,
    pub ledger: MountLedger,
    /// Where the store is, if it lies inside this mount. The store is neither scanned nor written.
    pub store_path: Option<RelPath>,
    /// The read-only mounts that lie inside this one, including this one if it is read-only.
    read_only_paths: Vec<RelPath>,
}

impl FromStr for MountSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, rest) = text.split_once('=').unwrap_or_default();
        let (directory, access) = match rest.rsplit_once(':') {
            Some((directory, "ro")) => (directory, Access::ReadOnly),
            Some((directory, "auto")) => (directory, Access::AutoMaterialize),
            _ => (rest, Access::Drafts),
        };
        if directory.is_empty() {
            return Err(Error::MountSyntax(text.to_owned()));
        }
        check_name(name)?;
        Ok(Self {
            name: name.to_owned(),
            directory: directory.into(),
            access,
        })
    }
}

/// Checks the name of a mount or of a branch.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_allowed = |character: char| character.is_alphanumeric() || "._-".contains(character);
    let is_reserved = matches!(name, "" | "." | "..");
    if is_reserved || name.len() > MAX_NAME_BYTES || !name.chars().all(is_allowed) {
        return Err(Error::Name(name.to_owned()));
    }
    Ok(())
}

impl Mount {
    pub fn open_all(store: &Store, specs: &[MountSpec]) -> Result<Vec<Self>> {
        let read_only_directories: Vec<_> = specs
            .iter()
            .filter(|spec| spec.access == Access::ReadOnly)
            .map(|spec| canonical(&spec.directory))
            .collect();
        let store_directory = canonical(store.directory());

        let mut mounts: Vec<Self> = Vec::new();
        for spec in specs {
            let directory = canonical(&spec.directory);
            let is_duplicate =
                |mount: &&Self| mount.name == spec.name || mount.directory == directory;
            if let Some(earlier) = mounts.iter().find(is_duplicate) {
                return Err(Error::MountedTwice(earlier.name.clone(), spec.name.clone()));
            }
            check_name(&spec.name)?;

            let ledger = ledger_of(store, &spec.directory, &directory)?;
            let store_path = RelPath::between(&directory, &store_directory);
            let read_only_paths = read_only_directories
                .iter()
                .filter_map(|other| RelPath::between(&directory, other))
                .collect();
            mounts.push(Self {
                name: spec.name.clone(),
                directory,
                access: spec.access,
                ledger,
                store_path,
                read_only_paths,
            });
        }
        Ok(mounts)
    }

    /// The path as users see it, which is `NAME/relative`.
    pub fn full_path(&self, path: &RelPath) -> String {
        if path.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{path}", self.name)
        }
    }

    /// The reason why `path` may never be written, or `None` if it may be written. This holds
    /// for every spelling, since a disk may ignore case and a protected directory may not exist yet.
    pub fn why_protected(&self, path: &RelPath) -> Option<&'static str> {
        let folded = path.folded();
        let covers_path = |directory: &RelPath| directory.folded().covers(&folded);
        if self.read_only_paths.iter().any(covers_path) {
            Some("its mount is read-only")
        } else if path.is_in_git() {
            Some(".git is never written")
        } else if self.store_path.as_ref().is_some_and(covers_path) {
            Some("it is in toolspool's own store")
        } else {
            None
        }
    }

    pub fn refused(&self, path: &RelPath, reason: &'static str) -> Error {
        Error::Refused {
            path: self.full_path(path),
            reason,
        }
    }

    pub fn not_found(&self, path: &RelPath) -> Error {
        Error::NotFound(self.full_path(path))
    }

    pub fn unreadable(&self, path: &RelPath, cause: io::Error) -> Error {
        Error::Unseen {
            path: self.full_path(path),
            cause,
        }
    }
}

/// Opens the ledger of the directory that the user wrote as `given`.
///
/// If a mounted directory has since become a symlink, following the link would make it look like a
/// new mount. It keeps its old ledger instead, which notices that the root was replaced.
fn ledger_of(store: &Store, given: &Path, canonical: &Path) -> Result<MountLedger> {
    if let Some(link) = with_canonical_parent(given)
        && store.has_mount(&link).unwrap_or(false)
    {
        return Ok(store.mount(&link)?);
    }
    Ok(store.mount(canonical)?)
}

/// Resolves the symlinks in all of `path` but its last name.
fn with_canonical_parent(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    let parent = canonical(absolute.parent()?);
    Some(parent.join(absolute.file_name()?))
}

/// Resolves the symlinks in as much of `directory` as exists. A directory that is missing for now
/// thus has the same path as it had while it was there.
pub(crate) fn canonical(directory: &Path) -> PathBuf {
    let absolute = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
    for ancestor in absolute.ancestors() {
        if let Ok(existing) = ancestor.canonicalize()
            && let Ok(missing) = absolute.strip_prefix(ancestor)
        {
            return existing.components().chain(missing.components()).collect();
        }
    }
    absolute
}
