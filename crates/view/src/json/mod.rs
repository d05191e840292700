//! The view of a JSON document: a smaller document on one line, then notes on what was cut, by pointer.
//!
//! One pass surveys the document. The view then reads again only the parts that it shows.

mod choose;
mod document;
mod excerpt;
mod pointer;
mod reader;
mod string;
mod survey;

use std::io;
use std::ops::Range;

use choose::Detail;
use document::Document;
use excerpt::Excerpt;
pub use pointer::{PointerError, pointed};
pub(crate) use reader::{BYTE_ORDER_MARK, Fault, Reader};
pub(crate) use survey::Survey;

use crate::{Budget, Kind, Place, Source, Subject, View};

/// The closing note reads a pointer up to this long. For a longer one it reads the top level.
const LONGEST_CALLED_POINTER: usize = 48;

/// No note with its share of the document is shorter, so bytes can stand in for the limit on lines.
const SHORTEST_CUT: usize = 24;

/// Whether `sample` is one JSON value, or the start of one if it is not `complete`.
pub(crate) fn is_json(sample: &[u8], complete: bool) -> bool {
    let end = sample.len() as u64;
    is_one_value(&sample, 0..end).unwrap_or_else(|fault| !complete && is_cut_short(&fault, end))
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

fn is_one_value(source: &dyn Source, range: Range<u64>) -> Result<bool, Fault> {
    let mut reader = Reader::new(source, range)?;
    if !matches!(reader.peek()?, Some(b'[' | b'{' | b'"')) {
        return Ok(false);
    }
    reader.skip(0)?;
    Ok(reader.peek()?.is_none())
}

/// JSON that ends inside a number or a word fails at that token's start.
fn is_cut_short(fault: &Fault, end: u64) -> bool {
    matches!(fault, Fault::Syntax(at) if at + 64 > end)
}

/// `None` if the subject is not one JSON value, or the budget cannot hold the notes.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    // Pointers count from the start of the stream, so they would be wrong in a later stretch.
    if subject.range.start > 0 {
        return Ok(None);
    }
    match view(subject, budget) {
        Err(Fault::Io(error)) => Err(error),
        Err(Fault::Syntax(_) | Fault::TooDeep) => Ok(None),
        Ok(view) => Ok(view),
    }
}

fn view(subject: &Subject, budget: Budget) -> Result<Option<View>, Fault> {
    let mut document = Document::survey(subject.source, subject.range.clone())?;
    let root = document.root.clone();
    if let Some(whole) = choose::whole(&document, &root, budget.less(1, 0).bytes())? {
        return Ok(Some(finish(whole, "")));
    }

    let closing = |cut: u64, pointer: String| {
        let place = Place {
            pointer: Some(pointer),
            ..Place::default()
        };
        subject.closing_note(format_args!("{cut} of {} bytes cut", subject.size()), place)
    };
    let longest_closing = closing(subject.size(), "/".repeat(LONGEST_CALLED_POINTER));
    let counts = document.fields().counts(budget.share(1, 8));
    let left = budget.after(&longest_closing).after(&counts).less(1, 1);
    // Nearly always the bytes run out before the lines do.
    for room in [left.bytes(), left.bytes().min(left.lines() * SHORTEST_CUT)] {
        let Some(mut excerpt) = choose::fit(&mut document, &root, "", Detail::Full, room)? else {
            break;
        };
        if excerpt.notes.lines().count() <= left.lines() {
            let called = excerpt
                .widest
                .take()
                .map(|(_, pointer)| closing(excerpt.cut, pointer));
            let called = called.filter(|note| note.len() <= longest_closing.len());
            let notes = counts + &called.unwrap_or_else(|| closing(excerpt.cut, String::new()));
            return Ok(Some(finish(excerpt, &notes)));
        }
    }
    Ok(None)
}

fn finish(excerpt: Excerpt, closing_notes: &str) -> View {
    let text = [&excerpt.text, "\n", &excerpt.notes, closing_notes].concat();
    let mut view = View {
        text,
        elided: excerpt.cut > 0,
        lossy: excerpt.lossy,
        ..View::empty(Kind::Json)
    };
    excerpt.shown.into_iter().for_each(|span| view.show(span));
    view
}
