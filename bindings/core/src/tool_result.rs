//! A tool's result as a caller gives it, and what is sent in its place.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::Value;
use serde_json::value::RawValue;
use toolspool_dialects::text_of_block;
use toolspool_guard::{self as guard, Form};

/// The text is read as bytes, because both languages allow half a surrogate pair in a string.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    call_id: String,
    tool: String,
    text: ByteBuf,
    #[serde(default)]
    is_json: bool,
    #[serde(default)]
    attachments: Vec<Box<RawValue>>,
    #[serde(default)]
    failed: bool,
}

/// A result in which each block that is all text, such as a text file, is a part of the text.
#[derive(Deserialize)]
#[serde(from = "Given")]
pub(crate) struct ToolResult {
    given: Given,
    canonical: Option<String>,
    /// The indexes of the given attachments that are not text.
    media: Vec<usize>,
}

/// One piece of what is sent in a result's place.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Part {
    Text(String),
    /// The index of one of the result's own attachments.
    Attachment(usize),
}

impl From<Given> for ToolResult {
    fn from(mut given: Given) -> Self {
        let mut canonical = canonical_json(&given);
        let mut media = Vec::new();
        for (index, block) in given.attachments.iter().enumerate() {
            let Some(text) = text_of_block(block.get()) else {
                media.push(index);
                continue;
            };
            // Data with a text after it is no longer data, but its order must still not matter.
            if let Some(data) = canonical.take() {
                given.text = ByteBuf::from(data);
            }
            if !given.text.is_empty() {
                given.text.push(b'\n');
            }
            given.text.extend(text);
        }
        Self {
            given,
            canonical,
            media,
        }
    }
}

impl ToolResult {
    /// The JSON of each block that is not text.
    pub fn attachments(&self) -> Vec<&str> {
        let blocks = &self.given.attachments;
        self.media
            .iter()
            .map(|&index| blocks[index].get())
            .collect()
    }

    /// The result as the guard borrows it, given its [`Self::attachments`].
    pub fn for_guard<'a>(&'a self, attachments: &'a [&'a str]) -> guard::ToolResult<'a> {
        let given = &self.given;
        guard::ToolResult {
            call_id: &given.call_id,
            tool: &given.tool,
            text: &given.text,
            canonical: self.canonical.as_deref(),
            has_text_in_blocks: self.media.len() < given.attachments.len(),
            attachments,
            failed: given.failed,
            ..guard::ToolResult::default()
        }
    }

    /// What is sent if the result has this form, or `None` if it goes as it is.
    pub fn parts_in(&self, form: &Form) -> Option<Vec<Part>> {
        let (view, notes) = match form {
            Form::Whole => return None,
            Form::Stub(stub) => return Some(vec![Part::Text(stub.clone())]),
            Form::View(view) => (Some(view), &[][..]),
            Form::Mended { view, notes } => (view.as_ref(), &notes[..]),
        };

        let mut parts = Vec::new();
        let text = view.cloned().unwrap_or_else(|| text_of(&self.given.text));
        if !text.is_empty() {
            parts.push(Part::Text(text));
        }
        for (position, &index) in self.media.iter().enumerate() {
            parts.push(match notes.iter().find(|(noted, _)| *noted == position) {
                Some((_, note)) => Part::Text(note.clone()),
                None => Part::Attachment(index),
            });
        }
        Some(parts)
    }
}

/// Data with its keys sorted. A database that holds the history may have put them in any order.
fn canonical_json(result: &Given) -> Option<String> {
    if !result.is_json {
        return None;
    }
    let mut data: Value = serde_json::from_slice(&result.text).ok()?;
    data.sort_all_objects();
    Some(data.to_string())
}

pub(crate) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
