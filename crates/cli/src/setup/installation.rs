//! Where toolspool is, and where it keeps the files of one client's set-up.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use etcetera::BaseStrategy;
use serde_json::Value;

use super::edits::Edits;
use super::plan::Place;
use super::record::Record;

/// What a client's module needs to know to plan its set-up, or to exercise it.
pub(crate) struct Installation {
    /// The toolspool that the client is to run. The path is absolute, and it is UTF-8.
    pub binary: PathBuf,
    /// A directory for this client's set-up alone. The path is absolute, and it is UTF-8.
    pub directory: PathBuf,
    pub(super) record: Option<Record>,
}

impl Installation {
    /// Reads the record of the client's set-up, if there is one.
    pub fn of(client: &str) -> Result<Self> {
        let directory = if client == super::claude::CLIENT.name {
            super::claude::directory()?
        } else {
            let data = etcetera::choose_base_strategy()?.data_dir();
            std::path::absolute(data.join("toolspool").join(client))?
        };
        let binary = lasting_path_of_binary()?;
        for path in [&binary, &directory] {
            ensure!(path.to_str().is_some(), "{path:?} is not UTF-8");
        }

        let mut installation = Self {
            binary,
            directory,
            record: None,
        };
        installation.record = Record::load(&installation.record_path())?;
        Ok(installation)
    }

    /// The value that `place` would have if the client were not set up.
    pub fn users_value(&self, place: &Place) -> Result<Option<Value>> {
        let current = Edits::default().get(place)?;
        let Some(value) = &current else {
            return Ok(None);
        };
        let applied = self.record.as_ref().and_then(|all| all.step_at(place));
        match applied {
            Some(applied) if applied.step.value == *value => Ok(applied.users_value().cloned()),
            _ if self.is_named_by(place, value) => Ok(None),
            _ => Ok(current),
        }
    }

    pub(super) fn record_path(&self) -> PathBuf {
        self.directory.join("setup.json")
    }

    /// Whether `value` is plainly a set-up's, although no record says so. The record may have been
    /// deleted, or the settings may have been copied from another machine.
    fn is_named_by(&self, place: &Place, value: &Value) -> bool {
        let value = match place {
            Place::File(_) | Place::Link(_) | Place::Copy(_) | Place::Paragraph(_) => return true,
            Place::Item { item, .. } => item,
            Place::Key(_) => value,
        };
        let directory = self.directory.to_string_lossy();
        match value {
            Value::String(text) => text.contains(&*directory),
            other => other.to_string().contains(&*directory),
        }
    }

    /// A warning for the user if the binary is in a cache, such as Cargo's `target` or uv's.
    pub(super) fn cache_warning(&self) -> Option<String> {
        let mut directories = self.binary.ancestors();
        let cache = directories.find(|directory| directory.join("CACHEDIR.TAG").exists())?;
        Some(format!(
            "This toolspool is in the cache {}. When that is cleared, the client works as it did \
             before. Install toolspool, and run its `setup`, for a set-up that lasts.",
            cache.display()
        ))
    }
}

/// The directory that the client's `variable` names, or else `default` in the home directory.
pub(super) fn client_directory(variable: &str, default: &str) -> Result<PathBuf> {
    let home = etcetera::home_dir()?;
    let chosen = PathBuf::from(env::var_os(variable).unwrap_or_default());
    if chosen.as_os_str().is_empty() {
        return Ok(home.join(default));
    }
    match chosen.strip_prefix("~") {
        Ok(rest) => Ok(home.join(rest)),
        Err(_) => Ok(std::path::absolute(chosen)?),
    }
}

/// The program that the shell finds under `name`.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    programs_on_path(name).into_iter().next()
}

/// The path of this binary. A package manager keeps each version in a directory of its own, and
/// puts a link on the PATH. That link survives an upgrade, so it is preferred.
fn lasting_path_of_binary() -> Result<PathBuf> {
    let binary = env::current_exe()?.canonicalize()?;
    for candidate in programs_on_path("toolspool") {
        if candidate.canonicalize().is_ok_and(|path| path == binary) {
            return Ok(candidate);
        }
    }
    Ok(binary)
}

fn programs_on_path(name: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .map(|directory| directory.join(name))
        .filter(|program| program.is_absolute() && is_executable(program))
        .collect()
}

pub(super) fn is_executable(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else {
        return false;
    };
    metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
}
