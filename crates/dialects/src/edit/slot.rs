//! A slot is the place of a result in a request's body. This module puts other text into one.

use std::ops::Range;

use toolspool_json::quoted;

use super::{Change, Edit, PartList, TextPart};

/// This stands for an attachment that cannot be removed, because it is not inside its result.
const REMOVED_NOTE: &str = "[This block was withheld with its result.]";

/// The output of a computer call must be an image. This one is a white PNG of 64 by 64 pixels.
const BLANK_SCREENSHOT: &str = concat!(
    r#"{"type":"computer_screenshot","image_url":"data:image/png;base64,"#,
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQAAAACCEkxzAAAAEklEQVR4",
    "2mP4DwUMo4xRBukMAOPT/hAC2mzjAAAAAElFTkSuQmCC",
    r#""}"#
);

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
    /// A slot for the text, and a separate list of attachments. The list cannot hold text, so notes
    /// follow the result's text.
    Split { text: Box<Slot>, list: BlockList },
    /// A result that is one screenshot. A blank one replaces it, and the text goes into a message
    /// that is inserted at `item_end`.
    Screenshot {
        image: Range<usize>,
        item_end: usize,
    },
    /// A result whose client has put attachments after it, where they cannot be removed.
    Followed {
        result: Box<Slot>,
        /// The index of the first of `blocks` among the result's attachments.
        first_index: usize,
        blocks: Vec<Range<usize>>,
        text_part: TextPart,
    },
    /// A result whose text must be a JSON object that starts with `prefix`.
    JsonText { result: Box<Slot>, prefix: String },
    /// A result that may hold text only after these edits.
    Conditional { result: Box<Slot>, edits: Vec<Edit> },
    /// A result that has been read in two ways, each with its slot.
    Reread { now: Box<Slot>, former: Box<Slot> },
}

/// The spans of a list of blocks that stands beside a result's text.
pub(crate) struct BlockList {
    pub span: Range<usize>,
    pub attachments: Vec<Range<usize>>,
    /// The blocks whose text is a part of the result's text.
    pub text_files: Vec<Range<usize>>,
}

/// What a slot is filled in.
#[derive(Clone, Copy)]
pub(crate) struct Original<'a> {
    pub body: &'a str,
    /// The text of the slot's result.
    pub text: &'a [u8],
}

impl Slot {
    /// Adds to `edits` those that make `change` to this slot.
    pub fn fill(&self, original: Original, change: Change, edits: &mut Vec<Edit>) {
        match self {
            Self::Values(spans) => {
                if let (Some(text), [first, others @ ..]) = (change.text, &spans[..]) {
                    edits.push(Edit::new(first, quoted(text)));
                    edits.extend(others.iter().map(|span| Edit::new(span, "\"\"")));
                }
            }
            Self::Wrapped {
                span,
                prefix,
                suffix,
            } => {
                if let Some(text) = change.text {
                    edits.push(Edit::new(span, format!("{prefix}{}{suffix}", quoted(text))));
                }
            }
            Self::Parts(parts) => parts.fill(original.body, change, edits),
            Self::Split { text, list } => {
                let notes = thin_out(original.body, list, change, edits);
                let noted_text = with_notes(original, change, &notes);
                let change = Change {
                    text: noted_text.as_deref().or(change.text),
                    ..change
                };
                text.fill(original, change, edits);
            }
            Self::Screenshot { image, item_end } => {
                if let Some(text) = change.note_for(0).or(change.text) {
                    let text = quoted(&format!("[The screenshot is a blank stand-in.]\n{text}"));
                    let message = format!(r#",{{"role":"user","content":{text}}}"#);
                    edits.push(Edit::new(image, BLANK_SCREENSHOT));
                    edits.push(Edit::insert(*item_end, message));
                }
            }
            Self::Followed {
                result,
                first_index,
                blocks,
                text_part,
            } => {
                result.fill(original, change, edits);
                for (position, block) in blocks.iter().enumerate() {
                    if change.removes_attachments && !change.is_former {
                        edits.push(Edit::new(block, text_part.json(REMOVED_NOTE, "")));
                    } else if let Some(note) = change.note_for(first_index + position) {
                        edits.push(Edit::new(block, text_part.json(note, "")));
                    }
                }
            }
            Self::JsonText { result, prefix } => {
                let text = change
                    .text
                    .map(|text| format!("{prefix}{}}}", quoted(text)));
                let text = text.as_deref();
                result.fill(original, Change { text, ..change }, edits);
            }
            Self::Conditional {
                result,
                edits: conditions,
            } => {
                let count_before = edits.len();
                result.fill(original, change, edits);
                if edits.len() > count_before {
                    edits.extend_from_slice(conditions);
                }
            }
            Self::Reread { now, former } => {
                let slot = if change.is_former { former } else { now };
                slot.fill(original, change, edits);
            }
        }
    }
}

/// Takes from `list` the blocks that `change` replaces, and returns their notes.
fn thin_out<'t>(
    body: &str,
    list: &BlockList,
    change: Change<'t>,
    edits: &mut Vec<Edit>,
) -> Vec<&'t str> {
    let mut remaining = Vec::new();
    let mut notes = Vec::new();
    for (index, span) in list.attachments.iter().enumerate() {
        match change.note_for(index) {
            Some(note) => notes.push(note),
            None if change.removes_attachments => {}
            None => remaining.push(span),
        }
    }
    // Notes are written after the whole text, so they replace the text files too.
    let replaces_text = change.text.is_some() || !notes.is_empty();
    if !replaces_text || !change.removes_text_in_blocks() {
        remaining.extend(&list.text_files);
        remaining.sort_by_key(|span| span.start);
    }

    if remaining.len() < list.attachments.len() + list.text_files.len() {
        let blocks: Vec<&str> = remaining
            .into_iter()
            .map(|span| &body[span.clone()])
            .collect();
        edits.push(Edit::new(&list.span, format!("[{}]", blocks.join(","))));
    }
    notes
}

/// The text that the result is to have, followed by `notes`. It is `None` if there are no notes.
fn with_notes(original: Original, change: Change, notes: &[&str]) -> Option<String> {
    if notes.is_empty() {
        return None;
    }
    let own_text = String::from_utf8_lossy(original.text);
    let text = change.text.unwrap_or(&own_text);
    Some(format!("{text}\n{}", notes.join("\n")))
}
