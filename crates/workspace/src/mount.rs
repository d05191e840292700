//! A directory under the workspace.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use toolspool_store::MountLedger;
use toolspool_store::Store;

use crate::path::RelPath;
use crate::{Error, Result};

/// A name is repeated in every path that a model reads or writes.
const MAX_NAME_BYTES: usize = 64;

/// What may happen to a mount's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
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
    pub name: String,
    pub directory: PathBuf,
    pub access: Access,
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
        Ok(Self {
            name: checked_name(name)?.to_owned(),
            directory: directory.into(),
            access,
        })
    }
}

/// The name of a mount or of a branch.
pub(crate) fn checked_name(name: &str) -> Result<&str> {
    let plain = name
        .chars()
        .all(|character| character.is_alphanumeric() || "._-".contains(character));
    let valid = plain && name.len() <= MAX_NAME_BYTES && !matches!(name, "" | "." | "..");
    if valid {
        Ok(name)
    } else {
        Err(Error::Name(name.to_owned()))
    }
}

pub(crate) struct Mount {
    pub name: String,
    /// Canonical, so that every spelling of it finds the same drafts.
    pub directory: PathBuf,
    pub access: Access,
    pub ledger: MountLedger,
    /// The store, if it lies in this mount. It is neither scanned nor written.
    pub store: Option<RelPath>,
    /// The read-only mounts that lie in this one.
    read_only: Vec<RelPath>,
}

impl Mount {
    pub fn all(store: &Store, specs: &[MountSpec]) -> Result<Vec<Self>> {
        let directories: Vec<_> = specs
            .iter()
            .map(|spec| canonical(&spec.directory))
            .collect();
        let mut mounts: Vec<Self> = Vec::new();
        for (spec, directory) in specs.iter().zip(&directories) {
            if let Some(twin) = mounts
                .iter()
                .find(|mount| mount.name == spec.name || mount.directory == *directory)
            {
                return Err(Error::MountedTwice(twin.name.clone(), spec.name.clone()));
            }
            // A mounted directory that has become a symlink was replaced, and is not some other mount.
            let place = std::path::absolute(&spec.directory).ok();
            let place =
                place.and_then(|place| Some(canonical(place.parent()?).join(place.file_name()?)));
            let place = place.filter(|place| store.has_mount(place).unwrap_or(false));
            let read_only = specs
                .iter()
                .zip(&directories)
                .filter(|(other, _)| other.access == Access::ReadOnly);
            mounts.push(Self {
                name: checked_name(&spec.name)?.to_owned(),
                directory: directory.clone(),
                access: spec.access,
                ledger: store.mount(place.as_ref().unwrap_or(directory))?,
                store: inside(directory, &canonical(store.directory())),
                read_only: read_only
                    .filter_map(|(_, other)| inside(directory, other))
                    .collect(),
            });
        }
        Ok(mounts)
    }

    /// `NAME/relative`.
    pub fn spell(&self, path: &RelPath) -> String {
        if path.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{path}", self.name)
        }
    }

    /// Why a path is never written, if it is not.
    pub fn protects(&self, path: &RelPath) -> Option<&'static str> {
        if self.read_only.iter().any(|mount| mount.holds(path)) {
            Some("its mount is read-only")
        } else if path.is_in_git() {
            Some(".git is never written")
        } else {
            self.store
                .as_ref()
                .filter(|store| store.holds(path))
                .map(|_| "it is in toolspool's own store")
        }
    }

    pub fn refuse(&self, path: &RelPath, reason: &'static str) -> Error {
        Error::Refused {
            path: self.spell(path),
            reason,
        }
    }

    pub fn unseen(&self, path: &RelPath) -> impl FnOnce(std::io::Error) -> Error {
        move |cause| Error::Unseen {
            path: self.spell(path),
            cause,
        }
    }
}

fn inside(directory: &Path, other: &Path) -> Option<RelPath> {
    other
        .strip_prefix(directory)
        .ok()
        .map(|rest| RelPath::known(rest.as_os_str().as_encoded_bytes()))
}

/// A directory that is missing for now keeps the spelling that it had while it was there.
fn canonical(directory: &Path) -> PathBuf {
    let absolute = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
    let resolve = |known: &Path| {
        Some(
            known
                .canonicalize()
                .ok()?
                .components()
                .chain(absolute.strip_prefix(known).ok()?.components())
                .collect(),
        )
    };
    absolute
        .ancestors()
        .find_map(resolve)
        .unwrap_or_else(|| absolute.clone())
}
