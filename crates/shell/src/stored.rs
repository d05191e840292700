//! Copying a command's output to the store, and making its view from that copy.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use toolspool_facade::origin_here;
use toolspool_records::Role;
use toolspool_results::{Answer, Content, NewResult, Receipt, Results, show};
use toolspool_store::Spool;
use toolspool_view::{Input, Stream, fill_exactly};

use crate::{Call, Error, Limits, own_cut};

/// The size of one read of the output.
const READ_BYTES: usize = 256 << 10;

/// A copy is compared with its file in this many bytes at each end.
const SAMPLE_BYTES: u64 = 4096;

/// The part of an output that has been copied to the store. It has no record until it is viewed.
pub struct StoredOutput {
    results: Results,
    spool: Spool,
}

impl StoredOutput {
    /// Starts an empty copy. The notes of its view are written for the door of `results`.
    pub fn new(results: Results) -> Self {
        let spool = results.spool();
        Self { results, spool }
    }

    /// The number of bytes that have been copied.
    pub fn length(&self) -> u64 {
        self.spool.offset()
    }

    /// Copies `output` up to its end.
    pub fn append(&mut self, output: impl Read) -> Result<(), Error> {
        let mut output = BufReader::with_capacity(READ_BYTES, output);
        loop {
            if self.spool.held().is_some() {
                let reason = self.spool.totals().unstored.unwrap_or_default();
                return Err(Error::NotStored(reason));
            }
            let bytes = output.fill_buf()?;
            if bytes.is_empty() {
                return Ok(());
            }
            self.spool.append(Stream::Stdout, bytes);
            let length = bytes.len();
            output.consume(length);
        }
    }

    /// Whether the copy is still in the store, and `file` still starts with it. A command empties
    /// its own output file with as little as `> /dev/stderr`.
    pub fn is_start_of(&self, file: &File) -> io::Result<bool> {
        let original = self.spool.original().map_err(io::Error::other)?;
        let sample_bytes = SAMPLE_BYTES.min(self.length());
        let mut stored = vec![0; sample_bytes as usize];
        let mut current = stored.clone();
        for offset in [0, self.length() - sample_bytes] {
            fill_exactly(&original.reader(None), offset, &mut stored)?;
            file.read_exact_at(&mut current, offset)?;
            if stored != current {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes the copy. If that fails, a sweep removes it as an orphan.
    pub fn discard(self) {
        if let Ok(store) = self.results.store() {
            let _ = store.discard(&self.spool);
        }
    }

    /// Copies the `rest` of the output, records the original, and makes a view within `limits`.
    pub fn finish(mut self, rest: impl Read, call: Call, limits: Limits) -> Result<Answer, Error> {
        if let Err(error) = self.append(rest) {
            self.discard();
            return Err(error);
        }
        let results = self
            .results
            .with_budget(limits.narrow(self.results.budget()));
        let answer = answer(&results, self.spool, call)?;
        if !limits.hold(answer.text.as_bytes()) {
            return Err(Error::NoView);
        }
        // A count that fails must not cost the model the view.
        let _ = own_cut::record(&results, call, &answer);
        Ok(answer)
    }
}

fn answer(results: &Results, spool: Spool, call: Call) -> Result<Answer, Error> {
    let original = spool.original();
    let original = original.map_err(|cause| Error::NotStored(cause.to_string()))?;
    let result = NewResult {
        origin: origin_here(call.recorded_tool(), call.command),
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
            failed: call.exit_code.is_some_and(|code| code != 0),
            ..Input::whole(&source)
        };
        let receipt = Receipt {
            exit_code: call.exit_code,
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
