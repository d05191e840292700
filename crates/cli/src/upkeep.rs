//! `toolspool list`, `prune`, `purge` and `verify`.

use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use toolspool_results::bounded_message;
use toolspool_store::Removed;

use crate::context::Context;
use crate::{exit_code, output};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolspool purge last     it printed a secret\n  toolspool purge --all"
)]
pub(crate) struct PurgeArgs {
    /// An id, the start of one, or `last`
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Everything but running commands and the workspace's drafts. The workspace's undo history
    /// goes too
    #[arg(long, conflicts_with = "id")]
    all: bool,
}

pub(crate) fn list(context: &Context) -> Result<ExitCode> {
    let listing = context.open()?.list()?;
    context.print(&listing, &listing.answer.text)
}

pub(crate) fn prune(context: &Context) -> Result<ExitCode> {
    let removed = context.store()?.prune()?;
    print_removed(&removed, context)
}

pub(crate) fn purge(args: PurgeArgs, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let store = toolspool.store()?;
    let id = match &args.id {
        Some(name) => Some(toolspool.resolve(name)?),
        None => None,
    };
    let removed = store.purge(id.as_ref())?;

    if removed.pinned > 0 {
        output::warn(format_args!(
            "{} of these stood in a conversation as a view or a stub, whose text is gone too. \
             If that conversation goes on, its history changes, \
             which costs the prompt cache and any signed thinking",
            removed.pinned
        ));
    }
    if args.all && !store.is_shared() {
        output::warn("any undo history of the workspace is gone too; its drafts stay");
    }
    print_removed(&removed, context)
}

pub(crate) fn verify(context: &Context) -> Result<ExitCode> {
    let verdict = context.store()?.verify()?;
    let summary = format!(
        "{} results checked, {} problems",
        verdict.results,
        verdict.problems.len()
    );
    let mut lines = verdict.problems.clone();
    lines.push(summary);

    // One byte of the budget is left for the last line end.
    let text = bounded_message(&lines.join("\n"), context.budget().less(1, 0));
    context.print(&verdict, &(text + "\n"))?;
    Ok(exit_code::success_if(verdict.problems.is_empty()))
}

fn print_removed(removed: &Removed, context: &Context) -> Result<ExitCode> {
    let size = ByteSize(removed.bytes);
    let text = format!("removed {} results, {size}\n", removed.results);
    context.print(removed, &text)
}
