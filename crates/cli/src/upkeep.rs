//! `toolspool list`, `prune`, `purge` and `verify`.

use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use toolspool_results::bounded_message;
use toolspool_store::Removed;

use crate::context::Context;
use crate::sandbox_stores::{SandboxStore, resolve_or_locate};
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
    /// goes too, and so do the stores in clients' sandboxes unless you name a store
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
    match &args.id {
        Some(name) => purge_one(name, context),
        None => purge_all(context),
    }
}

fn purge_one(name: &str, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let store = toolspool.store()?;
    let id = resolve_or_locate(&toolspool, name)?;
    // If the record has gone already, a copy may be of any age.
    let created_ms = store.record(&id).map_or(0, |record| record.created_ms);

    let removed = store.purge(Some(&id))?;
    warn_of_changed_history(&removed);
    let possible_copies = store.count_guarded_since(created_ms)?;
    if possible_copies > 0 {
        output::warn(format_args!(
            "the gateway or an adapter has stored {possible_copies} later results, which stay and \
             may quote this one. `toolspool guard log` gives their ids"
        ));
    }
    print_removed(&removed, context)
}

fn purge_all(context: &Context) -> Result<ExitCode> {
    // One store that cannot be emptied must not save the others.
    let mut removed = Removed::default();
    let mut has_failed = false;
    for sandbox_store in SandboxStore::all() {
        match purge_sandbox_store(&sandbox_store, context) {
            Ok(in_sandbox) => removed = removed + in_sandbox,
            Err(error) => {
                output::warn(format_args!("{error:#}"));
                has_failed = true;
            }
        }
    }

    let store = context.store()?;
    removed = removed + store.purge(None)?;
    warn_of_changed_history(&removed);
    if !store.is_shared() {
        output::warn("any undo history of the workspace is gone too; its drafts stay");
    }
    print_removed(&removed, context)?;
    Ok(exit_code::success_if(!has_failed))
}

/// A sandbox's store stands in for the user's usual one. Whoever names a store means only that.
fn purge_sandbox_store(sandbox_store: &SandboxStore, context: &Context) -> Result<Removed> {
    let path = sandbox_store.path.display();
    if context.settings.store_is_explicit() {
        output::warn(format_args!(
            "you named a store, so the sandbox's store {path} stays. To empty it, remove that directory"
        ));
        return Ok(Removed::default());
    }
    let removed = sandbox_store.remove()?;
    output::warn(format_args!("the sandbox's store {path} is gone too"));
    Ok(removed)
}

fn warn_of_changed_history(removed: &Removed) {
    if removed.pinned > 0 {
        output::warn(format_args!(
            "{} of these stood in a conversation as a view or a stub, whose text is gone too. \
             If that conversation goes on, its history changes, \
             which costs the prompt cache and any signed thinking",
            removed.pinned
        ));
    }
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
