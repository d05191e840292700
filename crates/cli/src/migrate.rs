//! `toolspool migrate`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use toolspool_facade::settings;
use toolspool_store::{Migrated, Store};

use crate::context::Context;
use crate::{output, progress};

/// Copy an embedded store's results and guard records into a shared one, so that live conversations keep their prefix
///
/// The embedded store stays as it is. Run it again to copy what has happened there since.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool migrate --store postgres://toolspool@db/toolspool --objects s3://bucket/toolspool
  toolspool migrate --from /var/lib/toolspool --store postgres://toolspool@db/toolspool --tenant acme")]
pub struct Args {
    /// The embedded store [default: toolspool in the user's state directory]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    ensure!(
        context.settings.is_shared()?,
        "give the shared store as --store postgres://..., and the embedded one as --from DIR"
    );
    let from = args.from.map_or_else(settings::default_store, Ok)?;
    ensure!(
        !from.to_string_lossy().contains("://"),
        "--from is the directory of an embedded store, and no URL"
    );
    ensure!(
        Store::is_in(&from),
        "there is no store in {}: give its directory as --from",
        from.display()
    );
    let line = progress::line();
    let summary = |done: &Migrated| {
        format!(
            "{} results ({}) and {} batches",
            done.results,
            ByteSize(done.bytes),
            done.batches
        )
    };
    let done = context
        .settings
        .open_embedded(&from)?
        .migrate_to(&context.store()?, |done| line.set_message(summary(done)))?;
    drop(line);
    done.problems.iter().for_each(output::warn);
    if done.running > 0 {
        output::warn(format_args!(
            "{} commands still run, and were not copied",
            done.running
        ));
    }
    if done.decided_there > 0 {
        output::warn(format_args!(
            "{} batches keep the form that the shared store has given them",
            done.decided_there
        ));
    }
    context.print(&done, &format!("copied {}\n", summary(&done)))?;
    Ok(if done.problems.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
