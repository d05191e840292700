//! Where a result lies in a request, and how other text takes its place.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::{Json, quoted};

/// A client puts these on a part to say where its prompt cache ends. They outlive the part.
const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

/// This part says nothing itself, and brings a deferred tool into the context.
const TOOL_REFERENCE: &str = "tool_reference";

/// New bytes for a span of the request.
pub(crate) type Edit = (Range<usize>, String);

/// What to send in place of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement<'t> {
    /// In place of its text. Images and other blocks stay.
    Text(&'t str),
    /// In place of its text and its attachments.
    Everything(&'t str),
}

/// The content of a result, and the way to replace it.
pub(crate) struct Content<'a> {
    pub text: Cow<'a, [u8]>,
    /// The JSON of each block that is not text.
    pub attachments: Vec<&'a str>,
    pub slot: Slot,
}

pub(crate) enum Slot {
    /// Each is a JSON value. The first takes the new text as a string, and the others become empty strings.
    Strings(Vec<Range<usize>>),
    /// A span that becomes the new text as a string, between two pieces of JSON.
    Framed {
        span: Range<usize>,
        before: String,
        after: &'static str,
    },
    /// A list of typed parts, in which text parts have the type `text_type`.
    Parts {
        list: Range<usize>,
        parts: Vec<Part>,
        text_type: &'static str,
    },
    /// A slot for the text, and apart from it a list of attachments.
    Beside {
        text: Box<Slot>,
        attachments: Range<usize>,
    },
}

pub(crate) struct Part {
    span: Range<usize>,
    kind: PartKind,
    markers: Vec<(&'static str, Range<usize>)>,
}

enum PartKind {
    /// With the span of its string.
    Text(Range<usize>),
    Attachment,
    ToolReference,
}

impl<'a> Content<'a> {
    /// The member `name` of `owner`: a string, a list of parts, or nothing. Text parts are joined by line feeds.
    pub fn of_member(owner: Json<'_, 'a>, name: &str, text_type: &'static str) -> Self {
        let value = owner.get(name);
        if !value.exists() {
            let brace = owner.span().end - 1;
            let slot = Slot::Framed {
                span: brace..brace,
                before: format!(",\"{name}\":"),
                after: "",
            };
            return Self {
                text: Cow::default(),
                attachments: Vec::new(),
                slot,
            };
        }
        if !value.is_array() {
            let text = if value.is_string() || !value.is_set() {
                value.bytes()
            } else {
                value.raw().as_bytes().into()
            };
            return Self {
                text,
                attachments: Vec::new(),
                slot: Slot::Strings(vec![value.span()]),
            };
        }
        let (mut attachments, mut parts) = (Vec::new(), Vec::new());
        for part in value.items() {
            let text = text_in(part);
            let kind = if text.is_string() {
                PartKind::Text(text.span())
            } else if part.get("type").is(TOOL_REFERENCE) {
                PartKind::ToolReference
            } else {
                attachments.push(part.raw());
                PartKind::Attachment
            };
            let markers = CACHE_MARKERS
                .into_iter()
                .filter(|name| part.get(name).is_set());
            parts.push(Part {
                span: part.span(),
                kind,
                markers: markers.map(|name| (name, part.get(name).span())).collect(),
            });
        }
        Self {
            text: text_of(value),
            attachments,
            slot: Slot::Parts {
                list: value.span(),
                parts,
                text_type,
            },
        }
    }
}

/// The text of a string, or of a list of parts.
pub(crate) fn text_of<'a>(content: Json<'_, 'a>) -> Cow<'a, [u8]> {
    if content.is_array() {
        joined(content.items().map(text_in))
    } else {
        content.bytes()
    }
}

/// The strings among `values`, with a line feed between each two.
pub(crate) fn joined<'d, 'a: 'd>(values: impl Iterator<Item = Json<'d, 'a>>) -> Cow<'a, [u8]> {
    let mut strings = values.filter(|value| value.is_string()).map(Json::bytes);
    let mut text = strings.next().unwrap_or_default();
    for string in strings {
        text.to_mut().push(b'\n');
        text.to_mut().extend_from_slice(&string);
    }
    text
}

fn text_in<'d, 'a>(part: Json<'d, 'a>) -> Json<'d, 'a> {
    if part.is_string() {
        part
    } else {
        part.get("text")
    }
}

impl Slot {
    pub fn fill(&self, body: &str, replacement: Replacement, edits: &mut Vec<Edit>) {
        let (Replacement::Text(text) | Replacement::Everything(text)) = replacement;
        let keep_attachments = matches!(replacement, Replacement::Text(_));
        match self {
            Self::Strings(spans) => {
                let texts = std::iter::once(text).chain(std::iter::repeat(""));
                edits.extend(spans.iter().cloned().zip(texts.map(quoted)));
            }
            Self::Framed {
                span,
                before,
                after,
            } => edits.push((span.clone(), [before, &*quoted(text), after].concat())),
            Self::Parts {
                list,
                parts,
                text_type,
            } => {
                edits.extend(fill_parts(
                    body,
                    list,
                    parts,
                    text_type,
                    text,
                    keep_attachments,
                ));
            }
            Self::Beside { text, attachments } => {
                text.fill(body, replacement, edits);
                edits.extend((!keep_attachments).then(|| (attachments.clone(), "[]".into())));
            }
        }
    }
}

/// The first text part takes the new text, and the cache markers of the parts that go.
fn fill_parts(
    body: &str,
    list: &Range<usize>,
    parts: &[Part],
    text_type: &str,
    text: &str,
    keep_attachments: bool,
) -> Vec<Edit> {
    let first = parts
        .iter()
        .enumerate()
        .find_map(|(index, part)| match &part.kind {
            PartKind::Text(string) => Some((index, string.clone())),
            _ => None,
        });
    let heir = first.as_ref().map(|(index, _)| *index);
    let stays = |index: usize| match parts[index].kind {
        PartKind::Text(_) => Some(index) == heir,
        PartKind::Attachment => keep_attachments,
        PartKind::ToolReference => true,
    };
    let mut filled = quoted(text);
    for name in CACHE_MARKERS {
        let marker = |part: &Part| {
            part.markers
                .iter()
                .find(|marker| marker.0 == name)
                .map(|marker| marker.1.clone())
        };
        let orphan = (0..parts.len())
            .rev()
            .filter(|&index| !stays(index))
            .find_map(|index| marker(&parts[index]));
        if let Some(value) =
            orphan.filter(|_| heir.is_none_or(|heir| marker(&parts[heir]).is_none()))
        {
            filled += &format!(",\"{name}\":{}", &body[value]);
        }
    }
    let Some((heir, string)) = first else {
        let new = format!("{{\"type\":\"{text_type}\",\"text\":{filled}}}");
        let staying = (0..parts.len())
            .filter(|&index| stays(index))
            .map(|index| &body[parts[index].span.clone()]);
        return vec![(
            list.clone(),
            format!(
                "[{}]",
                std::iter::once(&*new)
                    .chain(staying)
                    .collect::<Vec<_>>()
                    .join(",")
            ),
        )];
    };
    if parts[heir].span == string {
        // A bare string in the list has no room for a marker.
        filled = quoted(text);
    }
    // A part goes with the comma on its side that faces the heir.
    let removals = (0..parts.len())
        .filter(|&index| !stays(index))
        .map(|index| match index < heir {
            true => parts[index].span.start..parts[index + 1].span.start,
            false => parts[index - 1].span.end..parts[index].span.end,
        });
    removals
        .map(|span| (span, String::new()))
        .chain([(string, filled)])
        .collect()
}
