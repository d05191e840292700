//! The one pass over a document. It validates, counts the fields, and indexes the large values.

use std::collections::BTreeMap;

use super::reader::{Parsed, Reader};
use crate::standout::{FieldId, Fields, Scout};

/// A document up to this size is parsed in full.
const MAX_PARSED_DOCUMENT: u64 = 32 << 20;

/// Of a larger document this much is parsed. After that, a member of a long list is only counted,
/// unless a fast search finds a word of failure in it.
const PARSED_START_BYTES: u64 = 4 << 20;

/// A list is skimmed only after this many members, so that a record is always parsed whole.
const MIN_SKIMMED_MEMBERS: u64 = 64;

/// After a skim that gained little, this many bytes are parsed before the next one is tried.
const SKIM_PAUSE_BYTES: u64 = 4096;

/// A value is indexed if it is larger than this, and also larger than this part of the document.
const MIN_STRIDE: u64 = 16 << 10;
const MAX_STRIDES: u64 = 512;

/// Where a member of an array or an object starts, with its key, and how many come before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub offset: u64,
    pub index: u64,
}

/// What it takes to step over a large value, or into its middle, without reading it again.
#[derive(Default)]
pub(super) struct Large {
    pub end: u64,
    /// There is about one position for each stride, and the last one is that of the last member.
    pub positions: Vec<Position>,
}

pub(crate) struct Survey {
    pub fields: Fields,
    /// The values longer than `stride`, by their start.
    pub(super) large: BTreeMap<u64, Large>,
    /// Whether some members were only counted, so that `fields` has not seen every value.
    pub(super) has_skimmed: bool,
    stride: u64,
    /// The offset from which members may be skimmed.
    skim_from: u64,
    scout: Scout,
    /// The place to report for what stands out. Without one, the value's own offset is reported.
    record: Option<u64>,
}

impl Survey {
    /// The stride grows with the document, so that the index does not.
    pub(super) fn of_document(size: u64) -> Survey {
        Survey {
            fields: Fields::new(),
            large: BTreeMap::new(),
            has_skimmed: false,
            stride: (size / MAX_STRIDES).max(MIN_STRIDE),
            skim_from: if size > MAX_PARSED_DOCUMENT {
                PARSED_START_BYTES
            } else {
                u64::MAX
            },
            scout: Scout::default(),
            record: None,
        }
    }

    pub fn of_records() -> Survey {
        Survey {
            stride: u64::MAX,
            ..Survey::of_document(0)
        }
    }

    pub(super) fn document(&mut self, reader: &mut Reader) -> Parsed<()> {
        self.value(reader, Fields::ROOT, 0)
    }

    /// Reads the record that is next, and reports what stands out in it at `place`.
    pub fn record(&mut self, reader: &mut Reader, place: u64) -> Parsed<()> {
        self.record = Some(place);
        self.document(reader)
    }

    #[inline(always)]
    fn value(&mut self, reader: &mut Reader, field: FieldId, depth: usize) -> Parsed<()> {
        if let Some(open @ (b'[' | b'{')) = reader.peek()? {
            return self.container(reader, open, field, depth);
        }
        let token = reader.token()?;
        let place = self.record.unwrap_or(token.span.start);
        self.fields.observe(field, token.inside(), place);
        if token.span.end - token.span.start > self.stride {
            let large = Large {
                end: token.span.end,
                ..Large::default()
            };
            self.large.insert(token.span.start, large);
        }
        Ok(())
    }

    fn container(
        &mut self,
        reader: &mut Reader,
        open: u8,
        field: FieldId,
        depth: usize,
    ) -> Parsed<()> {
        let start = reader.offset();
        let mut more = reader.enter(depth)?;
        let brackets = if open == b'[' { b"[]" } else { b"{}" };
        let sign = if more { &brackets[..1] } else { brackets };
        self.fields
            .observe(field, sign, self.record.unwrap_or(start));

        let mut positions = Vec::new();
        let mut indexed_to = start;
        let mut position = Position {
            offset: start,
            index: 0,
        };
        let mut members = 0;
        let mut previous = None;
        while more {
            if members >= MIN_SKIMMED_MEMBERS && reader.offset() >= self.skim_from {
                members += self.skim(reader);
            }
            // The comma that was stepped over may have been a trailing one.
            if reader.eat(brackets[1])? {
                break;
            }
            position = Position {
                offset: reader.offset(),
                index: members,
            };
            if position.offset - indexed_to > self.stride {
                indexed_to = position.offset;
                positions.push(position);
            }

            let member = match open {
                b'[' => self.fields.any(field),
                _ => reader.key(|key| self.fields.key(field, previous, key.inside()))?,
            };
            self.value(reader, member, depth + 1)?;
            members += 1;
            previous = Some(member);
            more = reader.more(brackets[1])?;
        }

        let end = reader.offset();
        if end - start > self.stride {
            positions.push(position);
            self.large.insert(start, Large { end, positions });
        }
        Ok(())
    }

    #[cold]
    fn skim(&mut self, reader: &mut Reader) -> u64 {
        let start = reader.offset();
        let members = reader.skim_members(&mut self.scout);
        self.has_skimmed |= members > 0;
        if reader.offset() - start < SKIM_PAUSE_BYTES {
            self.skim_from = reader.offset() + SKIM_PAUSE_BYTES;
        }
        members
    }
}
