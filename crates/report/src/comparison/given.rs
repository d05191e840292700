//! What a reader was given of one result, as the ledger recorded it.

use std::ops::Range;

use toolspool_records::batches::{BatchRecord, State};
use toolspool_records::{AnswerRecord, Record, Run};
use toolspool_results::{Receipt, Results};
use toolspool_store::Original;
use toolspool_view::{Input, Source, Stream, Streams};

use crate::Result;
use crate::batches::Batches;

/// The text that the page puts beside an original, and the bytes that it marks in the original.
pub struct Given {
    pub text: String,
    /// The ranges are in ascending order, and do not overlap.
    pub shown: Vec<Range<u64>>,
    /// How many bytes the reader received in all. A view leaves out indentation and escapes, so
    /// this can be less than the ranges cover.
    pub sent_bytes: u64,
    pub fidelity: Fidelity,
}

/// How the text of a [`Given`] relates to what the reader received.
pub enum Fidelity {
    /// The reader got all of the original, so there is no other text.
    Whole,
    /// The text is the stub that stands for a withheld result.
    Stub,
    /// The text is the view that the reader got.
    Exact,
    /// The text was made for the report, and the marks are what this many answers showed.
    Marked { answers: usize },
    /// The text was made for the report, and the marks are its own. The ledger has this many
    /// answers, but format 1 of the store did not record what they showed.
    Unrecorded { answers: usize },
    /// The gateway sent this text before the store recorded what a view shows. The text and the
    /// marks are of a view that was made for the report.
    Near { sent: String },
}

impl Given {
    pub fn of(
        results: &Results,
        batches: &Batches,
        record: &Record,
        original: &Original,
    ) -> Result<Self> {
        match batches.find(&record.id)? {
            Some((batch, member))
                if member.view_bytes.is_none() && batch.state != State::Withheld =>
            {
                Ok(Self::whole(original))
            }
            Some((batch, _)) => Self::by_gateway(results, &batch, record, original),
            None => Self::by_answers(results, record, original),
        }
    }

    fn whole(original: &Original) -> Self {
        let all = 0..original.bytes(None);
        Self {
            text: String::new(),
            sent_bytes: all.end,
            shown: vec![all],
            fidelity: Fidelity::Whole,
        }
    }

    fn sent(text: String, shown: Vec<Range<u64>>, fidelity: Fidelity) -> Self {
        Self {
            sent_bytes: text.len() as u64,
            text,
            shown,
            fidelity,
        }
    }

    /// For a result that the gateway replaced with a view or a stub.
    fn by_gateway(
        results: &Results,
        batch: &BatchRecord,
        record: &Record,
        original: &Original,
    ) -> Result<Self> {
        let store = results.store()?;
        let members = store.recall_batch(&batch.id)?;
        let member = members
            .into_iter()
            .find(|known| known.original == record.id);
        let Some(sent) = member.and_then(|known| known.replacement) else {
            return Self::made_now(results, record, original);
        };
        if batch.state == State::Withheld {
            return Ok(Self::sent(sent, Vec::new(), Fidelity::Stub));
        }
        if let Some(shown) = store.shown_by_view(&record.id)? {
            return Ok(Self::sent(sent, shown.ranges, Fidelity::Exact));
        }
        let same_size = results.with_budget(toolspool_view::Budget::exactly(sent.len()));
        let made = Self::made_now(&same_size, record, original)?;
        Ok(Self {
            fidelity: Fidelity::Near { sent },
            ..made
        })
    }

    /// For a result that toolspool answered about itself.
    fn by_answers(results: &Results, record: &Record, original: &Original) -> Result<Self> {
        let store = results.store()?;
        let mut views = store.answers(&record.id)?;
        views.retain(|answer| !answer.page);
        if views.is_empty() {
            return if was_passed_on(record, original) {
                Ok(Self::whole(original))
            } else {
                Self::made_now(results, record, original)
            };
        }

        let answers = views.len();
        let Some(shown) = shown_by(&views) else {
            let made = Self::made_now(results, record, original)?;
            return Ok(Self {
                fidelity: Fidelity::Unrecorded { answers },
                ..made
            });
        };
        if let [only] = &views[..] {
            if let Some(text) = store.answer_text(&record.id, only)? {
                return Ok(Self::sent(text, shown, Fidelity::Exact));
            }
            let shown_bytes: u64 = shown.iter().map(super::length).sum();
            if shown_bytes == original.bytes(None) {
                return Ok(Self::whole(original));
            }
        }
        Ok(Self {
            text: Self::made_now(results, record, original)?.text,
            shown,
            sent_bytes: views.iter().map(|view| view.bytes as u64).sum(),
            fidelity: Fidelity::Marked { answers },
        })
    }

    /// A view of all of the original, which nobody was given.
    fn made_now(results: &Results, record: &Record, original: &Original) -> Result<Self> {
        let source = original.reader(None);
        let mut input = Input::whole(&source);
        input.failed = record.run.as_ref().is_some_and(Run::failed);
        if original.bytes(Some(Stream::Stderr)) > 0 {
            input.streams = Some(original as &dyn Streams);
        }
        let answer = results.view_of(record, &input, Receipt::of(record).into())?;
        Ok(Self::sent(
            answer.text,
            answer.shown.ranges,
            Fidelity::Unrecorded { answers: 0 },
        ))
    }
}

/// Whether `run` printed a command's output as it was. That moves the cursor and gives no answer.
fn was_passed_on(record: &Record, original: &Original) -> bool {
    let source = original.reader(None);
    record.run.is_some() && record.cursor == source.len() && source.gap().is_none()
}

/// The bytes that any of the views showed, if that is on record for each of them.
fn shown_by(views: &[AnswerRecord]) -> Option<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    for view in views {
        ranges.extend_from_slice(&view.shown.as_ref()?.ranges);
    }
    ranges.sort_by_key(|range| range.start);

    let mut union: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match union.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => union.push(range),
        }
    }
    Some(union)
}
