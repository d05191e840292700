//! The one path from a tool's bytes to an answer: store, show and deliver.
//!
//! [`Results::answer`] takes all three steps. A front door supplies only the bytes and what it
//! wants shown. A command's supervisor has stored its output already, so a command joins the path
//! at [`Results::view_of`] and [`Results::deliver`].

use std::io::{self, BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};

use toolspool_records::{Durability, Origin, Record, ResultId, Role, Totals};
use toolspool_store::{NewAnswer, Spool};
use toolspool_view::{Input, Place, Stream, note};

use crate::error::brief;
use crate::show::{self, Frame};
use crate::{Answer, Error, Receipt, Result, Results};

/// The size of one read from a stream that is being stored.
const READ_BYTES: usize = 256 << 10;

/// A result that is not in the store yet.
pub struct NewResult<'a> {
    /// Where the result came from.
    pub origin: Origin,
    /// The result's bytes.
    pub content: Content<'a>,
    /// How the answer counts in the statistics.
    pub role: Role,
    /// The fields that survive withholding, as a JSON object. If they do not all fit in a stub, the
    /// last ones are cut first.
    pub kept_fields: Option<&'a str>,
}

/// The bytes of a [`NewResult`].
pub enum Content<'a> {
    /// Bytes in memory. They are stored whole, whatever their size.
    Bytes(&'a [u8]),
    /// Bytes that were appended to a spool from [`Results::spool`].
    Spooled(Box<Spool>),
}

impl Results {
    /// Stores a result, lets `show` make the answer about its record, and delivers that answer.
    ///
    /// This cannot fail, because the tool has already run and its caller must learn of it. If the
    /// store cannot be written, the record says why, and so do the view's notes. If `show` fails or
    /// panics, the answer is a receipt with the way to the original.
    #[doc(hidden)]
    pub fn answer(
        &self,
        result: NewResult,
        show: impl FnOnce(&Record) -> io::Result<Answer>,
    ) -> Answer {
        let (record, is_in_ledger) = self.store_original(result.origin, result.content);
        let answer = match catch_panic(|| show(&record)) {
            Ok(answer) => answer,
            Err(cause) => self.without_view(&record, Receipt::of(&record).into(), &cause),
        };
        if !is_in_ledger {
            return answer;
        }
        if let Ok(store) = self.store() {
            // Retention that fails now is tried again with the next result.
            let _ = store.tidy(&record.id);
        }
        self.remember(&record.id);
        self.deliver(&record, answer, result.role, result.kept_fields)
    }

    /// Stores a stream of any length, and answers with its view. Text that fits the budget comes
    /// back as it is, with no receipt line.
    pub fn view(&self, origin: Origin, input: impl io::Read) -> Result<Answer> {
        let mut spool = self.spool();
        append_all(&mut spool, input).map_err(Error::Input)?;
        let original = spool.original()?;
        let result = NewResult {
            origin,
            role: Role::View {
                produced: spool.offset(),
            },
            content: Content::Spooled(spool.into()),
            kept_fields: None,
        };
        Ok(self.answer(result, |record| {
            let source = original.reader(None);
            let input = Input::whole(&source);
            let route = self.route(record);
            show::whole_or_view(&input, Receipt::of(record), &route, self.budget)
        }))
    }

    /// Starts an original whose bytes arrive in pieces, or whose id is needed before its bytes
    /// exist. If the store cannot be written, the spool holds the start and the end in memory.
    #[doc(hidden)]
    pub fn spool(&self) -> Spool {
        let spool = self.store().and_then(|store| store.spool());
        spool.unwrap_or_else(Spool::unstored)
    }

    /// Stores a second original that belongs to an answer, and gets no answer of its own. The
    /// record says why if it could not be stored.
    #[doc(hidden)]
    pub fn store_beside(&self, origin: Origin, bytes: &[u8]) -> Record {
        let (record, _) = self.store_original(origin, Content::Bytes(bytes));
        record
    }

    /// Makes a view of `input`, which is all or a part of the original of `record`.
    #[doc(hidden)]
    pub fn view_of(&self, record: &Record, input: &Input, frame: Frame) -> io::Result<Answer> {
        let route = self.route(record);
        match catch_panic(|| Ok(show::view(input, frame.clone(), &route, self.budget))) {
            Ok(shown) => shown,
            // The frame may hold ids and notes that the reader can get nowhere else.
            Err(panic) => Ok(self.without_view(record, frame, &panic)),
        }
    }

    /// Puts on record that `answer` is given, and which bytes it shows. The text of a view is
    /// stored too, unless it only repeats those bytes.
    ///
    /// `kept_fields` has the same form as [`NewResult::kept_fields`].
    #[doc(hidden)]
    pub fn deliver(
        &self,
        record: &Record,
        answer: Answer,
        role: Role,
        kept_fields: Option<&str>,
    ) -> Answer {
        if let Ok(store) = self.store() {
            let stores_text = role != Role::Page && !answer.is_verbatim();
            // The record serves the statistics, the report and the guard. A store that refuses it
            // must not cost the reader the answer.
            let _ = store.record_answer(&NewAnswer {
                result: &record.id,
                tool: &record.origin.tool,
                text: &answer.text,
                role,
                budget: self.budget.bytes(),
                kept_fields,
                shown: &answer.shown,
                stores_text,
            });
        }
        if role != Role::Page {
            self.remember(&record.id);
        }
        answer
    }

    /// Stores an original, and says whether the ledger took its record.
    fn store_original(&self, origin: Origin, content: Content) -> (Record, bool) {
        match content {
            Content::Bytes(bytes) => self.store_bytes(origin, bytes),
            Content::Spooled(spool) => self.store_spooled(origin, &spool),
        }
    }

    fn store_bytes(&self, origin: Origin, bytes: &[u8]) -> (Record, bool) {
        let stored = self
            .store()
            .and_then(|store| store.put(origin.clone(), bytes, Durability::Written));
        match stored {
            Ok(record) => (record, true),
            Err(cause) => {
                let totals = Totals {
                    stdout_bytes: bytes.len() as u64,
                    unstored: Some(cause.to_string()),
                    ..Totals::default()
                };
                (Record::new(ResultId::random(), origin, totals), false)
            }
        }
    }

    fn store_spooled(&self, origin: Origin, spool: &Spool) -> (Record, bool) {
        let mut record = Record::new(spool.id().clone(), origin, spool.totals());
        match self.store().and_then(|store| store.add(&record)) {
            Ok(()) => (record, true),
            Err(cause) => {
                // If the spool had failed already, its reason is the one to give.
                record.totals.unstored.get_or_insert(cause.to_string());
                (record, false)
            }
        }
    }

    /// Makes the answer that stands in for a view that could not be made.
    fn without_view(&self, record: &Record, frame: Frame, cause: &io::Error) -> Answer {
        let way = self.route(record).way_to(&Place::default());
        let words = note(format_args!(
            "no view could be made ({}); {way}",
            brief(&cause.to_string())
        ));
        let receipt = Receipt {
            elided: true,
            ..frame.receipt
        };
        Answer::new(receipt, &[frame.lead, &words, frame.notes].concat())
    }
}

/// Runs `work`, and turns a panic in it into an error.
fn catch_panic<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(io::Error::other("an internal error")))
}

fn append_all(spool: &mut Spool, input: impl io::Read) -> io::Result<()> {
    let mut input = BufReader::with_capacity(READ_BYTES, input);
    loop {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            return Ok(());
        }
        spool.append(Stream::Stdout, bytes);
        let length = bytes.len();
        input.consume(length);
    }
}
