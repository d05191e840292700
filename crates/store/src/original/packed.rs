//! An original as one run of bytes and an index, which is how an object store holds it.
//!
//! The bytes of the parts follow one another, so an original without a gap is stored exactly. For
//! each part, the index has a header and then the part's marks. The header is three little-endian
//! 64-bit numbers: the part's offset in the original, its length, and the length of its marks.

use std::io;

use toolspool_records::Totals;
use toolspool_view::Stream;

use super::mark::{MARK_INTERVAL_BYTES, Mark, Position, decode_numbers};
use super::part::{BoxedSource, Part, damaged};
use super::snapshot::Original;
use super::unstored::Unstored;

const HEADER_BYTES: usize = 24;

/// An original is uploaded in pieces of this size, so that memory use does not grow with it.
const PIECE_BYTES: u64 = 1 << 20;

/// Whether an original needs an index. One that is whole and has no marks does not, since its
/// length says everything that the index would.
pub(crate) fn has_index(totals: &Totals) -> bool {
    let is_whole = totals.checksum.is_some();
    let has_marks = totals.disk_bytes != totals.bytes();
    !is_whole || has_marks
}

/// The stored bytes of an original, in order.
pub(crate) fn pieces(original: &Original) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    original.parts.iter().flat_map(|part| {
        let offsets = (part.start..part.end).step_by(PIECE_BYTES as usize);
        offsets.map(|offset| read_piece(part, offset))
    })
}

fn read_piece(part: &Part, offset: u64) -> io::Result<Vec<u8>> {
    let mut piece = vec![0; PIECE_BYTES.min(part.end - offset) as usize];
    part.read(offset, &mut piece)?;
    Ok(piece)
}

/// The index of an original.
pub(crate) fn index(original: &Original) -> io::Result<Vec<u8>> {
    let mut index = Vec::new();
    for part in &original.parts {
        let entry = Entry {
            start: part.start,
            len: part.end - part.start,
            marks: part.encoded_marks()?,
        };
        entry.append_to(&mut index);
    }
    Ok(index)
}

/// The totals and the index of an original that is in memory, and is all standard output.
pub(crate) fn totals_and_index(bytes: &[u8]) -> (Totals, Vec<u8>) {
    let len = bytes.len() as u64;

    // There is a mark after each full interval that is followed by more bytes.
    let mut marks = Vec::new();
    let mut mark = Mark {
        at: Position::START,
        stream: Stream::Stdout,
    };
    let mut rest = bytes;
    while rest.len() as u64 > MARK_INTERVAL_BYTES {
        let (stretch, after) = rest.split_at(MARK_INTERVAL_BYTES as usize);
        mark.at.advance(Stream::Stdout, stretch);
        marks.extend(mark.encode());
        rest = after;
    }

    let totals = Totals {
        stdout_bytes: len,
        disk_bytes: len + marks.len() as u64,
        checksum: Some(crc32fast::hash(bytes)),
        ..Totals::default()
    };
    let mut index = Vec::new();
    let entry = Entry {
        start: 0,
        len,
        marks,
    };
    entry.append_to(&mut index);
    (totals, index)
}

/// What the index says of one part.
struct Entry {
    /// The part's offset in the original.
    start: u64,
    len: u64,
    marks: Vec<u8>,
}

impl Entry {
    fn append_to(&self, index: &mut Vec<u8>) {
        index.reserve(HEADER_BYTES + self.marks.len());
        for number in [self.start, self.len, self.marks.len() as u64] {
            index.extend(number.to_le_bytes());
        }
        index.extend(&self.marks);
    }
}

/// A decoded index.
pub(crate) struct Index {
    entries: Vec<Entry>,
}

impl Index {
    /// The index of an original that is stored without one. See [`has_index`].
    pub fn implied_by(totals: &Totals) -> Self {
        let entry = Entry {
            start: 0,
            len: totals.bytes(),
            marks: Vec::new(),
        };
        Self {
            entries: vec![entry],
        }
    }

    /// Decodes an index, and checks that its parts lie within the original that `totals` describe.
    pub fn decode(mut bytes: &[u8], totals: &Totals) -> io::Result<Self> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            let (header, rest) = bytes.split_at_checked(HEADER_BYTES).ok_or_else(damaged)?;
            let [start, len, marks_len] = decode_numbers(header);
            let (marks, rest) = rest
                .split_at_checked(marks_len as usize)
                .ok_or_else(damaged)?;

            let end = start.checked_add(len).ok_or_else(damaged)?;
            if end > totals.bytes() {
                return Err(damaged());
            }
            entries.push(Entry {
                start,
                len,
                marks: marks.to_vec(),
            });
            bytes = rest;
        }
        Ok(Self { entries })
    }

    /// The length of all the parts together.
    pub fn packed_bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.len).sum()
    }

    /// Makes the original readable. `slice` takes an offset and a length in the packed bytes, and
    /// returns a source for that range.
    pub fn into_original(
        self,
        slice: impl Fn(u64, u64) -> BoxedSource,
        unstored: Option<&Unstored>,
    ) -> io::Result<Original> {
        let mut parts = Vec::new();
        let mut packed_offset = 0;
        for entry in self.entries {
            let data = slice(packed_offset, entry.len);
            parts.push(Part::new(entry.start, data, Box::new(entry.marks))?);
            packed_offset += entry.len;
        }
        Original::join(parts, unstored)
    }
}
