//! `toolspool recall`: the form of `read` that a user can approve for good.
//!
//! It has a parser of its own, without `--store` and `--config`, which would let an approved
//! command create a store anywhere or quote any file in an error. It takes only a whole id, so a
//! model reads only the originals that a note has given it.

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use toolspool_facade::{Options, Toolspool};
use toolspool_records::ResultId;
use toolspool_results::{Door, LineRange, Read};
use toolspool_shell::{Limits, Unit, claude, recall_command};
use toolspool_view::Budget;

use crate::launch::ClaudeLayers;
use crate::output;

/// Print a page of an original, or search it
#[derive(Parser)]
#[command(name = "toolspool recall", no_binary_name = true)]
pub(crate) struct Args {
    /// The whole id, as a note gave it
    id: ResultId,
    /// These lines, counted from 1
    #[arg(long, value_name = "A-B")]
    lines: Option<LineRange>,
    /// From this byte, as `next_offset` gave it
    #[arg(long, value_name = "N")]
    offset: Option<u64>,
    /// Only the lines that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Lines on each side of a match [default: 2]
    #[arg(long, short = 'C', value_name = "N", requires = "grep")]
    context: Option<usize>,
    /// The value at this JSON pointer
    #[arg(long, value_name = "POINTER")]
    pointer: Option<String>,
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
    let read = Read {
        stream: None,
        pointer: args.pointer,
        lines: args.lines,
        offset: args.offset,
        pattern: args.grep,
        context: args.context,
        ..Read::default()
    };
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
        let toolspool = claude::open(&directory)?;
        let limits = super::claude::cut(&ClaudeLayers::readable()).limits(0);
        return Ok(toolspool.with_budget(limits.narrow(toolspool.budget())));
    }

    let command = recall_command(&env::current_exe()?);
    let toolspool = Toolspool::open(Options {
        door: Some(Door::Shell { command }),
        ..Options::default()
    })?;
    Ok(toolspool.with_budget(toolspool.budget().min(Budget::default())))
}
