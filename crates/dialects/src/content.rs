//! Reads the content of a tool result, in the shapes that several APIs share.

use std::borrow::Cow;
use std::ops::Range;

use toolspool_json::Json;

use crate::parts::{PartList, string_of_part};
use crate::slot::Slot;

/// The content of a result, and the way to replace it.
pub(crate) struct Content<'a> {
    pub text: Cow<'a, [u8]>,
    /// The span of each block that is not text.
    pub attachments: Vec<Range<usize>>,
    pub slot: Slot,
}

impl<'a> Content<'a> {
    pub fn without_attachments(text: Cow<'a, [u8]>, slot: Slot) -> Self {
        Self {
            text,
            attachments: Vec::new(),
            slot,
        }
    }

    /// Reads the member `name` of the object `owner`. The member may be missing, a list of parts or
    /// any other value. `text_type` is the `type` that this API gives a text part.
    pub fn of_member(owner: Json<'_, 'a>, name: &str, text_type: &'static str) -> Self {
        let value = owner.get(name);
        if !value.exists() {
            // A replacement becomes a new member, just before the owner's closing brace.
            let closing_brace = owner.span().end - 1;
            let slot = Slot::Wrapped {
                span: closing_brace..closing_brace,
                prefix: format!(",\"{name}\":"),
                suffix: "",
            };
            return Self::without_attachments(Cow::default(), slot);
        }

        if value.is_array() {
            let parts = PartList::new(value, text_type);
            return Self {
                text: text_of(value),
                attachments: parts.attachments(),
                slot: Slot::Parts(parts),
            };
        }

        let text = if value.is_set() {
            value.bytes_or_raw()
        } else {
            Cow::default()
        };
        Self::without_attachments(text, Slot::Values(vec![value.span()]))
    }
}

/// The text of a string, or the text parts of a list joined by line feeds.
pub(crate) fn text_of<'a>(content: Json<'_, 'a>) -> Cow<'a, [u8]> {
    if content.is_array() {
        join_strings(content.items().map(string_of_part))
    } else {
        content.bytes()
    }
}

/// The strings among `values`, joined by line feeds.
pub(crate) fn join_strings<'i, 'a>(values: impl Iterator<Item = Json<'i, 'a>>) -> Cow<'a, [u8]> {
    let mut strings = values.filter(|value| value.is_string()).map(Json::bytes);
    let mut text = strings.next().unwrap_or_default();
    for string in strings {
        text.to_mut().push(b'\n');
        text.to_mut().extend_from_slice(&string);
    }
    text
}
