//! The exact bytes that a tool produced: both streams in arrival order, in one plain file.
//!
//! An original that outgrows its limit goes on in short parts, of which only the last two stay, so it has a start, one
//! gap and its true end. Offsets and line numbers count the gap.

mod mark;
#[cfg(feature = "shared-store")]
pub(crate) mod packed;
mod part;
mod reader;
mod sink;
mod spool;

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::{fs, io};

pub use reader::Reader;
pub use sink::Unstored;
pub use spool::Spool;
use toolspool_view::Stream;

use crate::error::OnFile;
use crate::layout::{if_present, tail_of};
use crate::{Record, Result, Totals};
use mark::{Mark, Position};
use part::{Part, Stretch};

/// Small enough to stay in a core's cache.
const SCAN_BYTES: u64 = 64 << 10;

/// An original at one moment.
pub struct Original {
    /// In order, never empty, with at most one gap between them.
    parts: Vec<Part>,
    end: Position,
    gap: Option<Range<Position>>,
}

impl Original {
    pub(crate) fn open(path: &Path, unstored: Option<&Unstored>) -> Result<Self> {
        let open = || {
            let tail = open_tail(&tail_of(path))?;
            let on_disk = std::iter::once(Part::open(path, 0)?).chain(tail);
            Self::join(on_disk.chain(unstored.map_or(Ok(Vec::new()), Unstored::parts)?))
        };
        open().on("read the original", path)
    }

    /// An original that never reached the store.
    pub fn unstored(unstored: &Unstored) -> Self {
        let join = || {
            Self::join(
                std::iter::once(Part::new(0, Box::new(Vec::new()), Box::new(Vec::new()))?)
                    .chain(unstored.parts()?),
            )
        };
        join().expect("a spool's own parts are in memory and consistent")
    }

    /// Keeps the parts that continue the first, and the last contiguous run of the rest.
    fn join(candidates: impl Iterator<Item = Part>) -> io::Result<Self> {
        let mut parts: Vec<Part> = Vec::new();
        let mut after_gap = None;
        for part in candidates.filter(Part::is_marked) {
            if let Some(previous) = parts.last_mut() {
                // A write that failed half-way left bytes that the next part holds too.
                previous.end_at(part.start)?;
                if previous.end < part.start {
                    parts.truncate(*after_gap.get_or_insert(parts.len()));
                }
            }
            parts.push(part);
        }
        let mut original = Self {
            parts,
            end: Position::default(),
            gap: None,
        };
        original.end = original.position(u64::MAX)?;
        if let Some(index) = after_gap {
            original.gap = Some(
                original.position(original.parts[index - 1].end)?
                    ..original.position(original.parts[index].start)?,
            );
        }
        Ok(original)
    }

    /// Both streams, or one alone in its own offsets and line numbers.
    pub fn reader(&self, only: Option<Stream>) -> Reader<'_> {
        Reader::new(self, only)
    }

    /// Bytes produced, the gap included.
    pub fn bytes(&self, only: Option<Stream>) -> u64 {
        self.end.bytes(only)
    }

    fn totals(&self) -> Totals {
        Totals {
            stdout_bytes: self.bytes(Some(Stream::Stdout)),
            stderr_bytes: self.bytes(Some(Stream::Stderr)),
            disk_bytes: self.parts.iter().map(Part::disk_bytes).sum(),
            ..Totals::default()
        }
    }

    /// Brings the byte counts in the record of an open result up to what this original holds.
    pub fn refresh(&self, record: &mut Record) {
        if record.open && record.totals.unstored.is_none() {
            record.totals = self.totals();
        }
    }

    /// Says how the original differs in size from what its record says was produced.
    pub fn check_against(&self, totals: &Totals) -> Result<(), String> {
        let (found, expected) = (self.bytes(None), totals.bytes());
        match &totals.unstored {
            _ if found == expected && self.bytes(Some(Stream::Stderr)) == totals.stderr_bytes => {
                Ok(())
            }
            Some(reason) => Err(format!(
                "only the first {found} of {expected} bytes were kept: {reason}"
            )),
            None => Err(format!(
                "the stored original is damaged: it has {found} bytes, and {expected} were written"
            )),
        }
    }

    pub(crate) fn checksum(&self) -> io::Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for part in &self.parts {
            scan(part, part.start..part.end, |bytes| {
                hasher.update(bytes);
                ControlFlow::<()>::Continue(())
            })?;
        }
        Ok(hasher.finalize())
    }

    /// What precedes `offset`. An offset in the gap or past the end stands for the last kept point before it.
    fn position(&self, offset: u64) -> io::Result<Position> {
        let (
            part,
            Stretch {
                mark: Mark { mut at, stream },
                end,
                ..
            },
        ) = self.last_stretch(|mark| mark.at.offset <= offset)?;
        scan(&self.parts[part], at.offset..offset.min(end), |bytes| {
            at.advance(stream, bytes);
            ControlFlow::<()>::Continue(())
        })?;
        Ok(at)
    }

    /// The last stretch whose mark is `early`, and the index of its part. [`Mark::START`] must be early.
    fn last_stretch(&self, early: impl Fn(&Mark) -> bool) -> io::Result<(usize, Stretch)> {
        for (index, part) in self.parts.iter().enumerate().rev() {
            if let Some(stretch) = part.last_stretch(&early)? {
                return Ok((index, stretch));
            }
        }
        Err(io::Error::other("the stored original has no start"))
    }
}

/// Hands a range of one part to `visit`, piece by piece, until it breaks.
fn scan<T>(
    part: &Part,
    range: Range<u64>,
    mut visit: impl FnMut(&[u8]) -> ControlFlow<T>,
) -> io::Result<Option<T>> {
    let mut buffer = vec![0; SCAN_BYTES.min(range.end.saturating_sub(range.start)) as usize];
    for offset in range.clone().step_by(SCAN_BYTES as usize) {
        let piece = &mut buffer[..SCAN_BYTES.min(range.end - offset) as usize];
        part.read(offset, piece)?;
        if let ControlFlow::Break(found) = visit(piece) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// The parts past the limit, in order. Their writer may remove the older ones at any moment.
fn open_tail(directory: &Path) -> io::Result<Vec<Part>> {
    loop {
        let Some(entries) = if_present(fs::read_dir(directory))? else {
            return Ok(Vec::new());
        };
        let mut starts: Vec<u64> = entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        starts.sort_unstable();
        let parts = starts
            .into_iter()
            .map(|start| Part::open(&directory.join(start.to_string()), start));
        if let Some(parts) = if_present(parts.collect())? {
            return Ok(parts);
        }
    }
}
