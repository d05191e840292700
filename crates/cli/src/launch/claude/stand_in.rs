//! The stand-in shell of `setup claude`, for one run.
//!
//! Its files stay after the run, because the notes in a conversation name them, and the
//! conversation may be resumed. Runs with the same shell and store share them, and a later run
//! removes those that are no longer used. No setting names them, so they do nothing by themselves.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};
use toolspool_facade::Settings;
use toolspool_shell::claude::Calls;
use toolspool_shell::stand_in::Directory;

use super::layers::{Author, Layers};
use crate::setup::claude::{self, SHELL_VARIABLE, StandIn};
use crate::setup::copy;

/// The name of each directory that `launch` makes starts like this.
const NAME_PREFIX: &str = "toolspool-";

/// Claude Code keeps a conversation for this long, unless its settings say otherwise.
const MAX_UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Returns `settings` with the stand-in added, and puts its files in place.
pub(super) fn add_to(mut settings: Value, layers: &Layers, own: &Settings) -> Result<Value> {
    claude::ensure_allowed(layers)?;
    if let Some(layer) = layers.layer_of(SHELL_VARIABLE)
        && layer.author == Author::Project
    {
        let path = layer.path.display();
        bail!("the project's {path} sets {SHELL_VARIABLE}");
    }

    let chosen = layers.value_of(SHELL_VARIABLE).map(PathBuf::from);
    let store = absolute(&own.options.store)?;
    let config = absolute(&own.options.config)?;
    let is_in_settings = layers.layer_of(SHELL_VARIABLE).is_some();
    let is_stand_in = |shell: &Path| Directory::holding(shell).exists();
    let is_set_up = is_in_settings && chosen.as_deref().is_some_and(is_stand_in);
    if is_set_up && store.is_none() && config.is_none() {
        return Ok(settings);
    }

    let real_shell = claude::real_shell(chosen)?;
    let mut hasher = DefaultHasher::new();
    (&real_shell, &store, &config).hash(&mut hasher);
    let name = format!("{NAME_PREFIX}{:08x}", hasher.finish() as u32);
    let path = claude::directory()?.with_file_name(name);
    let stand_in = StandIn::new(&path, real_shell)?;
    install(&stand_in, &path, store, config)
        .with_context(|| format!("cannot write {}", path.display()))?;
    // What cannot be removed now is tried again by the next run.
    let _ = remove_unused_beside(&path);

    settings["env"][SHELL_VARIABLE] = stand_in.path.to_string_lossy().into();
    for ([table, list], item) in stand_in.items()? {
        if !matches!(settings[table], Value::Object(_) | Value::Null) {
            bail!("{table} in --settings is not an object");
        }
        match &mut settings[table][list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
    }
    Ok(settings)
}

fn absolute(path: &Option<PathBuf>) -> io::Result<Option<PathBuf>> {
    match path {
        Some(path) => Ok(Some(std::path::absolute(path)?)),
        None => Ok(None),
    }
}

fn install(
    stand_in: &StandIn,
    path: &Path,
    store: Option<PathBuf>,
    config: Option<PathBuf>,
) -> Result<()> {
    let directory = &stand_in.directory;
    let program = directory.program();
    fs::create_dir_all(path)?;
    File::open(path)?.set_modified(SystemTime::now())?;
    let stamp = copy::stamp(&env::current_exe()?)?;
    if copy::stamp(&program).ok() != Some(stamp) {
        copy::of_this_binary(path)?.persist(&program)?;
    }

    link(&directory.shell_link(), &stand_in.real_shell)?;
    link(&stand_in.path, &program)?;
    if let Some(store) = store {
        link(&directory.store_link(), &store)?;
    }
    if let Some(config) = config {
        link(&directory.config_link(), &config)?;
    }
    Ok(())
}

/// The directory's name depends on the targets, so a link that exists is right already.
fn link(path: &Path, target: &Path) -> io::Result<()> {
    match symlink(target, path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

/// Removes the stand-ins of earlier runs that no run has started with or called for a long time.
fn remove_unused_beside(own_path: &Path) -> io::Result<()> {
    for entry in fs::read_dir(own_path.with_file_name(""))? {
        let entry = entry?;
        let directory = Directory::new(entry.path());
        let has_our_name = entry.file_name().to_string_lossy().starts_with(NAME_PREFIX);
        if !has_our_name || !directory.exists() {
            continue;
        }
        let is_old = entry.metadata()?.modified()? + MAX_UNUSED < SystemTime::now();
        if is_old && !Calls::in_directory(&directory).has_recent_mark() {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
