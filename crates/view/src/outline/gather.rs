//! Reads the lines of an outline: all of most texts, and of a large one its ends and what a search
//! finds.

use std::io;
use std::ops::Range;

use super::Outline;
use super::entries::{self, Entry};
use super::gutter::Gutter;
use super::headings::{self, Node};
use super::patterns::Miner;
use super::roles::Role;
use super::search::{self, Repeats};
use super::tokens::digest;
use super::xml::Document;
use crate::Source;
use crate::log::signals::marks::BLANK;
use crate::log::signals::{Reader, without_timestamp};
use crate::source::{at_most, line_near, newlines, read, stored_parts};
use crate::text::{Cleaner, Extent, LONGEST_LINE, Lines, Piece, line_start};

/// How much is read at one place.
#[derive(Clone, Copy)]
struct Portion {
    lines: usize,
    bytes: u64,
}

/// These bound a view's memory, at some 400 bytes a line. Nearly all real logs are read whole.
const WHOLE: Portion = Portion {
    lines: 20_000,
    bytes: 4 << 20,
};
const START: Portion = Portion {
    lines: 2_000,
    bytes: 256 << 10,
};
const END: Portion = Portion {
    lines: 6_000,
    bytes: 1 << 20,
};
/// This is enough for a message, its excerpt and the frames that matter.
const AROUND_FIND: Portion = Portion {
    lines: 32,
    bytes: 64 << 10,
};
const UNBOUNDED: Portion = Portion {
    lines: usize::MAX,
    bytes: u64::MAX,
};

/// The bytes in a line, as a guess at how much memory to take at the start.
const USUAL_LINE_BYTES: usize = 28;

/// This much of the start decides whether the lines have a gutter.
const GUTTER_SAMPLE_BYTES: usize = 8192;

/// The text of an XML element is read up to this many lines.
const MAX_ELEMENT_LINES: usize = 400;

/// A line that was read, or one element in a line of XML.
#[derive(Clone, Debug)]
pub struct Row {
    pub number: u64,
    pub span: Range<u64>,
    pub extent: Extent,
    /// The length of the cleaned text.
    pub bytes: u32,
}

impl Outline {
    pub fn read(source: &dyn Source, range: Range<u64>) -> io::Result<Outline> {
        let mut gatherer = Gatherer::new(source, &range);
        let document = Document::read(source, &range)?;
        let unread = match &document {
            Some(document) => {
                gatherer.take_elements(document, range.start)?;
                Repeats::unknown()
            }
            None => gatherer.take_text(range)?,
        };

        let mut entries = gatherer.entries;
        entries::count_repeats(&mut entries);
        gatherer.miner.assign(&mut entries);
        headings::link(&mut entries, &gatherer.rows, document.is_some());
        Ok(Outline {
            rows: gatherer.rows,
            entries,
            unread,
            gutter: gatherer.gutter,
            is_xml: document.is_some(),
        })
    }
}

struct Gatherer<'a> {
    source: &'a dyn Source,
    gutter: Option<Gutter>,
    rows: Vec<Row>,
    entries: Vec<Entry>,
    reader: Reader,
    miner: Miner,
}

impl<'a> Gatherer<'a> {
    fn new(source: &'a dyn Source, range: &Range<u64>) -> Gatherer<'a> {
        let lines = at_most(WHOLE.lines * USUAL_LINE_BYTES, range) / USUAL_LINE_BYTES;
        Gatherer {
            source,
            gutter: None,
            rows: Vec::with_capacity(lines),
            entries: Vec::with_capacity(lines),
            reader: Reader::default(),
            miner: Miner::with_capacity(lines),
        }
    }

    fn take_text(&mut self, range: Range<u64>) -> io::Result<Repeats> {
        let source = self.source;
        let sample_end = range.start + at_most(GUTTER_SAMPLE_BYTES, &range) as u64;
        self.gutter = Gutter::of(&read(source, range.start..sample_end)?);

        let is_small = range.end - range.start <= WHOLE.bytes;
        let portion = if is_small { WHOLE } else { START };
        self.take_lines(Lines::new(source, range.clone())?, portion)?;

        let reached = self.reached().max(range.start);
        let middle = reached..start_of_end(source, reached..range.end)?;
        let mut unread = Repeats::default();
        if !middle.is_empty() {
            let known = &self.entries;
            let known_count = known.len();
            let (finds, repeats) = search::search(source, range.start, middle.clone(), known)?;
            for (offset, number) in finds {
                let lines = Lines::numbered(source, offset..middle.end, number);
                self.take_lines(lines, AROUND_FIND)?;
            }
            unread = repeats;
            unread.discount(&self.entries[known_count..]);
        }
        if middle.end < range.end {
            self.take_lines(Lines::new(source, middle.end..range.end)?, UNBOUNDED)?;
        }
        Ok(unread)
    }

    fn reached(&self) -> u64 {
        self.rows.last().map_or(0, |row| row.span.end)
    }

    /// Adds the lines within `portion` that have not been added yet.
    fn take_lines(&mut self, mut lines: Lines, portion: Portion) -> io::Result<()> {
        let mut cleaner = Cleaner::default();
        let mut count = 0;
        let mut bytes = 0;
        while count < portion.lines
            && bytes < portion.bytes
            && let Some(line) = lines.next()?
        {
            let length = line.span.end - line.span.start;
            count += 1;
            bytes += length;
            if line.span.start < self.reached() {
                continue;
            }

            let long;
            let mut row = Row {
                number: line.number,
                span: line.span.clone(),
                extent: Extent::Whole,
                bytes: length.min(u32::MAX.into()) as u32,
            };
            let text = if line.is_clipped() {
                long = Piece::of(self.source, &line, LONGEST_LINE)?;
                if long.extent == Extent::Whole {
                    row.bytes = long.text.len() as u32;
                }
                long.text.as_bytes()
            } else {
                let text = cleaner.bytes(line.raw);
                row.bytes = text.len() as u32;
                text
            };
            let is_red = text.len() < line.raw.len() && is_red(line.raw);
            self.push(row, text, is_red);
        }
        Ok(())
    }

    /// Adds a row for each tag, and for each further line of an element's text.
    fn take_elements(&mut self, document: &Document, offset: u64) -> io::Result<()> {
        let bytes = &document.bytes;
        let mut cleaner = Cleaner::default();
        let mut number = line_near(self.source, offset)?;
        let mut counted = 0;
        for element in &document.elements {
            let has_room = self.rows.len() < WHOLE.lines;
            let max_lines = if has_room { MAX_ELEMENT_LINES } else { 1 };
            let mut start = element.span.start;
            let lines = bytes[element.span.clone()].split_inclusive(|&byte| byte == b'\n');
            for (nth, raw) in lines.take(max_lines).enumerate() {
                number += newlines(&bytes[counted..start]);
                counted = start;
                let end = start + raw.len();
                let starts_line = start == 0 || bytes[start - 1] == b'\n';
                let ends_line = end == bytes.len() || raw.ends_with(b"\n");
                let text = cleaner.bytes(raw);
                let row = Row {
                    number,
                    span: offset + start as u64..offset + end as u64,
                    extent: Extent::between(starts_line, ends_line),
                    bytes: text.len() as u32,
                };
                if let Some(node) = self.push(row, text, false) {
                    node.column = element.depth + u16::from(nth > 0);
                    if node.role != Role::Name {
                        node.role = Role::Plain;
                    }
                }
                start = end;
            }
        }
        Ok(())
    }

    /// Adds a row, and returns its node unless it is blank.
    fn push(&mut self, row: Row, line: &[u8], is_red: bool) -> Option<&mut Node> {
        let numbered = self.gutter.and_then(|gutter| gutter.split(line));
        let text = numbered.as_ref().map_or(line, |it| it.text);
        self.rows.push(row);
        let signals = self.reader.read(text, is_red);
        if signals.marks & BLANK != 0 {
            return None;
        }

        let row = self.rows.len() as u32 - 1;
        let text = without_timestamp(text).trim_ascii();
        let mut node = Node::of(text, &signals);
        if numbered.is_some_and(|it| it.is_hit) {
            node.role = Role::Hit;
        }
        let digest = digest(text);
        self.miner.push(text, digest);
        self.entries.push(Entry {
            signals,
            node,
            row,
            bytes: line.len() as u32,
            text: digest,
            after_blank: self.entries.last().map_or(0, |last| last.row + 1) < row,
            ..Entry::default()
        });
        self.entries.last_mut().map(|entry| &mut entry.node)
    }
}

/// Returns the start of the last lines of `range` that are within [`END`].
fn start_of_end(source: &dyn Source, range: Range<u64>) -> io::Result<u64> {
    let [before_gap, after_gap] = stored_parts(source, range.clone());
    let last = if after_gap.is_empty() {
        before_gap
    } else {
        after_gap
    };
    let from = last.start.max(last.end.saturating_sub(END.bytes));
    let bytes = read(source, from..last.end)?;
    match memchr::memrchr_iter(b'\n', &bytes).nth(END.lines) {
        Some(at) => Ok(from + at as u64 + 1),
        None => line_start(source, last.start, from),
    }
}

/// Whether a line sets a red colour or background.
fn is_red(raw: &[u8]) -> bool {
    memchr::memchr_iter(0x1b, raw).any(|at| {
        let parameters = raw[at..].get(2..).unwrap_or_default();
        let length = parameters
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || **byte == b';')
            .count();
        let mut codes = parameters[..length].split(|&byte| byte == b';');
        matches!(&parameters[..length], b"38;5;9" | b"38;5;1")
            || codes.any(|code| matches!(code, b"31" | b"91" | b"41" | b"101"))
    })
}
