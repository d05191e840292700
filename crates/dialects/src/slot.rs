//! A slot is the place of a result in a request's body. This module puts other text into one.

use std::ops::Range;

use toolspool_json::quoted;

use crate::parts::PartList;

/// What to send in place of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement<'t> {
    /// This text replaces the result's text. Images and other attachments stay.
    Text(&'t str),
    /// This text replaces the result's text and its attachments.
    Everything(&'t str),
}

impl<'t> Replacement<'t> {
    pub(crate) fn text(self) -> &'t str {
        match self {
            Self::Text(text) | Self::Everything(text) => text,
        }
    }

    pub(crate) fn removes_attachments(self) -> bool {
        matches!(self, Self::Everything(_))
    }
}

/// New text for a span of the body.
pub(crate) struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn new(span: &Range<usize>, text: impl Into<String>) -> Self {
        Self {
            span: span.clone(),
            text: text.into(),
        }
    }
}

/// Where a result lies in the body, and what form its replacement must take.
pub(crate) enum Slot {
    /// The spans of one or more JSON values. The first value becomes the new text as a string, and
    /// the others become empty strings.
    Values(Vec<Range<usize>>),
    /// A span that becomes the new text as a string, between two fixed pieces of JSON.
    Wrapped {
        span: Range<usize>,
        prefix: String,
        suffix: &'static str,
    },
    /// A list that holds both text and attachments.
    Parts(PartList),
    /// A slot for the text, and the span of a separate list of attachments.
    Split {
        text: Box<Slot>,
        attachments: Range<usize>,
    },
}

impl Slot {
    /// Adds to `edits` the changes to `body` that put `replacement` into this slot.
    pub fn fill(&self, body: &str, replacement: Replacement, edits: &mut Vec<Edit>) {
        match self {
            Self::Values(spans) => {
                for (position, span) in spans.iter().enumerate() {
                    let text = if position == 0 {
                        replacement.text()
                    } else {
                        ""
                    };
                    edits.push(Edit::new(span, quoted(text)));
                }
            }
            Self::Wrapped {
                span,
                prefix,
                suffix,
            } => {
                let string = quoted(replacement.text());
                edits.push(Edit::new(span, [prefix, string.as_str(), suffix].concat()));
            }
            Self::Parts(parts) => parts.fill(body, replacement, edits),
            Self::Split { text, attachments } => {
                text.fill(body, replacement, edits);
                if replacement.removes_attachments() {
                    edits.push(Edit::new(attachments, "[]"));
                }
            }
        }
    }
}
