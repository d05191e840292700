//! From a client's captured output to the text that its model should get.

use std::env;
use std::io::{self, Read};

use toolspool_records::TRIAL_TOOL;
use toolspool_results::{Answer, Results};

use crate::{Limits, OwnCut, StoredOutput};

/// This is set while `toolspool setup` tries a set-up, in the place of its client.
pub const TRIAL_VARIABLE: &str = "TOOLSPOOL_TRIAL";

/// One finished call of a client's shell tool.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The command's exit code, if the client knows it.
    pub exit_code: Option<i32>,
    /// The command line, which labels the result in a listing.
    pub command: &'a str,
    /// The name of the client's tool. Statistics are grouped by it.
    pub tool: &'a str,
    /// What the client would pass of this output by itself, if that is known.
    pub own_cut: Option<OwnCut>,
}

impl Call<'_> {
    /// The tool under which the result is recorded.
    pub(crate) fn recorded_tool(&self) -> &str {
        match env::var_os(TRIAL_VARIABLE) {
            Some(_) => TRIAL_TOOL,
            None => self.tool,
        }
    }
}

/// What the model should get.
#[derive(Debug)]
pub enum Outcome {
    /// The client passes the output as it is.
    PassesWhole,
    /// The client would cut the output, and passes this view whole.
    View(Box<Answer>),
}

/// Why the output must be left to the client, which may have its own way to keep it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The output could not be read.
    #[error("cannot read the output: {0}")]
    Output(#[from] io::Error),
    /// The settings are not valid.
    #[error(transparent)]
    Settings(#[from] toolspool_facade::Error),
    /// The store did not take the whole original.
    #[error("the original was not kept: {0}")]
    NotStored(String),
    /// The view failed, or the limits leave no room for one.
    #[error("no view could be made within the client's limits")]
    NoView,
}

/// Decides whether a client with these `limits` would cut the output. If it would, this calls
/// `open`, stores the original and makes a view, whose notes are written for the door of `open`.
pub fn bound(
    mut output: impl Read,
    call: Call,
    limits: Limits,
    open: impl FnOnce() -> Result<Results, Error>,
) -> Result<Outcome, Error> {
    let mut start = Vec::new();
    let max_start_bytes = (limits.max_bytes() as u64).saturating_add(1);
    let mut first_part = output.by_ref().take(max_start_bytes);
    first_part.read_to_end(&mut start)?;
    if limits.hold(&start) {
        return Ok(Outcome::PassesWhole);
    }

    let answer = StoredOutput::new(open()?).finish(start.chain(output), call, limits)?;
    Ok(Outcome::View(answer.into()))
}
