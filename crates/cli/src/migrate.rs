//! `toolspool migrate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use toolspool_facade::settings;
use toolspool_store::{Migrated, Store};

use crate::context::Context;
use crate::{exit_code, output, progress};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool migrate --store postgres://toolspool@db/toolspool --objects s3://bucket/toolspool
  toolspool migrate --from /var/lib/toolspool --store postgres://toolspool@db/toolspool --tenant acme")]
pub(crate) struct Args {
    /// The embedded store [default: toolspool in the user's state directory]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    ensure!(
        context.settings.is_shared()?,
        "give the shared store as --store postgres://..., and the embedded one as --from DIR"
    );
    let directory = embedded_directory(args.from)?;
    let embedded = context.settings.open_embedded(&directory)?;
    let shared = context.store()?;

    let spinner = progress::spinner();
    let migrated = embedded.migrate_to(&shared, |so_far| spinner.set_message(summary(so_far)))?;
    drop(spinner);

    warn_of_omissions(&migrated);
    context.print(&migrated, &format!("copied {}\n", summary(&migrated)))?;
    Ok(exit_code::success_if(migrated.problems.is_empty()))
}

/// The directory of the store to copy. This fails unless a store is there.
fn embedded_directory(from: Option<PathBuf>) -> Result<PathBuf> {
    let directory = match from {
        Some(directory) => directory,
        None => settings::default_store()?,
    };
    ensure!(
        !directory.to_string_lossy().contains("://"),
        "--from is the directory of an embedded store, and no URL"
    );
    ensure!(
        Store::is_in(&directory),
        "there is no store in {}: give its directory as --from",
        directory.display()
    );
    Ok(directory)
}

fn summary(migrated: &Migrated) -> String {
    format!(
        "{} results ({}) and {} batches",
        migrated.results,
        ByteSize(migrated.bytes),
        migrated.batches
    )
}

fn warn_of_omissions(migrated: &Migrated) {
    for problem in &migrated.problems {
        output::warn(problem);
    }
    if migrated.running > 0 {
        output::warn(format_args!(
            "{} commands still run, and were not copied",
            migrated.running
        ));
    }
    if migrated.decided_there > 0 {
        output::warn(format_args!(
            "{} batches keep the form that the shared store has given them",
            migrated.decided_there
        ));
    }
}
