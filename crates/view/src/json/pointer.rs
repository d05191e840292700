//! The value at a JSON pointer (RFC 6901), as a source of its own.
//!
//! Two steps go beyond the standard. `10-29` or `10-` takes a slice of an array, and a step into a
//! string goes on in the JSON that the string holds.

use std::io;
use std::ops::Range;

use super::reader::{Fault, MAX_DEPTH, Parsed, Reader};
use super::string::decode;
use crate::Source;
use crate::decoded::{Decoded, Encoding};
use crate::envelope::{header, without_gutter};
use crate::kind::Structure;
use crate::source::{at_most, read};

type Boxed<'a> = Box<dyn Source + 'a>;

/// Why a JSON pointer leads to no value.
#[derive(Debug, thiserror::Error)]
pub enum PointerError {
    /// The pointer is not empty, and does not start with a slash.
    #[error("{0:?} is not a JSON pointer: it must be empty or start with a slash, as in /items/0")]
    Malformed(String),
    /// The source stops being JSON at this offset.
    #[error("the result is not JSON: unexpected text or end at byte {0}")]
    NotJson(u64),
    /// The document is nested too deeply to be parsed.
    #[error("the JSON is nested deeper than {MAX_DEPTH} levels: read it by offset")]
    TooDeep,
    /// An object lacks the key that the pointer names.
    #[error("the object at {at:?} has no key {key:?}")]
    NoKey {
        /// The pointer of the object.
        at: String,
        /// The key that was asked for.
        key: String,
    },
    /// An array lacks the item that the pointer names.
    #[error("the array at {at:?} has {length} items, counted from 0, and no item {index:?}")]
    NoItem {
        /// The pointer of the array.
        at: String,
        /// The step of the pointer that was taken as an index.
        index: String,
        /// How many items the array has.
        length: u64,
    },
    /// The pointer goes on past a value that is neither an object nor an array.
    #[error("the value at {at:?} is not an object or an array")]
    NoMembers {
        /// The pointer of that value.
        at: String,
    },
    /// Reading the source failed.
    #[error("cannot read the result: {0}")]
    Io(#[from] io::Error),
}

impl From<Fault> for PointerError {
    fn from(fault: Fault) -> PointerError {
        match fault {
            Fault::Io(error) => PointerError::Io(error),
            Fault::Syntax(offset) => PointerError::NotJson(offset),
            Fault::TooDeep => PointerError::TooDeep,
        }
    }
}

/// The exact bytes of the value at `pointer`, or the decoded text of a string. Of equal keys, the
/// first counts. A header before the document and a gutter of line numbers are passed over.
pub fn pointed<'a>(
    source: impl Source + 'a,
    pointer: &str,
) -> Result<Box<dyn Source + 'a>, PointerError> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(PointerError::Malformed(pointer.to_owned()));
    }
    let steps: Vec<&str> = pointer.split('/').skip(1).collect();
    let mut source: Boxed = Box::new(source);
    let mut taken = 0;
    loop {
        source = follow(without_gutter(source)?, &steps, &mut taken)?;
        if taken == steps.len() {
            return Ok(source);
        }
    }
}

/// Where the document starts in `source`, which is after its header if it has one.
pub(super) fn document_start(source: &dyn Source) -> io::Result<u64> {
    match header::find(source, source.len())? {
        Some((start, Structure::Json)) => Ok(start),
        _ => Ok(0),
    }
}

/// Follows the steps from `taken` on, until they end or reach a string or a slice.
fn follow<'a>(
    source: Boxed<'a>,
    steps: &[&str],
    taken: &mut usize,
) -> Result<Boxed<'a>, PointerError> {
    let mut reader = Reader::new(&source, document_start(&source)?..source.len())?;
    let first_step = *taken;
    while let Some(step) = steps.get(*taken) {
        let depth = *taken - first_step;
        let at = || {
            steps[..*taken]
                .iter()
                .flat_map(|step| ["/", step])
                .collect()
        };
        let name = step.replace("~1", "/").replace("~0", "~");
        match reader.peek()? {
            Some(b'{') if find_key(&mut reader, &source, &name, depth)? => {}
            Some(b'{') => {
                return Err(PointerError::NoKey {
                    at: at(),
                    key: name,
                });
            }
            Some(b'[') => {
                let slice = parse_slice(&name);
                let index = slice.map(|(first, _)| first).or(name.parse().ok());
                if let Some(length) = pass_items(&mut reader, index.unwrap_or(u64::MAX), depth)? {
                    return Err(PointerError::NoItem {
                        at: at(),
                        index: name,
                        length,
                    });
                }
                if let Some((first, last)) = slice {
                    *taken += 1;
                    let span = take_items(&mut reader, last - first, depth)?;
                    return Ok(Box::new(Part {
                        source,
                        span,
                        brackets: 1,
                    }));
                }
            }
            Some(b'"') if depth > 0 => break,
            _ => {
                if first_step == 0 {
                    reader.token()?;
                }
                return Err(PointerError::NoMembers { at: at() });
            }
        }
        *taken += 1;
    }

    let is_string = reader.peek()? == Some(b'"');
    let span = reader.skip(*taken - first_step)?;
    if is_string {
        let inside = span.start + 1..span.end - 1;
        return Ok(Box::new(Decoded::new(
            source,
            inside,
            Encoding::JsonString,
        )?));
    }
    Ok(Box::new(Part {
        source,
        span,
        brackets: 0,
    }))
}

/// Parses `10-29` or `10-` into the indices of the first and the last item.
fn parse_slice(step: &str) -> Option<(u64, u64)> {
    let (first, last) = step.split_once('-')?;
    let first = first.parse().ok()?;
    let last = match last {
        "" => u64::MAX,
        number => number.parse().ok()?,
    };
    (first <= last).then_some((first, last))
}

/// Leaves the reader at the value of the member called `name`, if there is one.
fn find_key(reader: &mut Reader, source: &dyn Source, name: &str, depth: usize) -> Parsed<bool> {
    // An escape spells one byte in at most six.
    let max_spelling = 6 * name.len() as u64 + 2;
    let spells_name =
        |quoted: &[u8]| decode(&quoted[1..quoted.len() - 1], usize::MAX).0 == name.as_bytes();
    let mut more = reader.enter(depth)?;
    while more {
        let found = reader.key(|key| match key.span.end - key.span.start {
            length if length > max_spelling => Ok(false),
            _ if key.is_whole() => Ok(spells_name(key.text)),
            _ => read(source, key.span).map(|quoted| quoted.len() > 1 && spells_name(&quoted)),
        })??;
        if found {
            return Ok(true);
        }
        reader.skip(depth + 1)?;
        more = reader.more(b'}')?;
    }
    Ok(false)
}

/// Leaves the reader at item `index`, or returns the length of an array that is too short.
fn pass_items(reader: &mut Reader, index: u64, depth: usize) -> Parsed<Option<u64>> {
    let mut more = reader.enter(depth)?;
    let mut passed = 0;
    while more && passed < index {
        reader.skip(depth + 1)?;
        passed += 1;
        more = reader.more(b']')?;
    }
    Ok(if more { None } else { Some(passed) })
}

/// Returns the span of the next item and of up to `further` items after it.
fn take_items(reader: &mut Reader, further: u64, depth: usize) -> Parsed<Range<u64>> {
    let mut span = reader.skip(depth + 1)?;
    for _ in 0..further {
        if !reader.more(b']')? {
            break;
        }
        span.end = reader.skip(depth + 1)?.end;
    }
    Ok(span)
}

/// A value, or some items of an array between brackets of their own.
struct Part<'a> {
    source: Boxed<'a>,
    span: Range<u64>,
    /// How many brackets stand on each side: 0 or 1.
    brackets: u64,
}

impl Part<'_> {
    fn in_source(&self, offset: u64) -> u64 {
        let in_span = offset.saturating_sub(self.brackets);
        self.span.end.min(self.span.start.saturating_add(in_span))
    }
}

impl Source for Part<'_> {
    fn len(&self) -> u64 {
        self.span.end - self.span.start + 2 * self.brackets
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if self.brackets == 1 && offset == 0 {
            return b"["[..].read_at(0, buffer);
        }
        if self.brackets == 1 && offset == self.len() - 1 {
            return b"]"[..].read_at(0, buffer);
        }
        let start = self.in_source(offset);
        let length = at_most(buffer.len(), &(start..self.span.end));
        self.source.read_at(start, &mut buffer[..length])
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let line = self.source.line_at(self.in_source(offset))?;
        Ok(line + 1 - self.source.line_at(self.span.start)?)
    }

    fn origin(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        self.source
            .origin(self.in_source(range.start)..self.in_source(range.end))
    }
}
