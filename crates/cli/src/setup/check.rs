//! `toolspool setup` without a client: which clients are installed, and whether each set-up works.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use serde::Serialize;
use serde_json::json;

use super::edits::Edits;
use super::installation::{Installation, find_program, is_executable};
use super::record::Record;
use super::{CLIENTS, Client};
use crate::context::Context;
use crate::exit_code;

#[derive(Serialize)]
struct Status {
    client: &'static str,
    /// The client's program, if it is on the PATH.
    program: Option<PathBuf>,
    #[serde(flatten)]
    state: State,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum State {
    NotSetUp,
    Works,
    Broken { problem: String },
}

pub(super) fn run(context: &Context) -> Result<ExitCode> {
    let mut statuses = Vec::new();
    for client in CLIENTS {
        let state = state_of(client).unwrap_or_else(|error| State::Broken {
            problem: format!("{error:#}"),
        });
        statuses.push(Status {
            client: client.name,
            program: find_program(client.name),
            state,
        });
    }

    let text: String = statuses.iter().map(line_of).collect();
    context.print(&json!({"clients": statuses}), &text)?;
    let is_broken = |status: &Status| matches!(status.state, State::Broken { .. });
    Ok(exit_code::success_if(!statuses.iter().any(is_broken)))
}

fn state_of(client: &Client) -> Result<State> {
    let mut installation = Installation::of(client.name)?;
    let Some(record) = installation.record.clone() else {
        return Ok(State::NotSetUp);
    };
    installation.binary = record.binary.clone();

    if let Err(error) = ensure_in_place(client, &installation, &record) {
        bail!("{error:#}. Run `toolspool setup {}`", client.name);
    }
    (client.exercise)(&installation)?;
    Ok(State::Works)
}

/// Fails unless everything is as a new set-up with the same binary would leave it.
fn ensure_in_place(client: &Client, installation: &Installation, record: &Record) -> Result<()> {
    let binary = &installation.binary;
    ensure!(is_executable(binary), "{} is gone", binary.display());

    let mut edits = Edits::default();
    for step in (client.plan)(installation)?.steps {
        let place = &step.place;
        let value = edits.get(place)?;
        let value = value.with_context(|| format!("{place} is missing"))?;
        if value == step.value {
            continue;
        }
        match record.step_at(place) {
            Some(applied) if applied.step.value == value => bail!("{place} is out of date"),
            _ => bail!("{place} has been changed"),
        }
    }
    Ok(())
}

fn line_of(status: &Status) -> String {
    let name = status.client;
    let description = match (&status.state, &status.program) {
        (State::NotSetUp, None) => "not installed".to_owned(),
        (State::NotSetUp, Some(_)) => format!("installed, not set up: `toolspool setup {name}`"),
        (State::Works, Some(_)) => "set up, and working".to_owned(),
        (State::Works, None) => format!("set up, and working, but {name} is not on the PATH"),
        (State::Broken { problem }, _) => format!("not working: {problem}"),
    };
    format!("{name:<10}{description}\n")
}
