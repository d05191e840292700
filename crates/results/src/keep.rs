//! Storing a result that is not a command's, and answering with its view.

use std::io::{self, BufRead, BufReader};

use serde_json::{Map, Value};
use toolspool_store::{Durability, Origin, Record, Role, Spool};
use toolspool_view::{Input, Source, Stream, render};

use crate::{Answer, Error, Receipt, Result, Results};

const READ_BYTES: usize = 256 << 10;

/// A tool's whole data, to be stored and shown.
pub struct Keep<'a> {
    pub origin: Origin,
    pub data: &'a [u8],
    /// A hint that the data holds evidence of a failure.
    pub failed: bool,
    /// Added to the receipt. A few short values.
    pub facts: Map<String, Value>,
    /// The fields that survive withholding, in order.
    pub kept: Option<Map<String, Value>>,
    pub durability: Durability,
}

impl Results {
    /// Stores data that is in memory, and answers with its receipt and view.
    pub fn keep(&self, keep: Keep) -> Result<Answer> {
        let store = self.store()?;
        let record = store.put(keep.origin, keep.data, keep.durability)?;
        let input = Input {
            failed: keep.failed,
            ..Input::whole(&keep.data)
        };
        let answer = self.show(
            &record,
            &input,
            Receipt {
                more: keep.facts,
                ..Receipt::of(&record)
            },
            "",
        )?;
        let kept = keep.kept.map(|kept| Value::Object(kept).to_string());
        Ok(self.deliver_new(&record, answer, kept.as_deref()))
    }

    /// Stores a stream of any length, and answers with its view. Text that fits comes back with no receipt line.
    pub fn view(&self, origin: Origin, input: impl io::Read) -> Result<Answer> {
        let mut spool = self
            .store()
            .and_then(|store| store.spool())
            .unwrap_or_else(Spool::unstored);
        let mut input = BufReader::with_capacity(READ_BYTES, input);
        while let bytes @ [_, ..] = input.fill_buf().map_err(Error::Input)? {
            let len = bytes.len();
            spool.append(Stream::Stdout, bytes);
            input.consume(len);
        }
        let original = spool.original()?;
        let mut record = Record::new(spool.id().clone(), origin, spool.totals());
        if let Err(cause) = self.store().and_then(|store| store.add(&record)) {
            record.totals.unstored.get_or_insert(cause.to_string());
        }

        let source = original.reader(None);
        let input = Input::whole(&source);
        let might_fit = source.len() <= self.budget.bytes() as u64;
        let whole = might_fit
            .then(|| render(&input, self.budget, &self.route(&record)))
            .transpose()?;
        let answer = match whole.filter(|view| !view.elided && !view.lossy) {
            Some(view) => Answer {
                receipt: Receipt {
                    kind: Some(view.kind),
                    ..Receipt::of(&record)
                },
                text: view.text,
            },
            None => self.show(&record, &input, Receipt::of(&record), "")?,
        };
        Ok(self.deliver_new(&record, answer, None))
    }

    fn deliver_new(&self, record: &Record, answer: Answer, kept: Option<&str>) -> Answer {
        // Retention that fails now is tried again with the next result.
        let _ = self.store().and_then(|store| store.tidy(&record.id));
        self.deliver(
            record,
            answer,
            Role::View {
                produced: record.totals.bytes(),
            },
            kept,
        )
    }
}
