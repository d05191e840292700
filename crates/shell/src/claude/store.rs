//! The store that the stand-in uses, inside Claude Code's sandbox and outside it.
//!
//! The sandbox cannot write the user's store, and must not be able to. A sandboxed command's
//! original goes into a second store, in the temporary directory that the sandbox allows. Any
//! sandboxed command can tamper with that store, so no process outside the sandbox ever opens it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use toolspool_facade::{Error, Options, Result, Settings, Toolspool};
use toolspool_results::Door;
use toolspool_store::Retention;

use crate::recall_command;
use crate::stand_in::Directory;

// A temporary directory may be in memory, so the sandbox's store holds less than the user's.
const MAX_SANDBOX_RESULT_BYTES: u64 = 256 << 20;
const MAX_SANDBOX_STORE_BYTES: u64 = 1 << 30;
const MAX_SANDBOX_KEEP_FOR: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// Names Claude Code's temporary directory. Inside the sandbox it names the user's part of that.
pub const TEMPORARY_DIRECTORY_VARIABLE: &str = "CLAUDE_CODE_TMPDIR";

const SANDBOX_STORE_NAME: &str = "toolspool";

/// Whether this process runs in Claude Code's sandbox.
pub fn is_in_sandbox() -> bool {
    env::var_os("SANDBOX_RUNTIME").is_some_and(|value| value == "1")
}

/// Opens the store for the stand-in in `directory`. Notes name that stand-in's `recall`.
pub fn open(directory: &Directory) -> Result<Toolspool> {
    let command = recall_command(&directory.program());
    let mut settings = Settings::load(Options {
        store: fs::read_link(directory.store_link()).ok(),
        config: fs::read_link(directory.config_link()).ok(),
        door: Some(Door::Shell { command }),
        ..Options::default()
    })?;

    if is_in_sandbox() {
        let Retention {
            max_result,
            max_store,
            keep_for,
            ..
        } = settings.retention();
        let options = &mut settings.options;
        options.store = Some(sandbox_store()?);
        options.tenant = None;
        options.max_result = Some(max_result.min(MAX_SANDBOX_RESULT_BYTES));
        options.max_store = Some(max_store.min(MAX_SANDBOX_STORE_BYTES));
        options.keep_for = Some(keep_for.min(MAX_SANDBOX_KEEP_FOR));
    }
    Toolspool::with_settings(settings)
}

/// Where the sandbox's store is, if Claude Code was started with this temporary directory.
pub fn sandbox_store_under(temporary_directory: &Path) -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    let users_part = temporary_directory.join(format!("claude-{user}"));
    users_part.join(SANDBOX_STORE_NAME)
}

/// Inside the sandbox, the variable names a directory that only the user can enter.
fn sandbox_store() -> Result<PathBuf> {
    match env::var_os(TEMPORARY_DIRECTORY_VARIABLE) {
        Some(directory) => Ok(PathBuf::from(directory).join(SANDBOX_STORE_NAME)),
        None => Err(Error::Settings(
            "the sandbox names no temporary directory".into(),
        )),
    }
}
