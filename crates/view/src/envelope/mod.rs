//! Looks through what surrounds or disguises an output, before any kind sees it.
//!
//! An envelope is opened, what it holds is viewed like any other output, and the spans of that view
//! are translated back. A read opens the same envelopes, so the calls in the notes stay right.

mod extract;
pub(crate) mod header;
mod html;
mod notebook;
mod repairs;
mod screen;

use std::io;

pub use extract::plain_text;
pub(crate) use extract::without_gutter;
use extract::{Extract, Removed};

use crate::decoded::{Decoded, Encoding, utf16_of};
use crate::kind::Structure;
use crate::outline::Outline;
use crate::render::one_stream;
use crate::text::clean::as_plain;
use crate::{Budget, Kind, Place, Subject, View, document, note};

/// The markup of a page follows its text only if this much room is left for it.
const MIN_MARKUP_BYTES: usize = 512;

pub(crate) enum Envelope {
    Utf16(Encoding),
    /// The output is read best as this text, which was made from it.
    Text(Extract),
    /// Some lines come before the output proper, which starts at `body`.
    Header {
        body: u64,
        structure: Structure,
    },
}

impl Envelope {
    /// Finds the outermost envelope of `subject`. Plain text that fits has none.
    pub fn of(subject: &Subject, budget: Budget) -> io::Result<Option<Envelope>> {
        let is_original = !subject.is_plain && subject.pointer.is_none();
        if is_original && let Some(encoding) = utf16_of(subject.source)? {
            return Ok(Some(Envelope::Utf16(encoding)));
        }

        let may_fit = subject.size() <= budget.bytes() as u64;
        if may_fit {
            let bytes = subject.start(budget.bytes())?;
            if budget.holds(&bytes) && as_plain(&bytes).is_some() {
                return Ok(None);
            }
        }
        if !subject.is_plain
            && let Some(extract) = Extract::of_range(subject.source, subject.range.clone())?
            && (!may_fit || extract.removed.is_unreadable())
        {
            return Ok(Some(Envelope::Text(extract)));
        }
        if may_fit || subject.range.start > 0 {
            return Ok(None);
        }
        let header = header::find(subject.source, subject.range.end)?;
        Ok(header.map(|(body, structure)| Envelope::Header { body, structure }))
    }

    /// Returns `None` if the content is not what its start suggested.
    pub fn render(self, subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
        match self {
            Envelope::Utf16(encoding) => render_utf16(subject, budget, encoding).map(Some),
            Envelope::Text(extract) => render_text(subject, budget, &extract).map(Some),
            Envelope::Header { body, structure } => render_body(subject, budget, body, structure),
        }
    }
}

fn render_utf16(subject: &Subject, budget: Budget, encoding: Encoding) -> io::Result<View> {
    let text = Decoded::utf16(subject.source, encoding)?;
    let inner = Subject {
        source: &text,
        range: text.offset_of(subject.range.start)?..text.offset_of(subject.range.end)?,
        ..subject.clone()
    };
    let mut view = one_stream(&inner, budget)?;
    view.lossy |= text.lossy;
    for span in &mut view.shown {
        *span = text.in_parent(span.clone())?;
    }
    Ok(view)
}

fn render_text(subject: &Subject, budget: Budget, extract: &Extract) -> io::Result<View> {
    let inner = Subject {
        source: &extract.text,
        range: extract.range_of(&subject.range),
        is_plain: true,
        ..subject.clone()
    };
    let original = Place {
        offset: Some(subject.range.start),
        ..Place::default()
    };
    let removed = &extract.removed;
    let note_if_whole = subject.closing_note(removed, original);
    let note_if_cut = note(format_args!("{removed}; notes count in the plain text"));
    let room = budget.less(note_if_whole.len().max(note_if_cut.len()) + 1, 1);

    let markup_kind = match removed {
        Removed::Tags => Some(Kind::Html),
        Removed::CellData => Some(Kind::Notebook),
        _ => None,
    };
    let fits = room.holds(&extract.text) || inner.range.is_empty();
    let mut view = match markup_kind {
        // A page about errors is not a log.
        Some(_) if !fits => render_document(&inner, room)?,
        _ => one_stream(&inner, room)?,
    };
    view.kind = markup_kind.unwrap_or(view.kind);
    view.lossy |= extract.lossy;
    for span in std::mem::take(&mut view.shown) {
        view.shown.extend(extract.in_parent(span));
    }

    let is_cut = view.elided;
    view.append(View {
        text: if is_cut { note_if_cut } else { note_if_whole },
        elided: *removed != Removed::CarriageReturns,
        ..View::empty(view.kind)
    });

    // A page that a script draws has next to no text, and then its markup is all there is to read.
    let left = budget.after(&view.text).less(extract.text.len(), 0);
    let markup_room = left.share(1, 4);
    if view.kind == Kind::Html && !is_cut && markup_room.bytes() >= MIN_MARKUP_BYTES {
        view.append(render_document(subject, markup_room)?);
    }
    Ok(view)
}

fn render_document(subject: &Subject, budget: Budget) -> io::Result<View> {
    let outline = Outline::read(subject.source, subject.range.clone())?;
    document::render(subject, &outline, budget)
}

/// The header gets up to a quarter of the budget, and the body gets the rest.
fn render_body(
    subject: &Subject,
    budget: Budget,
    body: u64,
    structure: Structure,
) -> io::Result<Option<View>> {
    let mut view = one_stream(&subject.part(0..body), budget.share(1, 4))?;
    let room = budget.after(&view.text).less(1, 0);
    let Some(body) = structure.render(&subject.part(body..subject.range.end), room)? else {
        return Ok(None);
    };
    view.kind = body.kind;
    view.append(body);
    Ok(Some(view))
}
