//! Puts other text in the place of a result, in a shape that the result's API takes.

mod parts;
mod slot;

use std::ops::Range;

pub(crate) use parts::{PartList, TextPart, embedded_text, string_of_part};
pub(crate) use slot::{BlockList, Original, Slot};

/// What to send in place of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement<'t> {
    /// This text replaces the result's text. Images and other attachments stay.
    Text(&'t str),
    /// This text replaces the result's text and its attachments.
    Everything(&'t str),
    /// A part of the result is replaced, and the rest stays.
    Mended {
        /// If there is a text, it replaces the result's text.
        text: Option<&'t str>,
        /// Each note replaces the attachment that has this index.
        notes: &'t [(usize, String)],
    },
    /// [`Self::Text`], for a result that is on record under its
    /// [former text](crate::ToolResult::former_text). It keeps the shape that was first sent.
    FormerText(&'t str),
    /// [`Self::Everything`], for a result that is on record under its former text.
    FormerEverything(&'t str),
}

/// A [`Replacement`], as the separate things that it asks of a slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change<'t> {
    pub text: Option<&'t str>,
    pub removes_attachments: bool,
    pub notes: &'t [(usize, String)],
    pub is_former: bool,
}

impl<'t> From<Replacement<'t>> for Change<'t> {
    fn from(replacement: Replacement<'t>) -> Self {
        use Replacement::{Everything, FormerEverything, FormerText, Mended, Text};

        match replacement {
            Mended { text, notes } => Self {
                text,
                notes,
                ..Self::default()
            },
            Text(text) | Everything(text) | FormerText(text) | FormerEverything(text) => Self {
                text: Some(text),
                removes_attachments: matches!(replacement, Everything(_) | FormerEverything(_)),
                notes: &[],
                is_former: matches!(replacement, FormerText(_) | FormerEverything(_)),
            },
        }
    }
}

impl<'t> Change<'t> {
    /// Whether new text replaces the blocks that hold text too. A view in a store of format 1 does not
    /// cover those.
    fn removes_text_in_blocks(self) -> bool {
        self.removes_attachments || !self.is_former
    }

    /// The note that replaces the attachment at `index`, if one does.
    fn note_for(self, index: usize) -> Option<&'t str> {
        let (_, note) = self.notes.iter().find(|(noted, _)| *noted == index)?;
        Some(note)
    }
}

/// New text for a span of the body.
#[derive(Clone)]
pub(crate) struct Edit {
    span: Range<usize>,
    text: String,
}

impl Edit {
    pub fn new(span: &Range<usize>, text: impl Into<String>) -> Self {
        Self {
            span: span.clone(),
            text: text.into(),
        }
    }

    pub fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self::new(&(offset..offset), text)
    }
}

/// `body` with `edits` made. Of two edits to one span, the earlier one is made: the former shape of
/// a result can cover the results that follow it.
pub(crate) fn apply(body: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| edit.span.start);
    let mut pieces = Vec::new();
    let mut position = 0;
    for edit in &edits {
        if edit.span.start < position {
            continue;
        }
        pieces.push(&body[position..edit.span.start]);
        pieces.push(&edit.text);
        position = edit.span.end;
    }
    pieces.push(&body[position..]);
    pieces.concat()
}
