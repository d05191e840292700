//! The calls that wait for a command.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use toolspool_exec::{Cancel, Input, Job, Program, Wait};
use toolspool_facade::Toolspool;
use toolspool_facade::settings::TimeSpan;
use toolspool_results::Answer;

use crate::Cancellation;
use crate::failure::{Kind, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Run {
    command: Command,
    cwd: Option<PathBuf>,
    env: Option<BTreeMap<String, String>>,
    timeout: Option<TimeSpan>,
    wait: Option<TimeSpan>,
    until: Option<String>,
    #[serde(default)]
    stdin: bool,
    #[serde(default)]
    pty: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it must be a command line, or a list of words")]
enum Command {
    Line(String),
    Words(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Poll {
    id: String,
    cursor: Option<u64>,
    wait: Option<TimeSpan>,
    until: Option<String>,
}

impl Run {
    /// Runs the command. If the call is cancelled, the command is stopped, because the caller will
    /// never learn its id.
    pub fn make(self, spool: &Toolspool, cancellation: Option<&Cancellation>) -> Result<Answer> {
        let program = match self.command {
            Command::Line(line) => Program::Shell(line.into()),
            Command::Words(words) => Program::Argv(words.into_iter().map(Into::into).collect()),
        };
        let mut job = Job::new(program);
        job.cwd = self.cwd;
        job.env = self.env.into_iter().flatten().collect();
        job.timeout = self.timeout.map(Into::into);
        job.pty = self.pty;
        if self.stdin {
            job.input = Input::Open;
        }

        let wait = wait_for(self.wait, self.until, cancellation)?;
        let mut watch = spool.commands()?.start(&job)?;
        let waited = watch.wait(0, &wait)?;
        if wait.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            watch.stop()?;
        }
        Ok(watch.answer(Some(0), waited, None)?)
    }
}

impl Poll {
    pub fn make(self, spool: &Toolspool, cancellation: Option<&Cancellation>) -> Result<Answer> {
        let wait = wait_for(self.wait, self.until, cancellation)?;
        Ok(spool.poll(&self.id.parse()?, self.cursor, &wait)?)
    }
}

fn wait_for(
    time: Option<TimeSpan>,
    until: Option<String>,
    cancellation: Option<&Cancellation>,
) -> Result<Wait> {
    let mut wait = Wait {
        limit: time.map(Into::into),
        prompt: until.is_none(),
        ..Wait::default()
    };
    if let Some(pattern) = until {
        wait.until = Some(pattern.parse()?);
    }
    if let Some(cancellation) = cancellation {
        let cancel = cancellation.for_wait();
        wait.cancel = Some(cancel.map_err(|cause| Kind::Internal.because(cause))?);
    }
    Ok(wait)
}
