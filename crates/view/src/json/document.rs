//! Random access to a surveyed document.

use std::collections::BTreeMap;
use std::ops::Range;

use super::excerpt::Excerpt;
use super::reader::{Parsed, Reader};
use super::string::decode;
use super::survey::{Position, Survey};
use super::syntax;
use crate::records::patterns::Patterns;
use crate::source::read;
use crate::standout::{FieldId, Fields, Standout};
use crate::{Budget, Source};

/// Indentation seldom makes JSON more than this many times larger, so a larger value is not read
/// to find out whether it fits.
const MAX_GROWTH: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Object,
    Array,
    String,
    /// A number, `true`, `false` or `null`, which is shown whole or not at all.
    Atom,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub shape: Shape,
    pub span: Range<u64>,
    pub field: FieldId,
    pub is_root: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub index: u64,
    /// The span includes the key.
    pub span: Range<u64>,
    /// The key as it is written, with its quotes.
    pub key: Option<Vec<u8>>,
    pub value: Node,
}

/// Some members of an array or an object, in order, and how many it has in all.
pub(crate) struct Members {
    pub listed: Vec<Member>,
    pub count: u64,
}

pub(crate) struct Document<'a> {
    source: &'a dyn Source,
    reader: Reader<'a>,
    survey: Survey,
    /// The values that stand out, by their offset.
    standouts: BTreeMap<u64, Standout>,
    pub root: Node,
    /// Where the white space after the root ends.
    pub end: u64,
    /// The starts of the strings whose text is shown after the document.
    pub texts: Vec<u64>,
    /// About how much one read returns, which sizes the slice in a ready call.
    pub page_bytes: u64,
}

impl Node {
    pub fn size(&self) -> u64 {
        self.span.end - self.span.start
    }

    pub fn is_root_object(&self) -> bool {
        self.is_root && self.shape == Shape::Object
    }

    fn closing_bracket(&self) -> u8 {
        if self.shape == Shape::Array {
            b']'
        } else {
            b'}'
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self.shape, Shape::Object | Shape::Array)
    }
}

impl Member {
    /// The member's decoded key, or its index.
    pub fn name(&self) -> String {
        let Some(key) = &self.key else {
            return self.index.to_string();
        };
        let (name, _) = decode(&key[1..key.len() - 1], usize::MAX);
        String::from_utf8_lossy(&name).into_owned()
    }

    /// The pointer of this member of the value at `parent`.
    pub fn pointer(&self, parent: &str) -> String {
        let step = self.name().replace('~', "~0").replace('/', "~1");
        format!("{parent}/{step}")
    }
}

impl<'a> Document<'a> {
    /// Fails unless `range` starts with a JSON value.
    pub fn survey(source: &'a dyn Source, range: Range<u64>) -> Parsed<Document<'a>> {
        let mut reader = Reader::new(source, range.clone())?;
        let mut survey = Survey::of_document(range.end - range.start);
        let shape = shape_of(reader.peek()?);
        let start = reader.offset();
        survey.document(&mut reader)?;
        let root = Node {
            shape,
            span: start..reader.offset(),
            field: Fields::ROOT,
            is_root: true,
        };
        reader.peek()?;

        let mut standouts = BTreeMap::new();
        for standout in survey.fields.standouts() {
            standouts.entry(standout.place).or_insert(standout);
        }
        Ok(Document {
            source,
            end: reader.offset(),
            reader,
            survey,
            standouts,
            root,
            texts: Vec::new(),
            page_bytes: 0,
        })
    }

    pub fn fields(&self) -> &Fields {
        &self.survey.fields
    }

    /// Notes that count the states of fields. There are none unless every value was seen.
    pub fn counts(&self, budget: Budget) -> String {
        if self.survey.has_skimmed {
            return String::new();
        }
        self.survey.fields.counts(budget)
    }

    /// The most telling standout within `node`.
    pub fn standout_in(&self, node: &Node) -> Option<Standout> {
        let within = self.standouts.range(node.span.clone());
        within.map(|(_, &standout)| standout).min()
    }

    pub fn has_text_in(&self, node: &Node) -> bool {
        self.texts.iter().any(|start| node.span.contains(start))
    }

    pub fn bytes(&self, range: Range<u64>) -> Parsed<Vec<u8>> {
        Ok(read(self.source, range)?)
    }

    /// All of `node` without white space, if that takes at most `room` bytes.
    pub(super) fn whole(&self, node: &Node, room: usize) -> Parsed<Option<Excerpt>> {
        let growth = if node.is_container() { MAX_GROWTH } else { 1 };
        if node.size() > (room as u64).saturating_mul(growth) {
            return Ok(None);
        }
        let raw = self.bytes(node.span.clone())?;
        // Counting is many times faster than compacting, and rules most values out.
        if raw.iter().filter(|&&byte| byte > b' ').count() > room {
            return Ok(None);
        }
        let whole = Excerpt::whole(node, &syntax::compact(&raw));
        Ok((whole.cost() <= room).then_some(whole))
    }

    /// The `first` members of an array or an object, those that hold a standout, and the last one.
    pub fn members(&mut self, node: &Node, first: u64) -> Parsed<Members> {
        let mut listed = Vec::new();
        let mut index = 0;
        let mut more = self.enter(node)?;
        while more {
            if index >= first
                && let Some(ahead) = self.next_wanted(node)
                && ahead.index > index
            {
                self.reader.seek(ahead.offset);
                index = ahead.index;
            }
            let member = self.member(node, index)?;
            more = self.reader.more(node.closing_bracket())?;
            if let Some(member) = member
                && (index < first || !more || self.standout_in(&member.value).is_some())
            {
                listed.push(member);
            }
            index += 1;
        }
        Ok(Members {
            listed,
            count: index,
        })
    }

    /// The first member of each pattern, unless those take more than `room`.
    pub fn examples(&mut self, node: &Node, room: usize) -> Parsed<Option<Vec<Member>>> {
        let mut patterns = Patterns::new(node.size(), room);
        if !patterns.is_open() {
            return Ok(None);
        }
        let bytes = self.bytes(node.span.clone())?;
        let in_bytes = |offset: u64| (offset - node.span.start) as usize;
        let mut index = 0;
        let mut more = self.enter(node)?;
        while more && patterns.is_open() {
            if let Some(member) = self.member(node, index)? {
                patterns.push(
                    &bytes[in_bytes(member.span.start)..in_bytes(member.span.end)],
                    member,
                );
            }
            more = self.reader.more(node.closing_bracket())?;
            index += 1;
        }
        Ok(patterns.examples())
    }

    fn enter(&mut self, node: &Node) -> Parsed<bool> {
        self.reader.seek(node.span.start);
        self.reader.peek()?;
        self.reader.enter(0)
    }

    /// In a large value, the last indexed position before its next standout or else before its end.
    fn next_wanted(&self, node: &Node) -> Option<Position> {
        let positions = &self.survey.large.get(&node.span.start)?.positions;
        let offset = self.reader.offset().min(node.span.end);
        let wanted = match self.standouts.range(offset..node.span.end).next() {
            Some((&offset, _)) => offset,
            None => node.span.end,
        };
        let before = positions.partition_point(|position| position.offset <= wanted);
        positions[..before].last().copied()
    }

    /// Steps over the next member. Returns `None` if its key is too long to show.
    fn member(&mut self, parent: &Node, index: u64) -> Parsed<Option<Member>> {
        let reader = &mut self.reader;
        reader.peek()?;
        let start = reader.offset();
        let mut key = None;
        if parent.shape == Shape::Object {
            key = reader.key(|token| token.is_whole().then(|| token.text.to_vec()))?;
        }

        let shape = shape_of(reader.peek()?);
        let value_start = reader.offset();
        if let Some(large) = self.survey.large.get(&value_start) {
            reader.seek(large.end);
        } else {
            reader.skip(0)?;
        }
        if parent.shape == Shape::Object && key.is_none() {
            return Ok(None);
        }

        let name = key.as_ref().map(|key| &key[1..key.len() - 1]);
        let value = Node {
            shape,
            span: value_start..reader.offset(),
            field: self.survey.fields.member(parent.field, name),
            is_root: false,
        };
        Ok(Some(Member {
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
