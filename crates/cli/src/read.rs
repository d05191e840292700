//! `toolspool read`.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::Result;
use toolspool_facade::{Error, Toolspool};
use toolspool_records::ResultId;
use toolspool_results::{Error as ReadError, LineRange, Read};
use toolspool_view::Stream;

use crate::context::Context;
use crate::output;
use crate::sandbox_stores::resolve_or_locate;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool read last --lines 120-180
  toolspool read last --grep 'error|panicked' --context 5
  toolspool read last --tail 50 --plain
  toolspool read last --pointer /items/10-29
  toolspool read last --raw --stream stdout > whole.log")]
pub(crate) struct Args {
    /// An id, the start of one, or `last`
    id: String,
    #[command(flatten)]
    selectors: Selectors,
    /// The exact bytes, with no budget and no receipt
    #[arg(long, conflicts_with_all = ["grep", "json", "plain"])]
    raw: bool,
}

// The options that choose a part of an original. `recall` has them too.
#[derive(clap::Args)]
pub(crate) struct Selectors {
    /// These lines, counted from 1
    #[arg(long, value_name = "A-B")]
    lines: Option<LineRange>,
    /// The last N lines
    #[arg(long, value_name = "N")]
    tail: Option<u64>,
    /// From this byte, as `next_offset` gave it
    #[arg(long, value_name = "N")]
    offset: Option<u64>,
    /// Only the lines that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Lines on each side of a match [default: 2]
    #[arg(long, short = 'C', value_name = "N", requires = "grep")]
    context: Option<usize>,
    /// The value at this JSON pointer; a step such as 10-29 takes a slice of an array
    #[arg(long, value_name = "POINTER")]
    pointer: Option<String>,
    /// Only stdout or only stderr, in its own offsets and line numbers
    #[arg(long, value_name = "STREAM")]
    stream: Option<Stream>,
    /// The text as a view shows it: no escape codes, redrawn lines or HTML markup
    #[arg(long)]
    plain: bool,
}

impl From<Selectors> for Read {
    fn from(selectors: Selectors) -> Self {
        Self {
            stream: selectors.stream,
            pointer: selectors.pointer,
            plain: selectors.plain,
            lines: selectors.lines,
            tail: selectors.tail,
            offset: selectors.offset,
            pattern: selectors.grep,
            context: selectors.context,
        }
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let id = resolve_or_locate(&toolspool, &args.id)?;
    let read = args.selectors.into();

    if args.raw {
        print_raw(&toolspool, &id, &read)?;
        return Ok(ExitCode::SUCCESS);
    }
    let answer = toolspool.read(&id, &read)?;
    context.print_answer(&answer)
}

fn print_raw(toolspool: &Toolspool, id: &ResultId, read: &Read) -> Result<()> {
    match toolspool.read_raw(id, read, &mut io::stdout().lock()) {
        Ok(None) => {}
        Ok(Some(missing)) => output::warn(missing),
        Err(Error::Results(ReadError::Output(error))) if error.kind() == ErrorKind::BrokenPipe => {}
        Err(error) => return Err(error.into()),
    }
    // Printing flushes a last line that has no line end.
    output::print("")
}
