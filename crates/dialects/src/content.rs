//! Reads the content of a tool result, in the shapes that several APIs share.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use toolspool_json::{Document, Json};

use crate::edit::{PartList, Slot, TextPart, embedded_text, string_of_part};

/// The content of a result, and the way to replace it. See [`crate::ToolResult`] for the fields.
pub(crate) struct Content<'a> {
    pub text: Cow<'a, [u8]>,
    pub canonical: Option<String>,
    pub former_text: Option<Cow<'a, [u8]>>,
    pub has_text_in_blocks: bool,
    pub attachments: Vec<Range<usize>>,
    pub slot: Slot,
}

impl<'a> Content<'a> {
    /// Content that is only `text`.
    pub fn new(text: Cow<'a, [u8]>, slot: Slot) -> Self {
        Self {
            text,
            canonical: None,
            former_text: None,
            has_text_in_blocks: false,
            attachments: Vec::new(),
            slot,
        }
    }

    /// Reads `value`, which is a string or else JSON data.
    pub fn of_data(value: Json<'_, 'a>, slot: Slot) -> Self {
        let mut content = Self::new(value.bytes_or_raw(), slot);
        if !value.is_string() {
            content.canonical = Some(canonical(value));
        }
        content
    }

    /// Reads the member `name` of the object `owner`. The member may be missing, a list of parts or
    /// any other value.
    pub fn of_member(owner: Json<'_, 'a>, name: &str, text_part: TextPart) -> Self {
        let value = owner.get(name);
        if !value.exists() {
            // A replacement becomes a new member, just before the owner's closing brace.
            let closing_brace = owner.span().end - 1;
            let slot = Slot::Wrapped {
                span: closing_brace..closing_brace,
                prefix: format!(",\"{name}\":"),
                suffix: "",
            };
            return Self::new(Cow::default(), slot);
        }
        if value.is_array() {
            return Self::of_parts(value, text_part);
        }

        let text = if value.is_set() {
            value.bytes_or_raw()
        } else {
            Cow::default()
        };
        Self::new(text, Slot::Values(vec![value.span()]))
    }

    fn of_parts(list: Json<'_, 'a>, text_part: TextPart) -> Self {
        let parts = PartList::new(list, text_part);
        let has_embedded_text = parts.has_embedded_text();
        let attachments = parts.attachments();
        let mut content = Self::new(text_of(list), Slot::Parts(parts));
        content.attachments = attachments;

        if has_embedded_text {
            let all_text = join(list.items().flat_map(strings_of_part));
            content.move_text_out_of_blocks(all_text);
        }
        content
    }

    /// Adds the text of `files`, which came beside the content, after its own.
    pub fn add_text_files(&mut self, files: Vec<Vec<u8>>) {
        if files.is_empty() {
            return;
        }
        if let Some(canonical) = self.canonical.take() {
            self.text = Cow::Owned(canonical.into_bytes());
        }
        let files = files.into_iter().map(Cow::Owned);
        let all_text = join(std::iter::once(self.text.clone()).chain(files));
        self.move_text_out_of_blocks(all_text);
    }

    /// Makes `all_text` the text. A store of format 1 knows the result without that of its blocks.
    fn move_text_out_of_blocks(&mut self, all_text: Cow<'a, [u8]>) {
        let own_text = std::mem::replace(&mut self.text, all_text);
        self.former_text.get_or_insert(own_text);
        self.has_text_in_blocks = true;
    }

    /// This content with its slot inside another.
    pub fn map_slot(self, enclose: impl FnOnce(Box<Slot>) -> Slot) -> Self {
        let slot = enclose(Box::new(self.slot));
        Self { slot, ..self }
    }

    /// This content, for a result that may be on record as `former`.
    pub fn formerly(mut self, former: Self) -> Self {
        self.former_text = Some(match former.canonical {
            Some(canonical) => Cow::Owned(canonical.into_bytes()),
            None => former.text,
        });
        let former = Box::new(former.slot);
        self.map_slot(|now| Slot::Reread { now, former })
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

/// Whether a message's content is a string, or has a text part, that is not empty.
pub(crate) fn has_words(content: Json) -> bool {
    content.has_text() || content.items().any(|part| string_of_part(part).has_text())
}

/// The strings among `values`, joined by line feeds.
pub(crate) fn join_strings<'i, 'a>(values: impl Iterator<Item = Json<'i, 'a>>) -> Cow<'a, [u8]> {
    join(values.filter(|value| value.is_string()).map(Json::bytes))
}

fn join<'a>(mut strings: impl Iterator<Item = Cow<'a, [u8]>>) -> Cow<'a, [u8]> {
    let mut text = strings.next().unwrap_or_default();
    for string in strings {
        text.to_mut().push(b'\n');
        text.to_mut().extend_from_slice(&string);
    }
    text
}

/// The text that a model reads in the block `json`, if the block is all text. A document, a search
/// result, a resource and a file in base64 can be.
pub fn text_of_block(json: &str) -> Option<Vec<u8>> {
    let document = Document::strict(json)?;
    let strings = strings_of_part(document.root());
    if strings.is_empty() {
        return None;
    }
    Some(join(strings.into_iter()).into_owned())
}

fn strings_of_part<'a>(part: Json<'_, 'a>) -> Vec<Cow<'a, [u8]>> {
    let string = string_of_part(part);
    if string.is_string() {
        return vec![string.bytes()];
    }
    embedded_text(part).unwrap_or_default()
}

/// `data` with sorted keys and no whitespace, or as it is written if serde_json cannot hold it.
fn canonical(data: Json) -> String {
    // Checking the UTF-8 in one piece is faster than letting serde_json check each string.
    let json = str::from_utf8(data.raw()).unwrap_or_default();
    let Ok(mut value) = serde_json::from_str::<Value>(json) else {
        return json.to_owned();
    };
    value.sort_all_objects();
    value.to_string()
}
