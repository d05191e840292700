//! `toolspool recall`: the form of `read` that a user can approve for good.
//!
//! It has a parser of its own, without `--store` and `--config`, which would let an approved
//! command create a store anywhere or quote any file in an error. It takes only a whole id, so a
//! model reads only the originals that a note has given it.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use toolspool_facade::{Options, Toolspool};
use toolspool_records::ResultId;
use toolspool_results::Door;
use toolspool_shell::{Limits, Unit, claude};
use toolspool_view::Budget;

use crate::launch::ClaudeLayers;
use crate::output;
use crate::read::Selectors;

/// Print a page of an original, or search it
#[derive(Parser)]
#[command(name = "toolspool recall", no_binary_name = true)]
pub(crate) struct Args {
    /// The whole id, as a note gave it
    id: ResultId,
    #[command(flatten)]
    selectors: Selectors,
    /// Notes name this tool of a plugin's
    #[arg(long, hide = true)]
    read_tool: Option<String>,
    /// The most bytes that the plugin's client passes whole
    #[arg(long, hide = true)]
    max_bytes: Option<usize>,
    /// The most lines that the plugin's client passes whole
    #[arg(long, hide = true)]
    max_lines: Option<usize>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let read = args.selectors.into();
    let mut toolspool = open()?;
    if let Some(name) = args.read_tool {
        toolspool = toolspool.with_door(Door::Tool { name });
    }
    let limits = Limits {
        max_length: args.max_bytes.unwrap_or(usize::MAX),
        unit: Unit::Bytes,
        max_lines: args.max_lines,
    };
    let budget = limits.narrow(toolspool.budget());
    let answer = toolspool.with_budget(budget).read(&args.id, &read)?;
    output::print(answer.text)?;
    Ok(ExitCode::SUCCESS)
}

/// Opens the store that the note came from, with a budget that the client does not cut.
fn open() -> Result<Toolspool> {
    let directory = super::claude::own_directory()?;
    if directory.exists() {
        super::claude::enter_project(&directory);
        let toolspool = claude::open(&directory)?;
        let limits = super::claude::cut(&ClaudeLayers::readable()).limits(0);
        return Ok(toolspool.with_budget(limits.narrow(toolspool.budget())));
    }

    let toolspool = Toolspool::open(Options {
        door: Some(super::recall_door()?),
        ..Options::default()
    })?;
    Ok(toolspool.with_budget(toolspool.budget().min(Budget::default())))
}
