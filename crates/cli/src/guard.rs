//! `toolspool guard`.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use bytesize::ByteSize;
use toolspool_guard::{BatchRecord, Selection, State};

use crate::context::Context;
use crate::output;

/// A screenful or two. With `--json` the reader is a program, and gets them all.
const RECENT_BATCHES: u32 = 30;

const COST: &str = "this edits the conversation's history. Its next request loses the prompt cache, and the provider \
    may drop or reject signed thinking that follows this batch";

/// See what the guard did, and overrule it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool guard log --withheld
  toolspool guard restore k3x9      the refusal had another cause
  toolspool guard unstick           still refused, with the newest batch withheld")]
pub struct Args {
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
    /// Let a withheld batch through again. This edits old history, which costs the prompt cache and signed thinking
    Restore {
        /// Its id, or the start of that
        batch: String,
    },
    /// Withhold an older batch or, if it is withheld, drop its kept fields. This edits old history, which costs the
    /// prompt cache and signed thinking
    Unstick {
        /// Its id, or the start of that [default: the newest that is left in the conversation that was last stuck]
        batch: Option<String>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let guard = context.open()?.guard()?;
    let batches = match args.verb {
        Verb::Log { withheld, limit } => {
            let selection = if withheld {
                Selection::In(State::Withheld)
            } else {
                Selection::All
            };
            let most = limit.unwrap_or(if context.json {
                u32::MAX
            } else {
                RECENT_BATCHES
            });
            let batches = guard.ledger().batches(selection, most)?;
            if batches.is_empty() && !context.json {
                output::warn("no batches");
            } else if limit.is_none() && batches.len() == most as usize {
                output::warn(format_args!(
                    "these are the newest {most} batches; --limit gives more"
                ));
            }
            batches
        }
        Verb::Restore { batch } => vec![guard.restore(&batch).inspect(|_| output::warn(COST))?],
        Verb::Unstick { batch } => vec![
            guard
                .unstick(batch.as_deref())
                .inspect(|_| output::warn(COST))?,
        ],
    };
    for batch in &batches {
        context.print(batch, &describe(batch)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(batch: &BatchRecord) -> Result<String> {
    let time =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(batch.created_ms));
    let steps = batch.steps.iter().map(|step| match &step.cause {
        Some(cause) => format!("{} ({})", step.step, cause.category),
        None => step.step.to_string(),
    });
    let mut text = format!(
        "{} {time} {} {}: {}\n",
        batch.id,
        batch.api,
        batch.state,
        Vec::from_iter(steps).join(", ")
    );
    for result in &batch.results {
        // A client chose these names, and a terminal must not obey them.
        let (tool, call_id) = (result.tool.escape_debug(), result.call_id.escape_debug());
        let view = result
            .view_bytes
            .map(|bytes| format!(", view {}", ByteSize(bytes)))
            .unwrap_or_default();
        writeln!(
            text,
            "  id={} {tool} {call_id} {}{view}",
            result.id,
            ByteSize(result.bytes)
        )?;
    }
    Ok(text)
}
