//! Replaces the text of a result whose content is a list of typed parts.
//!
//! The first text part takes the new text, and is called the target. The other text parts are
//! removed, and so are the attachments if the replacement asks for that.

use std::ops::Range;

use toolspool_json::{Json, quoted};

use crate::slot::{Edit, Replacement};

/// A client puts one of these members on a part to say where its prompt cache ends. When that part
/// is removed, the marker moves to the part with the new text.
const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// A part of this type has no content, and brings a deferred tool into the context. It always
/// stays.
const TOOL_REFERENCE: &str = "tool_reference";

/// The spans of a list of parts.
pub(crate) struct PartList {
    span: Range<usize>,
    parts: Vec<Part>,
    /// The `type` that this API gives a text part.
    text_type: &'static str,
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
    /// The name of each cache marker on the part, and the span of its value.
    markers: Vec<(&'static str, Range<usize>)>,
}

#[derive(PartialEq)]
enum PartKind {
    Target,
    LaterText,
    Attachment,
    ToolReference,
}

/// The string of a text part. A bare string in the list counts as a text part too.
pub(crate) fn string_of_part<'i, 'a>(part: Json<'i, 'a>) -> Json<'i, 'a> {
    if part.is_string() {
        part
    } else {
        part.get("text")
    }
}

impl PartList {
    pub fn new(list: Json, text_type: &'static str) -> Self {
        let mut parts = Vec::new();
        let mut target = None;
        for (position, part) in list.items().enumerate() {
            let string = string_of_part(part);
            let kind = if string.is_string() && target.is_none() {
                let string = string.span();
                target = Some(Target { position, string });
                PartKind::Target
            } else if string.is_string() {
                PartKind::LaterText
            } else if part.get("type").is(TOOL_REFERENCE) {
                PartKind::ToolReference
            } else {
                PartKind::Attachment
            };
            parts.push(Part::new(part, kind));
        }
        Self {
            span: list.span(),
            parts,
            text_type,
            target,
        }
    }

    /// The span of each attachment.
    pub fn attachments(&self) -> Vec<Range<usize>> {
        self.parts
            .iter()
            .filter(|part| part.kind == PartKind::Attachment)
            .map(|part| part.span.clone())
            .collect()
    }

    /// Adds to `edits` the changes to `body` that put `replacement` into this list.
    pub fn fill(&self, body: &str, replacement: Replacement, edits: &mut Vec<Edit>) {
        let Some(target) = &self.target else {
            let list = self.with_new_text_part(body, replacement);
            edits.push(Edit::new(&self.span, list));
            return;
        };

        for (position, part) in self.parts.iter().enumerate() {
            if !part.is_removed_by(replacement) {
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

        let mut text = quoted(replacement.text());
        // A bare string cannot have members, so it cannot take a marker.
        let is_bare_string = self.parts[target.position].span == target.string;
        if !is_bare_string {
            text += &self.moved_markers(body, replacement);
        }
        edits.push(Edit::new(&target.string, text));
    }

    /// The JSON of a list that has a new text part, followed by the parts that stay.
    fn with_new_text_part(&self, body: &str, replacement: Replacement) -> String {
        let text_type = self.text_type;
        let text = quoted(replacement.text());
        let markers = self.moved_markers(body, replacement);
        let mut list = format!(r#"[{{"type":"{text_type}","text":{text}{markers}}}"#);

        for part in &self.parts {
            if !part.is_removed_by(replacement) {
                list.push(',');
                list.push_str(&body[part.span.clone()]);
            }
        }
        list.push(']');
        list
    }

    /// The members to write after the new text, each with a comma before it. For each marker that
    /// the target does not have already, the value comes from the last removed part that has one.
    fn moved_markers(&self, body: &str, replacement: Replacement) -> String {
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
                .filter(|part| part.is_removed_by(replacement))
                .find_map(|part| part.marker(name));
            if let Some(value) = last_value {
                members += &format!(",\"{name}\":{}", &body[value]);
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

    fn is_removed_by(&self, replacement: Replacement) -> bool {
        match self.kind {
            PartKind::Target | PartKind::ToolReference => false,
            PartKind::LaterText => true,
            PartKind::Attachment => replacement.removes_attachments(),
        }
    }

    /// The span of the value of the cache marker `name`, if the part has that marker.
    fn marker(&self, name: &str) -> Option<Range<usize>> {
        let (_, value) = self.markers.iter().find(|(marker, _)| *marker == name)?;
        Some(value.clone())
    }
}
