//! `toolspool guard`.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bytesize::ByteSize;
use toolspool_guard::{BatchRecord, Guard, Selection, State};

use crate::context::Context;
use crate::output;

/// Without `--limit`, the log shows this many batches, which fill a screen or two. With `--json` it
/// shows every batch, because the reader is a program.
const MAX_LISTED_BATCHES: u32 = 30;

/// The warning after an operator has overruled the guard.
const HISTORY_WARNING: &str = "this edits the conversation's history. \
    Its next request loses the prompt cache, \
    and the provider may drop or reject signed thinking that follows this batch";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool guard log --withheld
  toolspool guard restore k3x9      the refusal had another cause
  toolspool guard unstick           every turn is still refused or rejected")]
pub(crate) struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List batches, oldest first; with --json, one record a line
    Log {
        /// Only those that are withheld now
        #[arg(long)]
        withheld: bool,
        /// Only the newest N [default: 30, and all with --json]
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<u32>,
    },
    /// Let a withheld batch through again. This edits old history, which costs the prompt cache and
    /// signed thinking
    Restore {
        /// Its id, or the start of that
        batch: String,
    },
    /// Withhold an older batch or, if it is withheld, drop its kept fields. This edits old history,
    /// which costs the prompt cache and signed thinking
    Unstick {
        /// Its id, or the start of that [default: the newest that is left in the conversation that
        /// was last stuck]
        batch: Option<String>,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let guard = context.open()?.guard()?;
    let changed = match args.verb {
        Verb::Log { withheld, limit } => return print_log(&guard, withheld, limit, context),
        Verb::Restore { batch } => guard.restore(&batch)?,
        Verb::Unstick { batch } => guard.unstick(batch.as_deref())?,
    };
    output::warn(HISTORY_WARNING);
    context.print(&changed, &describe(&changed)?)
}

fn print_log(
    guard: &Guard,
    only_withheld: bool,
    requested: Option<u32>,
    context: &Context,
) -> Result<ExitCode> {
    let selection = if only_withheld {
        Selection::In(State::Withheld)
    } else {
        Selection::All
    };
    let max_batches = match requested {
        Some(count) => count,
        None if context.json => u32::MAX,
        None => MAX_LISTED_BATCHES,
    };
    let batches = guard.ledger().batches(selection, max_batches)?;

    if batches.is_empty() && !context.json {
        output::warn("no batches");
    } else if requested.is_none() && batches.len() == max_batches as usize {
        output::warn(format_args!(
            "these are the newest {max_batches} batches; --limit gives more"
        ));
    }
    for batch in &batches {
        context.print(batch, &describe(batch)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One line for the batch, and an indented line for each of its results.
fn describe(batch: &BatchRecord) -> Result<String> {
    let created = UNIX_EPOCH + Duration::from_millis(batch.created_ms);
    let time = humantime::format_rfc3339_seconds(created);
    let mut steps = Vec::new();
    for step in &batch.steps {
        steps.push(match &step.cause {
            Some(cause) => format!("{} ({})", step.step, cause.category),
            None => step.step.to_string(),
        });
    }
    let steps = steps.join(", ");
    let mut text = format!(
        "{} {time} {} {}: {steps}\n",
        batch.id, batch.api, batch.state
    );

    for result in &batch.results {
        // A client chose these names, so they may hold escape sequences for a terminal.
        let tool = result.tool.escape_debug();
        let call_id = result.call_id.escape_debug();
        let size = ByteSize(result.bytes);
        match &result.id {
            Some(id) => write!(text, "  id={id} {tool} {call_id} {size}")?,
            None => write!(text, "  {tool} {call_id} {size}, not stored")?,
        }
        if let Some(bytes) = result.view_bytes {
            write!(text, ", view {}", ByteSize(bytes))?;
        }
        text.push('\n');
    }
    Ok(text)
}
