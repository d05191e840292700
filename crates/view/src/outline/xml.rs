//! Splits XML into its elements, so that a tag has a row and a depth however the lines are broken.

use std::io;
use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::Event;

use super::entries::Table;
use super::tokens::digest;
use crate::Source;
use crate::source::{at_most, read, stored_parts};

/// A larger document is read by its lines, because it would not fit in memory.
const MAX_BYTES: u64 = 8 << 20;

/// Up to this many elements, all are taken. Later ones are taken only if their tag is rare.
const ALL_ELEMENTS: usize = 8_000;
const MAX_ELEMENTS: usize = 16_000;
const MAX_OF_RARE_TAG: u32 = 64;

const MAX_DEPTH: usize = 128;

/// A start tag and what follows it, up to the next start tag.
#[derive(Clone)]
pub struct Element {
    /// Offsets in [`Document::bytes`].
    pub span: Range<usize>,
    pub depth: u16,
}

pub struct Document {
    pub bytes: Vec<u8>,
    pub elements: Vec<Element>,
}

impl Document {
    /// Returns `None` unless the range is well-formed XML.
    pub fn read(source: &dyn Source, range: &Range<u64>) -> io::Result<Option<Document>> {
        let start = read(source, range.start..range.start + at_most(64, range) as u64)?;
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        let [stored, _] = stored_parts(source, range.clone());
        let is_readable = stored == *range && range.end - range.start <= MAX_BYTES;
        if !is_readable || !start.trim_ascii_start().starts_with(b"<") {
            return Ok(None);
        }
        let bytes = read(source, stored)?;
        Ok(elements_of(&bytes).map(|elements| Document { bytes, elements }))
    }
}

fn elements_of(bytes: &[u8]) -> Option<Vec<Element>> {
    let first_tag = memchr::memchr(b'<', bytes)?;
    let mut reader = Reader::from_reader(&bytes[first_tag..]);
    let mut elements = Vec::new();
    let mut counts = Table::default();
    // The latest element and its ancestors, and how many of them are in `elements`.
    let mut path = vec![Element {
        span: 0..0,
        depth: 0,
    }];
    let mut taken = 0;
    let mut is_wanted = true;
    let mut depth = 0;
    loop {
        let offset = first_tag + reader.buffer_position() as usize;
        let event = reader.read_event().ok()?;
        let (tag, start) = match &event {
            Event::Start(tag) | Event::Empty(tag) => (Some(tag), with_margin(bytes, offset)),
            Event::Eof => (None, bytes.len()),
            Event::End(_) => {
                depth -= 1;
                continue;
            }
            _ => continue,
        };

        path.last_mut()?.span.end = start;
        if is_wanted || tag.is_none() {
            elements.extend_from_slice(&path[taken..]);
            taken = path.len();
        }
        let Some(tag) = tag else {
            return (elements.len() > 2).then_some(elements);
        };
        if depth > MAX_DEPTH || counts.len() > MAX_ELEMENTS {
            return None;
        }

        let count = counts.entry(digest(tag.name().0.as_ref())).or_insert(0);
        *count += 1;
        is_wanted = elements.len() < ALL_ELEMENTS
            || elements.len() < MAX_ELEMENTS && *count <= MAX_OF_RARE_TAG;
        path.truncate(depth);
        taken = taken.min(depth);
        path.push(Element {
            span: start..start,
            depth: depth as u16,
        });
        depth += usize::from(matches!(event, Event::Start(_)));
    }
}

/// Returns the start of the line if only white space precedes `offset` in it, or else `offset`.
fn with_margin(bytes: &[u8], offset: usize) -> usize {
    match bytes[..offset].iter().rposition(|it| !b" \t".contains(it)) {
        Some(end) if bytes[end] == b'\n' => end + 1,
        _ => offset,
    }
}
