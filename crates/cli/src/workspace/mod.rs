//! `toolspool workspace`.

mod arguments;
mod call;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use toolspool_workspace::{Progress, Watcher};

pub(crate) use self::arguments::Args;
use self::arguments::Verb;
use self::call::call;
use crate::context::Context;
use crate::progress;

/// Every run of this subcommand uses this one reader name, so that a `write` is built on an earlier
/// `read`.
const READER: &str = "command line";

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    context.settings.need_embedded("workspaces")?;

    let spinner = progress::spinner();
    // A write may be reading from the terminal that the spinner would be drawn on.
    let shows_progress = !spinner.is_hidden() && !matches!(args.verb, Verb::Write { .. });
    let watcher = if shows_progress {
        Some(show_progress_on(spinner.clone()))
    } else {
        None
    };

    let toolspool = args.mounts.apply_to(context).open()?;
    let workspace = toolspool.workspace_as(Some(READER.into()), watcher)?;
    let answer = call(&workspace, toolspool.store()?, args.verb);
    spinner.finish_and_clear();
    context.print_answer(&answer?)
}

fn show_progress_on(spinner: ProgressBar) -> Watcher {
    spinner.enable_steady_tick(REDRAW_INTERVAL);
    Arc::new(move |progress| match progress {
        Progress::Looked { files } => {
            spinner.inc(files as u64);
            spinner.set_message(format!("{} files looked at", spinner.position()));
        }
        Progress::Landed { done, total } => {
            spinner.set_message(format!("{done} of {total} files done"));
        }
        _ => {}
    })
}
