//! Reading a file or a link, and replacing it atomically.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    File,
    Link,
    /// A copy of this binary, whose stamp stands for its text.
    Copy,
}

/// A file's text or a link's target.
pub(super) struct Content<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

/// A change that needs only a rename or a removal to take effect.
pub(super) struct Replacement {
    destination: PathBuf,
    /// The new file or link. This is `None` if the destination is to be removed.
    source: Option<TempPath>,
}

/// Returns a file's text or a link's target, or `None` if nothing is at `path`.
pub(super) fn read(path: &Path, kind: Kind) -> Result<Option<String>> {
    let text = match kind {
        Kind::File => fs::read_to_string(path),
        Kind::Copy => super::copy::stamp(path),
        Kind::Link => fs::read_link(path).map(|target| target.to_string_lossy().into_owned()),
    };
    match text {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            ensure!(!path.is_symlink(), "it is a link to a missing file");
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

/// Prepares to put `content` at `path`, or to remove what is there for `None`.
pub(super) fn prepare(path: &Path, content: Option<Content>) -> Result<Replacement> {
    let Some(content) = content else {
        return Ok(Replacement {
            destination: path.to_owned(),
            source: None,
        });
    };

    // A settings file is often a link into a repository of dotfiles, and must remain one.
    let destination = match content.kind {
        Kind::File if path.exists() => path.canonicalize()?,
        _ => path.to_owned(),
    };
    let directory = destination.parent().context("it has no directory")?;
    fs::create_dir_all(directory)?;

    let source = match content.kind {
        Kind::File => new_file(directory, content.text, &destination)?,
        Kind::Copy => super::copy::of_this_binary(directory)?,
        Kind::Link => tempfile::Builder::new()
            .make_in(directory, |name| symlink(content.text, name))?
            .into_temp_path(),
    };
    Ok(Replacement {
        destination,
        source: Some(source),
    })
}

/// Writes `text` to a temporary file that has the mode and the owner of `destination`. If there is
/// no such file yet, only the user can read the new one, and can run it if it is a script.
fn new_file(directory: &Path, text: &str, destination: &Path) -> Result<TempPath> {
    let mut file = NamedTempFile::new_in(directory)?;
    if let Ok(old) = destination.metadata() {
        ensure!(!old.permissions().readonly(), "it is read-only");
        fchown(file.as_file(), Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
    } else if text.starts_with("#!") {
        file.as_file()
            .set_permissions(PermissionsExt::from_mode(0o700))?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

impl Replacement {
    pub fn commit(self) -> Result<()> {
        let committed = match self.source {
            Some(source) => source.persist(&self.destination).map_err(Into::into),
            None => fs::remove_file(&self.destination),
        };
        committed.with_context(|| cannot_write(&self.destination))
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
