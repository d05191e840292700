//! `toolspool read`.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use toolspool::results::{Error, LineRange, Read};
use toolspool::view::Stream;

use super::context::{Context, resolve};
use super::output;

/// Print a page of an original, or search it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool read last --lines 120-180
  toolspool read last --grep 'error|panicked' --context 5
  toolspool read last --pointer /items/3
  toolspool read last --raw --stream stdout > whole.log")]
pub struct Args {
    /// An id, the start of one, or `last`
    id: String,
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
    /// Only stdout or only stderr, in its own offsets and line numbers
    #[arg(long, value_name = "STREAM")]
    stream: Option<Stream>,
    /// The exact bytes, with no budget and no receipt
    #[arg(long, conflicts_with_all = ["grep", "json"])]
    raw: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args {
        id,
        lines,
        offset,
        grep,
        context: around,
        pointer,
        stream,
        raw,
    } = args;
    let results = context.results()?;
    let (id, read) = (
        resolve(results.store()?, &id)?,
        Read {
            stream,
            pointer,
            lines,
            offset,
            pattern: grep,
            context: around,
        },
    );
    if !raw {
        let answer = results.read(&id, &read)?;
        return context.print(&answer, &answer.text);
    }
    let mut stdout = io::stdout().lock();
    match results
        .read_raw(&id, &read, &mut stdout)
        .and_then(|missing| stdout.flush().map(|()| missing).map_err(Error::Output))
    {
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => {}
        outcome => outcome?.into_iter().for_each(output::warn),
    }
    Ok(ExitCode::SUCCESS)
}
