//! `toolspool report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use bytesize::ByteSize;
use serde_json::json;
use tempfile::NamedTempFile;
use toolspool_facade::Toolspool;
use toolspool_records::ResultId;
use toolspool_report::{Options, Report, SANDBOX_NOTICE};
use toolspool_store::Error::{NoLast, Unknown};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool report                        writes toolspool-report.html
  toolspool report last -o /tmp/run.html  what the model saw of the last command
  toolspool report k3x9 --include-withheld")]
pub(crate) struct Args {
    /// The result that the page opens at: an id, the start of one, or `last` [default: the newest
    /// over the budget]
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
    /// Leave tokens and passwords as they are [default: masked]
    #[arg(long)]
    include_secrets: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let id = match &args.id {
        Some(name) => Some(resolve(&toolspool, name)?),
        None => None,
    };
    let options = Options {
        id,
        include_withheld: args.include_withheld,
        include_secrets: args.include_secrets,
    };
    let report = Report::of(toolspool.results(), &options)?;
    if report.withheld && !args.include_withheld {
        output::warn(
            "that result is withheld, or quotes one that is: \
             its text stays out without --include-withheld",
        );
    }

    if args.output == Path::new("-") {
        output::print(report.html)?;
        return Ok(ExitCode::SUCCESS);
    }
    let path = std::path::absolute(args.output)?;
    replace_file(&path, &report.html)
        .with_context(|| format!("cannot write {}", path.display()))?;

    let bytes = report.html.len() as u64;
    let facts = json!({
        "path": path.to_string_lossy(),
        "bytes": bytes,
        "id": report.id,
        "withheld": report.withheld,
    });
    let text = format!("wrote {} ({})\n", path.display(), ByteSize(bytes));
    context.print(&facts, &text)
}

/// Finds the result that the user named. An id that is missing may come from a sandboxed agent.
fn resolve(toolspool: &Toolspool, name: &str) -> Result<ResultId> {
    let record = toolspool
        .resolve(name)
        .and_then(|id| Ok(toolspool.store()?.record(&id)?));
    match record {
        Err(toolspool_facade::Error::Store(error @ (Unknown(_) | NoLast))) => {
            bail!("{error}. {SANDBOX_NOTICE}")
        }
        record => Ok(record?.id),
    }
}

/// Writes a new file and renames it to `path`. The page is therefore private from its first byte,
/// whatever the mode of the file that it replaces.
fn replace_file(path: &Path, html: &str) -> io::Result<()> {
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

    // Only the kind of the error is passed on, because its message would name the temporary file.
    let mut file = NamedTempFile::new_in(directory).map_err(|error| error.kind())?;
    file.write_all(html.as_bytes())?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
