//! The view of a JSON document: a smaller document on one line, then notes on what was cut.
//!
//! One pass surveys the document. The view then reads again only the parts that it shows.

mod choose;
mod document;
mod excerpt;
mod pointer;
mod reader;
mod skim;
pub(crate) mod string;
mod survey;
mod syntax;
mod texts;

use std::io;
use std::ops::Range;

use choose::Detail;
pub(crate) use document::{Document, Node, Shape};
use excerpt::Excerpt;
pub use pointer::{PointerError, pointed};
pub(crate) use reader::{BYTE_ORDER_MARK, Fault, Parsed, Reader};
pub(crate) use survey::Survey;

use crate::render::one_stream;
use crate::{Budget, Kind, Place, Source, Subject, View};

/// The closing note reads a pointer up to this long. For a longer one it reads the top level.
const MAX_CALLED_POINTER: usize = 48;

/// No note with its share of the document is shorter, so bytes can stand in for the limit on lines.
const MIN_CUT_BYTES: usize = 24;

/// A document is fitted this many times at most.
const MAX_FITS: usize = 3;

/// Up to this much other text may follow a document, such as a client's closing lines.
const MAX_TRAILER_BYTES: u64 = 2048;

/// JSON that ends inside a number or a word fails at that token's start, at most this far back.
const MAX_UNFINISHED_BYTES: u64 = 64;

/// Whether `sample` is one JSON value, or the start of one if it is not `complete`.
pub(crate) fn is_json(sample: &[u8], complete: bool) -> bool {
    let end = sample.len() as u64;
    match is_one_value(&sample, 0..end) {
        Ok(is_one) => is_one,
        Err(fault) => !complete && is_cut_short(&fault, end),
    }
}

/// Whether JSON gives way to something else, as when a log starts with a document.
pub(crate) fn is_interrupted(subject: &Subject) -> io::Result<bool> {
    match is_one_value(subject.source, subject.range.clone()) {
        Ok(is_one) => Ok(!is_one),
        Err(Fault::Io(error)) => Err(error),
        Err(Fault::TooDeep) => Ok(false),
        Err(fault) => {
            Ok(!is_cut_short(&fault, subject.range.end) && subject.source.gap().is_none())
        }
    }
}

fn is_one_value(source: &dyn Source, range: Range<u64>) -> Parsed<bool> {
    let mut reader = Reader::new(source, range.clone())?;
    let Some(first @ (b'[' | b'{' | b'"')) = reader.peek()? else {
        return Ok(false);
    };
    let value = reader.skip(0)?;
    if reader.peek()?.is_none() {
        return Ok(true);
    }
    Ok(first != b'"' && is_trailer(&(reader.offset()..range.end), &value))
}

fn is_trailer(rest: &Range<u64>, value: &Range<u64>) -> bool {
    rest.end - rest.start <= MAX_TRAILER_BYTES.min((value.end - value.start) / 8)
}

fn is_cut_short(fault: &Fault, end: u64) -> bool {
    matches!(fault, Fault::Syntax(at) if at + MAX_UNFINISHED_BYTES > end)
}

/// Returns `None` if the subject is not one JSON value, or the budget cannot hold the notes.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    // Pointers count from the stream's first document, so they would be wrong in a later one.
    let start = subject.range.start;
    if start > 0 && start != pointer::document_start(subject.source)? {
        return Ok(None);
    }
    match view(subject, budget) {
        Err(Fault::Io(error)) => Err(error),
        Err(Fault::Syntax(_) | Fault::TooDeep) => Ok(None),
        Ok(view) => Ok(view),
    }
}

/// The document, then the long texts that its strings hold, then whatever follows it.
fn view(subject: &Subject, budget: Budget) -> Parsed<Option<View>> {
    let mut document = Document::survey(subject.source, subject.range.clone())?;
    let rest = subject.part(document.end..subject.range.end);
    if !is_trailer(&rest.range, &document.root.span) {
        return Ok(None);
    }
    let trailer = one_stream(&rest, budget.share(1, 3))?;
    let budget = budget.after(&trailer.text);

    let mut view;
    if let Some(whole) = document.whole(&document.root, budget.less(1, 0).bytes())? {
        view = finish(whole, "");
    } else {
        let texts = texts::find(&mut document, subject)?;
        document.texts = texts.iter().map(|text| text.span.start).collect();
        let share = if texts.is_empty() {
            budget
        } else {
            budget.share(1, 3)
        };
        match cut_view(&mut document, subject, share)? {
            Some(cut) => view = cut,
            None if texts.is_empty() => return Ok(None),
            None => view = View::empty(Kind::Json),
        }
        texts::append(&mut view, &texts, subject, budget)?;
    }
    view.append(trailer);
    Ok(Some(view))
}

fn cut_view(document: &mut Document, subject: &Subject, budget: Budget) -> Parsed<Option<View>> {
    let root = document.root.clone();
    let root_pointer = subject.pointer.unwrap_or_default();
    let closing = |cut: u64, pointer: String| {
        if cut == 0 {
            return String::new();
        }
        let place = Place {
            pointer: Some(pointer),
            ..Place::default()
        };
        subject.closing_note(format_args!("{cut} of {} bytes cut", subject.size()), place)
    };
    let max_pointer = root_pointer.to_owned() + &"/".repeat(MAX_CALLED_POINTER);
    let max_closing = closing(subject.size(), max_pointer);
    let counts = document.counts(budget.share(1, 8));
    let left = budget.after(&max_closing).after(&counts).less(1, 1);

    document.page_bytes = budget.bytes() as u64;
    let mut best = None;
    let mut room = left.bytes();
    for _ in 0..MAX_FITS {
        let Some(excerpt) = choose::fit(document, &root, root_pointer, Detail::Full, room)? else {
            break;
        };
        let Some(spare) = left.bytes().checked_sub(excerpt.cost()) else {
            break;
        };
        if excerpt.notes.lines().count() > left.lines() {
            room = room.min(left.lines() * MIN_CUT_BYTES);
            continue;
        }
        best = Some(excerpt);
        // Shares that were not used up are offered again. A list of repeats has no use for them.
        if !(left.bytes() / 10..left.bytes() * 2 / 3).contains(&spare) {
            break;
        }
        room += spare;
    }

    let Some(excerpt) = best else { return Ok(None) };
    let next = excerpt.next.as_ref().map_or(root_pointer, |it| &it.pointer);
    let mut call = closing(excerpt.cut, next.to_owned());
    if call.len() > max_closing.len() {
        call = closing(excerpt.cut, root_pointer.to_owned());
    }
    Ok(Some(finish(excerpt, &(counts + &call))))
}

fn finish(excerpt: Excerpt, closing_notes: &str) -> View {
    let mut view = View {
        text: [&excerpt.text, "\n", &excerpt.notes, closing_notes].concat(),
        elided: excerpt.cut > 0,
        lossy: excerpt.lossy,
        ..View::empty(Kind::Json)
    };
    for span in excerpt.shown {
        view.show(span);
    }
    view
}
