//! From a client's captured output to the text that its model should get.

use std::io::{self, BufRead, BufReader, Read};

use toolspool_facade::origin_here;
use toolspool_records::Role;
use toolspool_results::{Answer, Content, NewResult, Receipt, Results, show};
use toolspool_store::Spool;
use toolspool_view::{Input, Stream};

use crate::Limits;

/// The size of one read of the output.
const READ_BYTES: usize = 256 << 10;

/// One finished command of a client's shell tool.
pub struct Capture<'a, R> {
    /// All that the command printed.
    pub output: R,
    /// The command's exit code, if the client knows it.
    pub exit_code: Option<i32>,
    /// The command line, which labels the result in a listing.
    pub command: &'a str,
    /// The name of the client's tool. Statistics are grouped by it.
    pub tool: &'a str,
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
    mut capture: Capture<impl Read>,
    limits: Limits,
    open: impl FnOnce() -> Result<Results, Error>,
) -> Result<Outcome, Error> {
    let mut start = Vec::new();
    let max_start_bytes = (limits.max_bytes() as u64).saturating_add(1);
    let mut first_part = capture.output.by_ref().take(max_start_bytes);
    first_part.read_to_end(&mut start)?;
    if limits.hold(&start) {
        return Ok(Outcome::PassesWhole);
    }

    let results = open()?;
    let results = results.with_budget(limits.narrow(results.budget()));
    let spool = spool_all(&results, start.chain(capture.output.by_ref()))?;
    let answer = answer(&results, spool, &capture)?;
    if !limits.hold(answer.text.as_bytes()) {
        return Err(Error::NoView);
    }
    Ok(Outcome::View(answer.into()))
}

fn spool_all(results: &Results, output: impl Read) -> Result<Spool, Error> {
    let mut spool = results.spool();
    let mut output = BufReader::with_capacity(READ_BYTES, output);
    // Once the store has failed, the rest of the output is of no use.
    while spool.held().is_none() {
        let bytes = output.fill_buf()?;
        if bytes.is_empty() {
            break;
        }
        spool.append(Stream::Stdout, bytes);
        let length = bytes.len();
        output.consume(length);
    }
    Ok(spool)
}

fn answer<R>(results: &Results, spool: Spool, capture: &Capture<R>) -> Result<Answer, Error> {
    let original = spool.original();
    let original = original.map_err(|cause| Error::NotStored(cause.to_string()))?;
    let result = NewResult {
        origin: origin_here(capture.tool, capture.command),
        role: Role::View {
            produced: spool.offset(),
        },
        content: Content::Spooled(spool.into()),
        kept_fields: None,
    };

    // `Results::answer` always answers, so the closure notes whether the answer is a real view.
    let mut outcome = Err(Error::NoView);
    let answer = results.answer(result, |record| {
        if let Some(reason) = &record.totals.unstored {
            outcome = Err(Error::NotStored(reason.clone()));
            return Err(io::Error::other(reason.clone()));
        }
        let source = original.reader(None);
        let input = Input {
            failed: capture.exit_code.is_some_and(|code| code != 0),
            ..Input::whole(&source)
        };
        let receipt = Receipt {
            exit_code: capture.exit_code,
            ..Receipt::of(record)
        };
        let route = results.route(record);
        let view = show::view(&input, receipt.into(), &route, results.budget())?;
        outcome = Ok(());
        Ok(view)
    });
    outcome?;
    Ok(answer)
}
