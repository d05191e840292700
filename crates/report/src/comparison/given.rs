//! What a reader was given of one result, as the ledger recorded it.

use std::ops::Range;

use toolspool_records::{AnswerRecord, Record, Run};
use toolspool_results::{Answer, Receipt, Results};
use toolspool_store::Original;
use toolspool_view::{Budget, Input, Stream, Streams};

use crate::Result;
use crate::ranges::{merged, total_length};
use crate::staged::Staged;

/// The text that the page puts beside an original, and the bytes that it marks in the original.
pub(crate) struct Given {
    pub text: String,
    /// The ranges are in ascending order, and do not overlap.
    pub shown: Vec<Range<u64>>,
    /// How many bytes the reader received in all. A view leaves out indentation and escapes, so
    /// this can be less than the ranges cover.
    pub sent_bytes: u64,
    pub fidelity: Fidelity,
}

/// How the text of a [`Given`] relates to what the reader received.
pub(crate) enum Fidelity {
    /// The reader got all of the original as it is, so there is no other text.
    Whole,
    /// The text is the stub that stands for a withheld result.
    Stub,
    /// The text is the view that the reader got.
    Exact,
    /// The text was made for the report, and the marks are what this many answers showed.
    Marked { answers: usize },
    /// The text was made for the report. The ledger has no view, so nothing is marked.
    Unanswered,
    /// The text was made for the report, and the marks are its own. The ledger has this many
    /// answers, but format 1 of the store did not record what they showed.
    Unrecorded { answers: usize },
    /// The gateway sent the text in `sent`, but the store was of an older format and did not record
    /// what it showed. The text and the marks are those of a view that was made for the report.
    Near { sent: String },
}

impl Given {
    pub fn of(results: &Results, record: &Record, original: &Original) -> Result<Self> {
        let subject = Subject {
            results,
            record,
            original,
        };
        match Staged::find(results.store()?, &record.id)? {
            Some(staged) => subject.given_by_guard(&staged),
            None => subject.given_by_answers(),
        }
    }

    /// Describes a text that was sent, or would be, as one answer.
    fn one_text(text: String, shown: Vec<Range<u64>>, fidelity: Fidelity) -> Self {
        Self {
            sent_bytes: text.len() as u64,
            text,
            shown,
            fidelity,
        }
    }
}

/// The result that is being looked up.
struct Subject<'a> {
    results: &'a Results,
    record: &'a Record,
    original: &'a Original,
}

impl Subject<'_> {
    /// Looks up a result that the guard passed on, or replaced with a view or a stub.
    fn given_by_guard(&self, staged: &Staged) -> Result<Given> {
        let was_replaced = staged.member.view_bytes.is_some() || staged.is_withheld();
        if !was_replaced {
            return Ok(self.whole());
        }

        let store = self.results.store()?;
        let members = store.recall_batch(&staged.batch.id)?;
        let member = members
            .into_iter()
            .find(|member| member.original.as_ref() == Some(&self.record.id));
        let Some(sent) = member.and_then(|member| member.replacement) else {
            return self.unanswered();
        };
        if staged.is_withheld() {
            return Ok(Given::one_text(sent, Vec::new(), Fidelity::Stub));
        }
        if let Some(shown) = store.shown_by_view(&self.record.id)? {
            return Ok(Given::one_text(sent, shown.ranges, Fidelity::Exact));
        }

        let view = self.new_view(Budget::exactly(sent.len()))?;
        let fidelity = Fidelity::Near { sent };
        Ok(Given::one_text(view.text, view.shown.ranges, fidelity))
    }

    /// Looks up a result that did not go through the guard, from the answers in the ledger.
    fn given_by_answers(&self) -> Result<Given> {
        let store = self.results.store()?;
        let mut views = store.answers(&self.record.id)?;
        views.retain(|answer| !answer.page);
        if views.is_empty() {
            return self.given_without_view();
        }

        let answers = views.len();
        let Some(shown) = shown_by(&views) else {
            let view = self.new_view(self.results.budget())?;
            let fidelity = Fidelity::Unrecorded { answers };
            return Ok(Given::one_text(view.text, view.shown.ranges, fidelity));
        };

        if let [only_view] = &views[..] {
            if let Some(text) = store.answer_text(&self.record.id, only_view)? {
                return Ok(Given::one_text(text, shown, Fidelity::Exact));
            }
            // A view whose text was not stored held the bytes that it showed, and nothing else.
            if total_length(&shown) == self.original.bytes(None) {
                return Ok(self.whole());
            }
        }
        let sent_bytes = views.iter().map(|view| view.bytes as u64).sum();
        self.marked(shown, sent_bytes, answers)
    }

    /// Looks up a result of which the ledger has no view.
    ///
    /// `run` prints a short output as it is, which moves the command's cursor and records no
    /// answer. Something that the command left running may have written more since.
    fn given_without_view(&self) -> Result<Given> {
        let printed = 0..self.record.cursor;
        let is_command = self.record.run.is_some();
        if is_command && printed.end == self.original.bytes(None) {
            return Ok(self.whole());
        }
        if printed.is_empty() {
            return self.unanswered();
        }
        self.marked(vec![printed], self.record.cursor, 1)
    }

    fn whole(&self) -> Given {
        let all = 0..self.original.bytes(None);
        Given {
            text: String::new(),
            sent_bytes: all.end,
            shown: vec![all],
            fidelity: Fidelity::Whole,
        }
    }

    fn marked(&self, shown: Vec<Range<u64>>, sent_bytes: u64, answers: usize) -> Result<Given> {
        Ok(Given {
            text: self.new_view(self.results.budget())?.text,
            shown,
            sent_bytes,
            fidelity: Fidelity::Marked { answers },
        })
    }

    fn unanswered(&self) -> Result<Given> {
        Ok(Given {
            text: self.new_view(self.results.budget())?.text,
            shown: Vec::new(),
            sent_bytes: 0,
            fidelity: Fidelity::Unanswered,
        })
    }

    /// Makes a view of all of the original. Nobody is given this view, so it is not recorded.
    fn new_view(&self, budget: Budget) -> Result<Answer> {
        let source = self.original.reader(None);
        let mut input = Input::whole(&source);
        input.failed = self.record.run.as_ref().is_some_and(Run::failed);
        if self.original.bytes(Some(Stream::Stderr)) > 0 {
            input.streams = Some(self.original as &dyn Streams);
        }

        let results = self.results.with_budget(budget);
        let frame = Receipt::of(self.record).into();
        Ok(results.view_of(self.record, &input, frame)?)
    }
}

/// Returns the bytes that any of the views showed, or `None` unless that is on record for them all.
fn shown_by(views: &[AnswerRecord]) -> Option<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    for view in views {
        let shown = view.shown.as_ref()?;
        ranges.extend_from_slice(&shown.ranges);
    }
    Some(merged(ranges))
}
