//! An original as one run of bytes and an index, which is how an object store holds it.
//!
//! For each part, the index has three little-endian 64-bit numbers (its offset in the original, its length, and the
//! length of its marks) and then those marks. The parts' bytes follow one another, so without a gap they are exact.

use std::io;

use toolspool_view::Stream;

use super::mark::{Mark, Position};
use super::part::{Bytes, Part, damaged};
use super::spool::MARK_STRIDE;
use super::{Original, Unstored};
use crate::Totals;

const PIECE_BYTES: u64 = 1 << 20;

/// An original that is whole and has no marks is all said by its length.
pub(crate) fn has_index(totals: &Totals) -> bool {
    totals.checksum.is_none() || totals.disk_bytes != totals.bytes()
}

/// The bytes that were kept, in order.
pub(crate) fn pieces(original: &Original) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    original.parts.iter().flat_map(|part| {
        (part.start..part.end)
            .step_by(PIECE_BYTES as usize)
            .map(|offset| {
                let mut piece = vec![0; PIECE_BYTES.min(part.end - offset) as usize];
                part.read(offset, &mut piece).map(|()| piece)
            })
    })
}

pub(crate) fn index(original: &Original) -> io::Result<Vec<u8>> {
    let entries = original
        .parts
        .iter()
        .map(|part| Ok(entry(part.start, part.end - part.start, &part.marks()?)));
    Ok(entries.collect::<io::Result<Vec<_>>>()?.concat())
}

/// The totals and the index of an original that is in memory.
pub(crate) fn of_bytes(bytes: &[u8]) -> (Totals, Vec<u8>) {
    let (mut at, mut marks, len) = (Position::default(), Vec::new(), bytes.len() as u64);
    for stretch in bytes
        .chunks(MARK_STRIDE as usize)
        .take(len.saturating_sub(1) as usize / MARK_STRIDE as usize)
    {
        at.advance(Stream::Stdout, stretch);
        marks.extend(
            Mark {
                at,
                stream: Stream::Stdout,
            }
            .encode(),
        );
    }
    let (disk_bytes, checksum) = (len + marks.len() as u64, Some(crc32fast::hash(bytes)));
    (
        Totals {
            stdout_bytes: len,
            disk_bytes,
            checksum,
            ..Totals::default()
        },
        entry(0, len, &marks),
    )
}

fn entry(start: u64, len: u64, marks: &[u8]) -> Vec<u8> {
    [
        [start, len, marks.len() as u64]
            .map(u64::to_le_bytes)
            .as_flattened(),
        marks,
    ]
    .concat()
}

/// The offset, length and marks of each part.
pub(crate) struct Parts(Vec<(u64, u64, Vec<u8>)>);

impl Parts {
    pub fn of(index: Option<&[u8]>, totals: &Totals) -> io::Result<Self> {
        let Some(mut index) = index else {
            return Ok(Self(vec![(0, totals.bytes(), Vec::new())]));
        };
        let mut parts = Vec::new();
        while let Some((head, rest)) = index.split_first_chunk::<24>() {
            let [start, len, marks] =
                std::array::from_fn(|number| u64::from_le_bytes(head.as_chunks().0[number]));
            let (marks, rest) = rest.split_at_checked(marks as usize).ok_or_else(damaged)?;
            parts.push((start, len, marks.to_vec()));
            index = rest;
        }
        let within = |(start, len, _): &(u64, u64, _)| {
            start
                .checked_add(*len)
                .is_some_and(|end| end <= totals.bytes())
        };
        if index.is_empty() && parts.iter().all(within) {
            Ok(Self(parts))
        } else {
            Err(damaged())
        }
    }

    /// Of all the parts together.
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, len, _)| len).sum()
    }

    /// `slice` gives the packed bytes at an offset and of a length.
    pub fn join(
        self,
        slice: impl Fn(u64, u64) -> Bytes,
        unstored: Option<&Unstored>,
    ) -> io::Result<Original> {
        let (mut parts, mut packed) = (Vec::new(), 0);
        for (start, len, marks) in self.0 {
            parts.push(Part::new(start, slice(packed, len), Box::new(marks))?);
            packed += len;
        }
        Original::join(
            parts
                .into_iter()
                .chain(unstored.map_or(Ok(Vec::new()), Unstored::parts)?),
        )
    }
}
