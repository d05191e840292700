//! `toolspool filter`, to which Codex's model pipes a command's output, inside Codex's sandbox.
//!
//! It prints a view of output that Codex would cut. It prints any other output as it came, and so
//! it does after a fault of its own.

use std::env;
use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use toolspool_facade::{Options, Toolspool};
use toolspool_results::Door;
use toolspool_shell::{Call, Limits, Outcome, OwnCut, Unit, bound};

use crate::output;

pub(crate) const SUBCOMMAND: &str = "filter";

/// Codex passes this much of a command's output to a model that it knows.
const LIMITS: Limits = Limits {
    max_length: 40_000,
    unit: Unit::Bytes,
    max_lines: None,
};

/// Of a longer output, Codex passes both ends in equal parts.
const OWN_CUT: OwnCut = OwnCut {
    max_read_bytes: None,
    head_bytes: LIMITS.max_length / 2,
    tail_bytes: LIMITS.max_length / 2,
    max_tail_lines: None,
};

/// A temporary directory may be in memory, so a store there is small.
const MAX_TEMPORARY_STORE_BYTES: u64 = 512 << 20;

pub(crate) fn run() -> Result<()> {
    let mut input = io::stdin().lock();
    if let Ok(mut file) = tempfile::tempfile() {
        if save(&mut input, &mut file)?
            && let Some(view) = view_of(&file)
        {
            return output::print(view);
        }
        file.rewind()?;
        io::copy(&mut file, &mut io::stdout())?;
    }
    io::copy(&mut input, &mut io::stdout())?;
    Ok(io::stdout().flush()?)
}

/// Moves `input` to `file`, and returns whether all of it fitted. The rest stays in `input`.
fn save(input: &mut impl BufRead, file: &mut File) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            return Ok(true);
        }
        match file.write(bytes) {
            Ok(length) if length > 0 => input.consume(length),
            _ => return Ok(false),
        }
    }
}

/// The sandbox cannot write the user's store, so there the original goes to a temporary one.
fn view_of(mut file: &File) -> Option<String> {
    for open in [users_store, temporary_store] {
        file.rewind().ok()?;
        match bound_with(file, open) {
            Ok(Outcome::View(answer)) => return Some(answer.text),
            Ok(Outcome::PassesWhole) => return None,
            Err(_) => {}
        }
    }
    None
}

fn bound_with(output: impl Read, options: fn() -> Result<Options>) -> Result<Outcome> {
    let call = Call {
        exit_code: None,
        command: "",
        tool: "exec_command",
        own_cut: Some(OWN_CUT),
    };
    Ok(bound(output, call, LIMITS, || {
        let options = options().map_err(io::Error::other)?;
        Ok(Toolspool::open(options)?.results().clone())
    })?)
}

fn users_store() -> Result<Options> {
    Ok(Options {
        door: Some(super::recall_door()?),
        ..Options::default()
    })
}

fn temporary_store() -> Result<Options> {
    let store = std::path::absolute(sandbox_store())?;
    create_private(store.parent().context("the store has no parent")?)?;
    let binary = super::own_program()?;
    let words = [
        binary.to_str().context("the path is not UTF-8")?,
        "read",
        "--store",
        store.to_str().context("the path is not UTF-8")?,
    ];
    let command = shlex::try_join(words)?;
    Ok(Options {
        door: Some(Door::Shell { command }),
        store: Some(store),
        max_store: Some(MAX_TEMPORARY_STORE_BYTES),
        max_result: Some(MAX_TEMPORARY_STORE_BYTES),
        ..Options::default()
    })
}

/// Where originals go when the user's store cannot be written.
pub(crate) fn sandbox_store() -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    env::temp_dir().join(format!("toolspool-codex-{user}/store"))
}

/// Other users share the temporary directory, and one of them may have taken the name first.
fn create_private(path: &Path) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(path)?;

    let metadata = path.symlink_metadata()?;
    let is_private = metadata.is_dir() && metadata.uid() == user && metadata.mode() & 0o077 == 0;
    ensure!(is_private, "{} is not private", path.display());
    Ok(())
}
