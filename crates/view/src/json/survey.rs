//! The one pass over all of a document: it validates, counts the fields, and notes where the large values are.

use std::collections::BTreeMap;

use super::reader::{Fault, Reader};
use crate::standout::{FieldId, Fields};

/// A member of an array or an object: where it starts, with its key, and how many come before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub offset: u64,
    pub index: u64,
}

/// What it takes to step over a large value, or into its middle, without reading it again.
pub(super) struct Large {
    pub end: u64,
    pub members: u64,
    /// About one for each stride.
    pub positions: Vec<Position>,
}

pub(crate) struct Survey {
    pub fields: Fields,
    /// The values longer than `stride`, by their start.
    pub(super) large: BTreeMap<u64, Large>,
    stride: u64,
    /// The place to report for what stands out. Without one, it is the value's own offset.
    record: Option<u64>,
}

impl Survey {
    /// A stride grows with the document, so that the index does not.
    pub(super) fn of_document(size: u64) -> Survey {
        Survey {
            fields: Fields::new(),
            large: BTreeMap::new(),
            stride: (size / 512).max(16 * 1024),
            record: None,
        }
    }

    pub fn of_records() -> Survey {
        Survey {
            stride: u64::MAX,
            ..Survey::of_document(0)
        }
    }

    pub(super) fn document(&mut self, reader: &mut Reader) -> Result<(), Fault> {
        self.value(reader, Fields::ROOT, 0)
    }

    /// Reads the record that is next, and reports what stands out in it at `place`.
    pub fn record(&mut self, reader: &mut Reader, place: u64) -> Result<(), Fault> {
        self.record = Some(place);
        self.document(reader)
    }

    #[inline(always)]
    fn value(&mut self, reader: &mut Reader, field: FieldId, depth: usize) -> Result<(), Fault> {
        if let Some(open @ (b'[' | b'{')) = reader.peek()? {
            return self.container(reader, open, field, depth);
        }
        let token = reader.token()?;
        self.fields.observe(
            field,
            token.inside(),
            self.record.unwrap_or(token.span.start),
        );
        if token.span.end - token.span.start > self.stride {
            self.large.insert(
                token.span.start,
                Large {
                    end: token.span.end,
                    members: 0,
                    positions: Vec::new(),
                },
            );
        }
        Ok(())
    }

    fn container(
        &mut self,
        reader: &mut Reader,
        open: u8,
        field: FieldId,
        depth: usize,
    ) -> Result<(), Fault> {
        let start = reader.offset();
        let mut more = reader.enter(depth)?;
        let empty = if open == b'[' { b"[]" } else { b"{}" };
        self.fields.observe(
            field,
            &empty[..if more { 1 } else { 2 }],
            self.record.unwrap_or(start),
        );

        let (mut members, mut positions, mut noted, mut previous) = (0, Vec::new(), start, None);
        while more {
            if reader.offset() - noted > self.stride {
                noted = reader.offset();
                positions.push(Position {
                    offset: noted,
                    index: members,
                });
            }
            let member = match open {
                b'[' => {
                    let item = self.fields.any(field);
                    members += self.fields.count_numbers(item, || reader.skip_numbers());
                    item
                }
                _ => reader.key(|key| self.fields.key(field, previous, key.inside()))?,
            };
            self.value(reader, member, depth + 1)?;
            (members, previous) = (members + 1, Some(member));
            more = reader.more(empty[1])?;
        }
        if reader.offset() - start > self.stride {
            self.large.insert(
                start,
                Large {
                    end: reader.offset(),
                    members,
                    positions,
                },
            );
        }
        Ok(())
    }
}
