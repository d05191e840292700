//! `toolspool report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use bytesize::ByteSize;
use serde_json::json;
use tempfile::NamedTempFile;
use toolspool_report::{Options, Report};

use crate::context::Context;
use crate::output;

/// Write one HTML page: the savings, the largest results, the guard's timeline, and an original beside its view
///
/// The page loads nothing and runs no script. It holds command lines and part of one original, so its mode is 0600.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool report                        writes toolspool-report.html
  toolspool report last -o /tmp/run.html  what the model saw of the last command
  toolspool report k3x9 --include-withheld")]
pub struct Args {
    /// The result to put beside its view: an id, the start of one, or `last` [default: the newest over the budget]
    id: Option<String>,
    /// The file to write or replace, or `-` for standard output
    #[arg(
        long,
        short,
        value_name = "FILE",
        default_value = "toolspool-report.html"
    )]
    output: PathBuf,
    /// Show that result's text even if the guard withheld it
    #[arg(long, requires = "id")]
    include_withheld: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args {
        id,
        output: path,
        include_withheld,
    } = args;
    let toolspool = context.open()?;
    let id = id.map(|id| toolspool.resolve(&id)).transpose()?;
    let Report { html, id, withheld } = Report::of(
        toolspool.results(),
        &Options {
            id,
            include_withheld,
        },
    )?;
    if withheld && !include_withheld {
        output::warn(
            "that result is withheld, or quotes one that is: its text stays out without --include-withheld",
        );
    }
    if path == Path::new("-") {
        return output::print(html).map(|()| ExitCode::SUCCESS);
    }
    let path = std::path::absolute(path)?;
    replace(&path, &html).with_context(|| format!("cannot write {}", path.display()))?;
    let facts = json!({"path": path.to_string_lossy(), "bytes": html.len(), "id": id, "withheld": withheld});
    context.print(
        &facts,
        &format!(
            "wrote {} ({})\n",
            path.display(),
            ByteSize(html.len() as u64)
        ),
    )
}

/// A new file is private from its first byte, whatever the mode of the one that it replaces.
fn replace(path: &Path, html: &str) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other(
            "it is not a regular file: name one, or `-` for standard output",
        ));
    }
    let directory = path.parent().unwrap_or(path);
    if !directory.exists() {
        return Err(io::Error::other(format!(
            "the directory {} does not exist",
            directory.display()
        )));
    }
    // The library's own error would name the temporary file.
    let mut file = NamedTempFile::new_in(directory).map_err(|error| error.kind())?;
    file.write_all(html.as_bytes())?;
    file.persist(path)
        .map(drop)
        .map_err(|failure| failure.error)
}
