//! `toolspool list`, `prune`, `purge` and `verify`.

use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use toolspool_results::bounded_message;
use toolspool_store::Removed;

use crate::context::Context;
use crate::output;

/// Delete one result, or all of them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolspool purge last     it printed a secret\n  toolspool purge --all"
)]
pub struct PurgeArgs {
    /// An id, the start of one, or `last`
    #[arg(required_unless_present = "all")]
    id: Option<String>,
    /// Everything but running commands and the workspace's drafts. The workspace's undo history goes too
    #[arg(long, conflicts_with = "id")]
    all: bool,
}

pub fn list(context: &Context) -> Result<ExitCode> {
    let listing = context.open()?.list()?;
    context.print(&listing, &listing.answer.text)
}

pub fn prune(context: &Context) -> Result<ExitCode> {
    print_removed(context.store()?.prune()?, context)
}

pub fn purge(args: PurgeArgs, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let store = toolspool.store()?;
    let id = args.id.map(|id| toolspool.resolve(&id)).transpose()?;
    let removed = store.purge(id.as_ref())?;
    if removed.pinned > 0 {
        output::warn(format_args!(
            "{} of these stood in a conversation as a view or a stub, whose text is gone too. If that conversation goes \
             on, its history changes, which costs the prompt cache and any signed thinking",
            removed.pinned
        ));
    }
    if args.all && !store.is_shared() {
        output::warn("any undo history of the workspace is gone too; its drafts stay");
    }
    print_removed(removed, context)
}

pub fn verify(context: &Context) -> Result<ExitCode> {
    let verdict = context.store()?.verify()?;
    let summary = format!(
        "{} results checked, {} problems",
        verdict.results,
        verdict.problems.len()
    );
    let text = bounded_message(
        &[&verdict.problems[..], &[summary]].concat().join("\n"),
        context.budget().less(1, 0),
    );
    context.print(&verdict, &(text + "\n"))?;
    Ok(if verdict.problems.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn print_removed(removed: Removed, context: &Context) -> Result<ExitCode> {
    context.print(
        &removed,
        &format!(
            "removed {} results, {}\n",
            removed.results,
            ByteSize(removed.bytes)
        ),
    )
}
