//! Random access to a surveyed document.

use std::collections::BTreeMap;
use std::ops::Range;

use super::reader::{Fault, Reader};
use super::string::decode;
use super::survey::{Position, Survey};
use crate::Source;
use crate::source::read;
use crate::standout::{FieldId, Fields, Reason, Standout};

/// Indentation seldom makes JSON more than this many times larger, so a larger value is not read to find out.
const MOST_INDENTED: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Object,
    Array,
    String,
    /// A number, `true`, `false` or `null`: shown whole or not at all.
    Atom,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub shape: Shape,
    pub span: Range<u64>,
    pub field: FieldId,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub index: u64,
    /// With the key.
    pub span: Range<u64>,
    /// As written, with its quotes.
    pub key: Option<Vec<u8>>,
    pub value: Node,
}

/// Some members of an array or an object, in order, and how many it has in all.
pub(super) struct Members {
    pub listed: Vec<Member>,
    pub count: u64,
}

pub(super) struct Document<'a> {
    source: &'a dyn Source,
    reader: Reader<'a>,
    survey: Survey,
    /// By offset, with each one's rank.
    standouts: BTreeMap<u64, (usize, Reason)>,
    pub root: Node,
}

impl Node {
    pub fn size(&self) -> u64 {
        self.span.end - self.span.start
    }
}

impl Member {
    /// The member's step in a JSON pointer.
    pub fn step(&self) -> String {
        let Some(key) = &self.key else {
            return self.index.to_string();
        };
        let name = decode(&key[1..key.len() - 1], usize::MAX).0;
        String::from_utf8_lossy(&name)
            .replace('~', "~0")
            .replace('/', "~1")
    }
}

impl<'a> Document<'a> {
    /// Fails unless `range` is one JSON value.
    pub fn survey(source: &'a dyn Source, range: Range<u64>) -> Result<Document<'a>, Fault> {
        let mut reader = Reader::new(source, range.clone())?;
        let mut survey = Survey::of_document(range.end - range.start);
        let shape = shape_of(reader.peek()?);
        let start = reader.offset();
        survey.document(&mut reader)?;
        let root = Node {
            shape,
            span: start..reader.offset(),
            field: Fields::ROOT,
        };
        if reader.peek()?.is_some() || reader.offset() < range.end {
            return Err(Fault::Syntax(reader.offset()));
        }
        let ranked = survey.fields.standouts().into_iter().enumerate().rev();
        let standouts = ranked
            .map(|(rank, Standout { place, reason })| (place, (rank, reason)))
            .collect();
        Ok(Document {
            source,
            reader,
            survey,
            standouts,
            root,
        })
    }

    pub fn fields(&self) -> &Fields {
        &self.survey.fields
    }

    /// The rank and reason of the most telling standout within `node`.
    pub fn standout_in(&self, node: &Node) -> Option<(usize, Reason)> {
        self.standouts
            .range(node.span.clone())
            .map(|(_, &standout)| standout)
            .min()
    }

    pub fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>, Fault> {
        Ok(read(self.source, range)?)
    }

    /// All of `node` without white space, if that takes at most `room` bytes.
    pub fn compact(&self, node: &Node, room: usize) -> Result<Option<Vec<u8>>, Fault> {
        let slack = if matches!(node.shape, Shape::Object | Shape::Array) {
            MOST_INDENTED
        } else {
            1
        };
        if node.size() > (room as u64).saturating_mul(slack) {
            return Ok(None);
        }
        let mut text = self.bytes(node.span.clone())?;
        let (mut in_string, mut escaped) = (false, false);
        text.retain(|&byte| {
            in_string ^= byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            in_string || byte > b' '
        });
        Ok((text.len() <= room).then_some(text))
    }

    /// The `first` members of an array or an object, and those that hold a standout.
    pub fn members(&mut self, node: &Node, first: u64) -> Result<Members, Fault> {
        let close = if node.shape == Shape::Array {
            b']'
        } else {
            b'}'
        };
        let (mut listed, mut index) = (Vec::new(), 0);
        self.reader.seek(node.span.start);
        self.reader.peek()?;
        let mut more = self.reader.enter(0)?;
        while more {
            if let Some(large) = self
                .survey
                .large
                .get(&node.span.start)
                .filter(|_| index >= first)
            {
                let Some((&wanted, _)) = self
                    .standouts
                    .range(self.reader.offset()..node.span.end)
                    .next()
                else {
                    return Ok(Members {
                        listed,
                        count: large.members,
                    });
                };
                let before = &large.positions[..large
                    .positions
                    .partition_point(|position| position.offset <= wanted)];
                if let Some(&Position {
                    offset,
                    index: ahead,
                }) = before.last().filter(|position| position.index > index)
                {
                    self.reader.seek(offset);
                    index = ahead;
                }
            }
            listed.extend(
                self.member(node, index)?
                    .filter(|it| index < first || self.standout_in(&it.value).is_some()),
            );
            index += 1;
            more = self.reader.more(close)?;
        }
        Ok(Members {
            listed,
            count: index,
        })
    }

    /// Steps over the next member. `None` if its key is too long to show.
    fn member(&mut self, parent: &Node, index: u64) -> Result<Option<Member>, Fault> {
        let (reader, Survey { fields, large, .. }) = (&mut self.reader, &self.survey);
        reader.peek()?;
        let start = reader.offset();
        let (key, field, is_whole) = match parent.shape {
            Shape::Array => (None, fields.member(parent.field, None), true),
            _ => reader.key(|key| {
                (
                    Some(key.text.to_vec()),
                    fields.member(parent.field, Some(key.inside())),
                    key.is_whole(),
                )
            })?,
        };
        let shape = shape_of(reader.peek()?);
        let value_start = reader.offset();
        match large.get(&value_start) {
            Some(large) => reader.seek(large.end),
            None => _ = reader.skip(0)?,
        }
        let value = Node {
            shape,
            span: value_start..reader.offset(),
            field,
        };
        Ok(is_whole.then_some(Member {
            index,
            span: start..value.span.end,
            key,
            value,
        }))
    }
}

fn shape_of(first: Option<u8>) -> Shape {
    match first {
        Some(b'{') => Shape::Object,
        Some(b'[') => Shape::Array,
        Some(b'"') => Shape::String,
        _ => Shape::Atom,
    }
}
