//! Replaces the text of a result whose content is a list of typed parts.
//!
//! The first text part takes the new text, and is called the target. The other parts that hold text
//! are removed. An attachment stays, is removed, or gives its place to a note.

use std::borrow::Cow;
use std::ops::Range;

use toolspool_json::{Json, quoted};

use super::{Change, Edit};
use crate::blocks::{CACHE_MARKERS, text_file};

/// How an API spells a part that holds text.
#[derive(Clone, Copy)]
pub(crate) enum TextPart {
    /// The part has this `type`.
    Typed(&'static str),
    /// The part has no `type`.
    Untyped,
}

/// The spans of a list of parts.
pub(crate) struct PartList {
    span: Range<usize>,
    parts: Vec<Part>,
    text_part: TextPart,
    /// This is `None` if the list has no text part.
    target: Option<Target>,
}

/// The first text part of a list.
struct Target {
    position: usize,
    /// The span of the part's string.
    string: Range<usize>,
}

struct Part {
    span: Range<usize>,
    kind: PartKind,
    /// The name of each cache marker on the part, and the span of its value. When the part is
    /// removed, its markers move to the part with the new text.
    markers: Vec<(&'static str, Range<usize>)>,
}

#[derive(PartialEq)]
enum PartKind {
    Target,
    LaterText,
    /// A document, a file, a search result or a resource that is all text.
    EmbeddedText,
    /// The attachment that has this index in its result.
    Attachment(usize),
}

impl TextPart {
    /// The JSON of a part with `text`. Each of the further `members` has a comma before it.
    pub fn json(self, text: &str, members: &str) -> String {
        let text = quoted(text);
        match self {
            Self::Typed(name) => format!(r#"{{"type":"{name}","text":{text}{members}}}"#),
            Self::Untyped => format!(r#"{{"text":{text}{members}}}"#),
        }
    }
}

/// The string of a text part. A bare string in the list counts as a text part too.
pub(crate) fn string_of_part<'i, 'a>(part: Json<'i, 'a>) -> Json<'i, 'a> {
    if part.is_string() {
        part
    } else {
        part.get("text")
    }
}

/// The strings that a model reads in a document, a file, a search result or a resource: its title and
/// its origin, and then its text. Returns `None` for any other part, and for one that is not all text.
pub(crate) fn embedded_text<'a>(part: Json<'_, 'a>) -> Option<Vec<Cow<'a, [u8]>>> {
    let source = part.get("source");
    let resource = part.get("resource");
    let (origin, content) = match &*part.get("type").bytes() {
        b"document" if source.get("type").is("text") => (part.get("context"), source.get("data")),
        b"document" => (part.get("context"), source.get("content")),
        b"search_result" => (source, part.get("content")),
        b"resource" => (resource.get("uri"), resource.get("text")),
        b"file" | b"input_file" => (part.get("file").or(part).get("filename"), Json::ABSENT),
        _ => return None,
    };

    let headings = [part.get("title"), origin].into_iter();
    let mut strings: Vec<_> = headings
        .filter(|heading| heading.has_text())
        .map(Json::bytes)
        .collect();
    if content.is_string() {
        strings.push(content.bytes());
    } else if content.is_array() {
        for string in content.items().map(string_of_part) {
            if !string.is_string() {
                return None;
            }
            strings.push(string.bytes());
        }
    } else {
        strings.push(Cow::Owned(text_file(part)?));
    }
    Some(strings)
}

impl PartList {
    pub fn new(list: Json, text_part: TextPart) -> Self {
        let mut parts = Vec::new();
        let mut target = None;
        let mut attachment_count = 0;
        for (position, part) in list.items().enumerate() {
            let string = string_of_part(part);
            let kind = if string.is_string() && target.is_none() {
                let string = string.span();
                target = Some(Target { position, string });
                PartKind::Target
            } else if string.is_string() {
                PartKind::LaterText
            } else if embedded_text(part).is_some() {
                PartKind::EmbeddedText
            } else {
                attachment_count += 1;
                PartKind::Attachment(attachment_count - 1)
            };
            parts.push(Part::new(part, kind));
        }
        Self {
            span: list.span(),
            parts,
            text_part,
            target,
        }
    }

    /// The span of each attachment.
    pub fn attachments(&self) -> Vec<Range<usize>> {
        self.parts
            .iter()
            .filter(|part| matches!(part.kind, PartKind::Attachment(_)))
            .map(|part| part.span.clone())
            .collect()
    }

    pub fn has_embedded_text(&self) -> bool {
        let mut kinds = self.parts.iter().map(|part| &part.kind);
        kinds.any(|kind| *kind == PartKind::EmbeddedText)
    }

    /// Adds to `edits` those that make `change` to this list in `body`.
    pub fn fill(&self, body: &str, change: Change, edits: &mut Vec<Edit>) {
        if let Some(text) = change.text {
            let Some(target) = &self.target else {
                let list = self.with_new_text_part(body, text, change);
                edits.push(Edit::new(&self.span, list));
                return;
            };
            self.replace_text(body, target, text, change, edits);
        }

        for part in &self.parts {
            if let Some(note) = self.note_part(body, part, change) {
                edits.push(Edit::new(&part.span, note));
            }
        }
    }

    fn replace_text(
        &self,
        body: &str,
        target: &Target,
        text: &str,
        change: Change,
        edits: &mut Vec<Edit>,
    ) {
        for (position, part) in self.parts.iter().enumerate() {
            if !part.is_removed_by(change) {
                continue;
            }
            // A part is removed together with the comma on the side that faces the target.
            let span = if position < target.position {
                part.span.start..self.parts[position + 1].span.start
            } else {
                self.parts[position - 1].span.end..part.span.end
            };
            edits.push(Edit::new(&span, ""));
        }

        let mut text = quoted(text);
        // A bare string cannot have members, so it cannot take a marker.
        let is_bare_string = self.parts[target.position].span == target.string;
        if !is_bare_string {
            text += &self.moved_markers(body, change);
        }
        edits.push(Edit::new(&target.string, text));
    }

    /// The JSON of a list that has a new text part, followed by the parts that stay.
    fn with_new_text_part(&self, body: &str, text: &str, change: Change) -> String {
        let markers = self.moved_markers(body, change);
        let mut list = format!("[{}", self.text_part.json(text, &markers));

        for part in &self.parts {
            if !part.is_removed_by(change) {
                let note = self.note_part(body, part, change);
                list.push(',');
                list.push_str(note.as_deref().unwrap_or(&body[part.span.clone()]));
            }
        }
        list.push(']');
        list
    }

    /// The JSON of the text part that `change` puts in the place of `part`, if it has a note for it.
    fn note_part(&self, body: &str, part: &Part, change: Change) -> Option<String> {
        let PartKind::Attachment(index) = part.kind else {
            return None;
        };
        let note = change.note_for(index)?;
        let markers = part.markers.iter();
        let members: String = markers
            .map(|(name, value)| member(name, &body[value.clone()]))
            .collect();
        Some(self.text_part.json(note, &members))
    }

    /// The members to write after the new text. For each marker that the target does not have
    /// already, the value comes from the last removed part that has one.
    fn moved_markers(&self, body: &str, change: Change) -> String {
        let mut members = String::new();
        for name in CACHE_MARKERS {
            if let Some(target) = &self.target
                && self.parts[target.position].marker(name).is_some()
            {
                continue;
            }
            let last_value = self
                .parts
                .iter()
                .rev()
                .filter(|part| part.is_removed_by(change))
                .find_map(|part| part.marker(name));
            if let Some(value) = last_value {
                members += &member(name, &body[value]);
            }
        }
        members
    }
}

impl Part {
    fn new(part: Json, kind: PartKind) -> Self {
        let mut markers = Vec::new();
        for name in CACHE_MARKERS {
            let value = part.get(name);
            if value.is_set() {
                markers.push((name, value.span()));
            }
        }
        Self {
            span: part.span(),
            kind,
            markers,
        }
    }

    /// Whether the part goes when `change` replaces the text.
    fn is_removed_by(&self, change: Change) -> bool {
        match self.kind {
            PartKind::Target => false,
            PartKind::LaterText => true,
            PartKind::EmbeddedText => change.removes_text_in_blocks(),
            PartKind::Attachment(_) => change.removes_attachments,
        }
    }

    /// The span of the value of the cache marker `name`, if the part has that marker.
    fn marker(&self, name: &str) -> Option<Range<usize>> {
        let (_, value) = self.markers.iter().find(|(marker, _)| *marker == name)?;
        Some(value.clone())
    }
}

/// A member of an object, with a comma before it.
fn member(name: &str, value: &str) -> String {
    format!(",\"{name}\":{value}")
}
