//! What a reader was given of one result, as the ledger recorded it.

use std::io;
use std::ops::Range;

use toolspool_records::batches::{Known, State};
use toolspool_records::{AnswerRecord, Record, Shown};
use toolspool_store::{Original, Store};
use toolspool_view::{Source, Stream, Streams};

use super::marks::{Fate, Marks};
use crate::Result;
use crate::ranges::length;
use crate::staged::Staged;

/// The page has the texts of this many answers. A command may have been polled any number of times.
const MAX_ANSWERS: usize = 50;

pub(crate) struct Given {
    pub marks: Marks,
    /// The answers that stood for the result, in the order of what they showed.
    pub answers: Vec<Answer>,
    pub form: Form,
}

pub(crate) enum Answer {
    /// A view or a stub, as it was sent.
    Text(String),
    /// These lines of the original were sent as they are.
    Unchanged { first_line: u64, last_line: u64 },
    /// This many further answers are not in the page.
    More(usize),
}

/// How a result reached its reader.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// All of the original was sent as it is.
    Whole,
    /// A stub stands for the result, because it is withheld.
    Stub,
    /// This many answers stood for the result.
    Answers(usize),
    /// The result was answered in format 1 of the store, which did not record what was shown.
    Unrecorded,
    /// The original holds a result's images and other blocks, and notes stand for this many of
    /// them. The ledger does not say where each block lies.
    Notes(usize),
}

/// What stood for a result, apart from the pages that were read back.
struct Views {
    shown: Vec<Range<u64>>,
    answers: Vec<Answer>,
    form: Form,
}

impl Given {
    pub fn of(
        store: &Store,
        record: &Record,
        staged: Option<&Staged>,
        original: &Original,
    ) -> Result<Self> {
        let subject = Subject {
            store,
            record,
            original,
        };
        let answers = store.answers(&record.id)?;
        let (pages, views): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.page);
        let views = match staged {
            Some(Staged::Text(result)) => subject.text_given_by_guard(result)?,
            Some(Staged::Attachments(result)) => subject.attachments_given_by_guard(result),
            None => subject.given_by_answers(views)?,
        };

        let mut read_back = Vec::new();
        for shown in pages.iter().filter_map(|page| page.shown.as_ref()) {
            read_back.extend(subject.in_whole(shown)?);
        }
        let has_old_page = pages.iter().any(|page| page.shown.is_none());
        let rest = if has_old_page || matches!(views.form, Form::Unrecorded | Form::Notes(_)) {
            Fate::Unrecorded
        } else {
            Fate::NeverSent
        };
        Ok(Self {
            marks: Marks::new(original.bytes(None), views.shown, read_back, rest),
            answers: views.answers,
            form: views.form,
        })
    }
}

/// The result that is being looked up.
struct Subject<'a> {
    store: &'a Store,
    record: &'a Record,
    original: &'a Original,
}

impl Subject<'_> {
    /// Looks up a result that the guard passed on, or replaced with a view or a stub.
    fn text_given_by_guard(&self, result: &Known) -> Result<Views> {
        let (shown, form) = if result.state == State::Withheld {
            (Vec::new(), Form::Stub)
        } else if result.view_bytes.is_none() {
            return Ok(self.whole());
        } else if let Some(shown) = self.store.shown_by_view(&self.record.id)? {
            (shown.ranges, Form::Answers(1))
        } else {
            (Vec::new(), Form::Unrecorded)
        };
        let text = result.replacement.clone();
        Ok(Views {
            shown,
            answers: text.into_iter().map(Answer::Text).collect(),
            form,
        })
    }

    /// Looks up a result's images and other blocks. A view of its text leaves them in the request.
    fn attachments_given_by_guard(&self, result: &Known) -> Views {
        let (texts, form) = if result.state == State::Withheld {
            (Vec::from_iter(result.replacement.clone()), Form::Stub)
        } else if result.notes.is_empty() {
            return self.whole();
        } else {
            let notes = result.notes.iter().map(|(_, note)| note.clone());
            (notes.collect(), Form::Notes(result.notes.len()))
        };
        Views {
            shown: Vec::new(),
            answers: texts.into_iter().map(Answer::Text).collect(),
            form,
        }
    }

    /// Looks up a result that did not go through the guard, from its views in the ledger.
    fn given_by_answers(&self, mut views: Vec<AnswerRecord>) -> Result<Views> {
        // An answer that could not be printed stays on record, but its command's cursor goes back.
        if self.record.run.is_some() {
            let is_before_cursor = |range: &Range<u64>| range.end <= self.record.cursor;
            views.retain(|view| ranges_of(view).iter().all(is_before_cursor));
        }

        // In format 1, output that `run` printed moved the cursor and left no answer.
        let was_printed_unrecorded = views.is_empty() && self.record.cursor > 0;
        let has_old_view = views.iter().any(|view| view.shown.is_none());
        let form = if was_printed_unrecorded || has_old_view {
            Form::Unrecorded
        } else {
            Form::Answers(views.len())
        };

        views.sort_by_key(|view| ranges_of(view).first().map(|range| range.start));
        let mut answers = Vec::new();
        for (index, view) in views.iter().enumerate() {
            if answers.len() == MAX_ANSWERS {
                answers.push(Answer::More(views.len() - index));
                break;
            }
            answers.extend(self.answer(view)?);
        }

        let shown: Vec<_> = views.iter().flat_map(ranges_of).cloned().collect();
        let is_one_copy = views.len() == 1 && matches!(answers[..], [Answer::Unchanged { .. }]);
        if is_one_copy && shown.first() == Some(&(0..self.original.bytes(None))) {
            return Ok(self.whole());
        }
        Ok(Views {
            shown,
            answers,
            form,
        })
    }

    /// Returns `None` for a view that was only a receipt.
    fn answer(&self, view: &AnswerRecord) -> Result<Option<Answer>> {
        if let Some(text) = self.store.answer_text(&self.record.id, view)? {
            return Ok(Some(Answer::Text(text)));
        }
        // A view whose text was not stored held the bytes that it showed, and nothing else.
        let ranges = ranges_of(view);
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
            return Ok(None);
        };
        let source = self.original.reader(None);
        Ok(Some(Answer::Unchanged {
            first_line: source.line_at(first.start)?,
            last_line: source.line_at(last.end.saturating_sub(1))?,
        }))
    }

    fn whole(&self) -> Views {
        let all = 0..self.original.bytes(None);
        Views {
            shown: vec![all],
            answers: Vec::new(),
            form: Form::Whole,
        }
    }

    /// Returns what an answer showed, in the offsets of the whole original.
    fn in_whole(&self, shown: &Shown) -> io::Result<Vec<Range<u64>>> {
        let Some(stream) = shown.stream else {
            return Ok(shown.ranges.clone());
        };
        let mut ranges = Vec::new();
        for range in shown.ranges.iter().filter(|range| !range.is_empty()) {
            self.push_in_whole(stream, range.clone(), &mut ranges)?;
        }
        Ok(ranges)
    }

    /// Halves a range of one stream until the other stream does not interrupt its parts.
    fn push_in_whole(
        &self,
        stream: Stream,
        range: Range<u64>,
        ranges: &mut Vec<Range<u64>>,
    ) -> io::Result<()> {
        let start = self.original.offset_in_whole(stream, range.start)?;
        let end = self.original.offset_in_whole(stream, range.end - 1)? + 1;
        if end <= start + length(&range) {
            ranges.push(start..end);
            return Ok(());
        }
        let middle = range.start.midpoint(range.end);
        self.push_in_whole(stream, range.start..middle, ranges)?;
        self.push_in_whole(stream, middle..range.end, ranges)
    }
}

/// The ranges that a view showed. A view always counts in the offsets of the whole original.
fn ranges_of(view: &AnswerRecord) -> &[Range<u64>] {
    match &view.shown {
        Some(shown) => &shown.ranges,
        None => &[],
    }
}
