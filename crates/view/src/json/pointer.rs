//! The value at a JSON pointer (RFC 6901), as a source of its own.

use std::io;
use std::ops::Range;

use super::reader::{DEEPEST, Fault, Reader};
use super::string::{Decoded, decode};
use crate::Source;
use crate::source::{at_most, read};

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
    #[error("the JSON is nested deeper than {DEEPEST} levels: read it by offset")]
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

/// The exact bytes of the value at `pointer`, or the decoded text of a string. Of equal keys, the first counts.
pub fn pointed<'a>(
    source: &'a dyn Source,
    pointer: &str,
) -> Result<Box<dyn Source + 'a>, PointerError> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(PointerError::Malformed(pointer.to_owned()));
    }
    let mut reader = Reader::new(source, 0..source.len())?;
    let (mut at, mut depth) = (String::new(), 0);
    for step in pointer.split('/').skip(1) {
        let name = step.replace("~1", "/").replace("~0", "~");
        match reader.peek()? {
            Some(b'{') if find_key(&mut reader, source, &name, depth)? => {}
            Some(b'{') => return Err(PointerError::NoKey { at, key: name }),
            Some(b'[') => {
                if let Some(length) =
                    pass_items(&mut reader, name.parse().unwrap_or(u64::MAX), depth)?
                {
                    return Err(PointerError::NoItem {
                        at,
                        index: name,
                        length,
                    });
                }
            }
            _ => {
                reader.token()?;
                return Err(PointerError::NoMembers { at });
            }
        }
        at.extend(["/", step]);
        depth += 1;
    }
    let is_string = reader.peek()? == Some(b'"');
    let span = reader.skip(depth)?;
    Ok(match is_string {
        true => Box::new(Decoded::new(source, span.start + 1..span.end - 1)?),
        false => Box::new(Slice { source, span }),
    })
}

/// Leaves the reader at the value of the member called `name`, if there is one.
fn find_key(
    reader: &mut Reader,
    source: &dyn Source,
    name: &str,
    depth: usize,
) -> Result<bool, Fault> {
    // An escape spells one byte in at most six.
    let longest_spelling = 6 * name.len() as u64 + 2;
    let spells_name =
        |quoted: &[u8]| decode(&quoted[1..quoted.len() - 1], usize::MAX).0 == name.as_bytes();
    let mut more = reader.enter(depth)?;
    while more {
        let found = reader.key(|key| match key.span.end - key.span.start {
            length if length > longest_spelling => Ok(false),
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
fn pass_items(reader: &mut Reader, index: u64, depth: usize) -> Result<Option<u64>, Fault> {
    let (mut more, mut passed) = (reader.enter(depth)?, 0);
    while more && passed < index {
        reader.skip(depth + 1)?;
        passed += 1;
        more = reader.more(b']')?;
    }
    Ok((!more).then_some(passed))
}

struct Slice<'a> {
    source: &'a dyn Source,
    span: Range<u64>,
}

impl Source for Slice<'_> {
    fn len(&self) -> u64 {
        self.span.end - self.span.start
    }

    fn read_at(&self, offset: u64, buf: &mut [u8]) -> io::Result<usize> {
        let length = at_most(buf.len(), &(offset..self.len()));
        self.source
            .read_at(self.span.start + offset.min(self.len()), &mut buf[..length])
    }

    fn offset_in_parent(&self, offset: u64) -> io::Result<u64> {
        Ok(self.span.start + offset)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let line = self
            .source
            .line_at(self.span.start + offset.min(self.len()))?;
        Ok(line + 1 - self.source.line_at(self.span.start)?)
    }
}
