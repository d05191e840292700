//! Long texts inside JSON strings, such as a job's log or a file. Each gets a view of its own kind.

use std::io;
use std::ops::Range;

use super::document::{Document, Node, Shape};
use super::excerpt::spelled;
use super::reader::Parsed;
use super::{is_json, string};
use crate::decoded::{Decoded, Encoding};
use crate::render::one_stream;
use crate::{Budget, Source, Subject, View, note};

/// A text is at least this part of its document, so a document has at most this many.
const MAX_TEXTS: u64 = 6;

/// Texts are looked for among this many members of each array or object.
const MAX_MEMBERS: u64 = 64;

/// This much of a string shows whether it holds lines or JSON.
const SAMPLE_BYTES: u64 = 4096;

pub(super) struct Text {
    pointer: String,
    /// The string with its quotes.
    pub span: Range<u64>,
}

/// The texts that make up most of the document, the smallest first.
pub(super) fn find(document: &mut Document, subject: &Subject) -> Parsed<Vec<Text>> {
    let mut texts = Vec::new();
    // Only one level of strings is opened, which keeps time linear.
    if subject.pointer.is_none() {
        let root = document.root.clone();
        collect(document, &root, String::new(), &mut texts)?;
    }
    let size = |text: &Text| text.span.end - text.span.start;
    if texts.iter().map(size).sum::<u64>() * 2 < document.root.size() {
        texts.clear();
    }
    texts.sort_by_key(size);
    Ok(texts)
}

fn collect(
    document: &mut Document,
    node: &Node,
    pointer: String,
    texts: &mut Vec<Text>,
) -> Parsed<()> {
    if node.size() * MAX_TEXTS < document.root.size() {
        return Ok(());
    }
    match node.shape {
        Shape::Atom => {}
        Shape::String => {
            let end = (node.span.end - 1).min(node.span.start + SAMPLE_BYTES);
            let (sample, _) =
                string::decode(&document.bytes(node.span.start + 1..end)?, usize::MAX);
            if sample.contains(&b'\n') || is_json(&sample, false) && !pointer.is_empty() {
                let span = node.span.clone();
                texts.push(Text { pointer, span });
            }
        }
        Shape::Array | Shape::Object => {
            for member in document.members(node, MAX_MEMBERS)?.listed {
                collect(document, &member.value, member.pointer(&pointer), texts)?;
            }
        }
    }
    Ok(())
}

/// Appends a view of each text, in equal shares of what `view` leaves of `budget`.
pub(super) fn append(
    view: &mut View,
    texts: &[Text],
    subject: &Subject,
    budget: Budget,
) -> io::Result<()> {
    for (index, Text { pointer, span }) in texts.iter().enumerate() {
        let heading = note(format_args!("{}: its text follows", spelled(pointer)));
        let share = budget.after(&view.text).share(1, texts.len() - index);

        let inside = span.start + 1..span.end - 1;
        let text = Decoded::new(subject.source, inside, Encoding::JsonString)?;
        let inner = Subject {
            source: &text,
            range: 0..text.len(),
            pointer: Some(pointer),
            is_plain: false,
            ..subject.clone()
        };
        let mut part = one_stream(&inner, share.after(&heading).less(1, 0))?;
        for span in &mut part.shown {
            *span = text.in_parent(span.clone())?;
        }
        part.text.insert_str(0, &heading);
        view.append(part);
        if !view.text.ends_with('\n') {
            view.text.push('\n');
        }
        // The document no longer stands as it was, even if all of its text is there.
        view.elided = true;
    }
    Ok(())
}
