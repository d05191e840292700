//! `toolspool setup`: making an agent's own shell tool give views, with no gateway.
//!
//! A client's module only describes its set-up, as a [`Plan`], and says how to exercise it. To add
//! a client, write such a module with a `CLIENT`, and list that in [`CLIENTS`].
//!
//! | Module | Job |
//! |---|---|
//! | `plan`, `installation` | what a client's module returns, and what it is given |
//! | `transition`, `record` | apply a plan or take it back, and remember the user's own values |
//! | `edits`, `json`, `paragraph`, `disk` | read and change a place, and leave the rest of its file |
//! | `plugin`, `probe` | what several clients share: a TypeScript plugin, and a trial with a log |
//! | `check`, `summary` | what the user is told |

mod check;
pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod copy;
mod disk;
mod edits;
pub(crate) mod gemini;
mod installation;
mod json;
pub(crate) mod opencode;
mod paragraph;
pub(crate) mod pi;
mod plan;
pub(crate) mod plugin;
mod probe;
mod record;
mod summary;
mod transition;

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::builder::PossibleValuesParser;

pub(crate) use self::installation::Installation;
pub(crate) use self::plan::Key;
use self::plan::{Plan, Step};
use self::record::{AppliedStep, Record};
use self::summary::Summary;
use self::transition::Transition;
use crate::context::Context;

/// An agent that can be set up.
struct Client {
    /// The name of the client's program.
    name: &'static str,
    /// Describes the set-up. This changes nothing.
    plan: fn(&Installation) -> Result<Plan>,
    /// Runs what the client would run, once every step is known to be in place. An error names what
    /// is wrong, and the remedy.
    exercise: fn(&Installation) -> Result<()>,
}

const CLIENTS: &[Client] = &[
    claude::CLIENT,
    opencode::CLIENT,
    pi::CLIENT,
    gemini::CLIENT,
    codex::CLIENT,
];

/// What a model is told, where all of its commands' output passes through toolspool.
pub(crate) const INSTRUCTION: &str = "Long command output is kept whole, and you are shown its \
    errors and its end, with a call that reads or searches the rest. So run tests and builds \
    without piping them through tail, head or grep.";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool setup claude
  toolspool setup opencode --dry-run
  toolspool setup                       check every set-up")]
pub(crate) struct Args {
    /// The agent to set up
    #[arg(value_parser = PossibleValuesParser::new(CLIENTS.iter().map(|client| client.name)))]
    client: Option<String>,
    /// Show the changes, and make none
    #[arg(long, requires = "client")]
    dry_run: bool,
    /// Take the set-up back
    #[arg(long, requires = "client")]
    remove: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let is_named = |client: &&Client| args.client.as_deref() == Some(client.name);
    let Some(client) = CLIENTS.iter().find(is_named) else {
        return check::run(context);
    };

    let prepared = prepare(client, args.remove);
    let (mut transition, notes) = prepared.context("nothing was changed")?;
    let summary = Summary {
        client: client.name,
        remove: args.remove,
        dry_run: args.dry_run,
        changes: std::mem::take(&mut transition.changes),
        left_alone: std::mem::take(&mut transition.left_alone),
        notes,
    };
    if args.dry_run {
        return context.print(&summary, &summary.text());
    }
    if client.name == claude::CLIENT.name {
        claude::write(transition, args.remove)?;
    } else {
        transition.write()?;
    }
    context.print(&summary, &summary.text())
}

/// Writes `steps` with no record, for a caller that removes their directory itself.
pub(crate) fn write_for_one_run(steps: &[Step]) -> Result<()> {
    let mut edits = edits::Edits::default();
    for step in steps {
        edits.put(&step.place, Some(&step.value))?;
    }
    edits.write()
}

/// Returns the edits, and the notes for the user.
fn prepare(client: &Client, remove: bool) -> Result<(Transition, Vec<String>)> {
    let mut installation = Installation::of(client.name)?;
    if remove {
        if installation.record.is_none() {
            installation.record = Some(presumed_record(client, &installation)?);
        }
        return Ok((Transition::to(&[], &installation)?, Vec::new()));
    }

    let mut plan = (client.plan)(&installation)?;
    let runs_a_copy = |step: &plan::Step| matches!(step.place, plan::Place::Copy(_));
    if !plan.steps.iter().any(runs_a_copy) {
        plan.notes.extend(installation.cache_warning());
    }
    Ok((Transition::to(&plan.steps, &installation)?, plan.notes))
}

/// The record that a set-up would have now. It serves to take back one whose record is lost.
fn presumed_record(client: &Client, installation: &Installation) -> Result<Record> {
    let mut record = Record::default();
    for mut step in (client.plan)(installation)?.steps {
        let Some(value) = edits::Edits::default().get(&step.place)? else {
            continue;
        };
        if installation.users_value(&step.place)?.is_none() {
            step.value = value;
            record.steps.push(AppliedStep::new(step, None));
        }
    }
    Ok(record)
}
