//! An original as it was at one moment: its parts, joined in order.

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::{fs, io};

use toolspool_records::{Record, Totals};
use toolspool_view::Stream;

use super::mark::{Mark, Position};
use super::part::{Part, Stretch};
use super::unstored::Unstored;
use crate::error::{FileContext, Result};
use crate::files::if_present;
use crate::layout::tail_of;

/// An original as it was when it was opened. Bytes that arrive later are not part of it.
pub struct Original {
    /// The parts are in order. There is at least one, and there is at most one gap between them.
    pub(super) parts: Vec<Part>,
    end: Position,
    pub(super) gap: Option<Range<Position>>,
}

impl Original {
    /// Opens the original whose first part is at `path`. The bytes of `unstored` follow its files.
    pub(crate) fn open(path: &Path, unstored: Option<&Unstored>) -> Result<Self> {
        open_parts(path)
            .and_then(|parts| Self::join(parts, unstored))
            .context("read the original", path)
    }

    /// An original that never reached the store.
    pub fn unstored(unstored: &Unstored) -> Self {
        Part::new(0, Box::new(Vec::new()), Box::new(Vec::new()))
            .and_then(|empty_start| Self::join(vec![empty_start], Some(unstored)))
            .expect("a spool's own parts are in memory and consistent")
    }

    /// Joins the stored parts and then the unstored ones. If they have several gaps, the parts
    /// between the first gap and the last are dropped, so that one gap remains.
    pub(super) fn join(mut candidates: Vec<Part>, unstored: Option<&Unstored>) -> io::Result<Self> {
        if let Some(unstored) = unstored {
            candidates.extend(unstored.parts()?);
        }

        let mut parts: Vec<Part> = Vec::new();
        let mut index_after_gap = None;
        for part in candidates.into_iter().filter(Part::has_marks) {
            if let Some(previous) = parts.last_mut() {
                // A write that failed half-way leaves bytes that the next part holds too.
                previous.truncate(part.start)?;
                if previous.end < part.start {
                    match index_after_gap {
                        Some(index) => parts.truncate(index),
                        None => index_after_gap = Some(parts.len()),
                    }
                }
            }
            parts.push(part);
        }

        let mut original = Self {
            parts,
            end: Position::START,
            gap: None,
        };
        original.end = original.position(u64::MAX)?;
        if let Some(index) = index_after_gap {
            let gap_start = original.position(original.parts[index - 1].end)?;
            let gap_end = original.position(original.parts[index].start)?;
            original.gap = Some(gap_start..gap_end);
        }
        Ok(original)
    }

    /// The number of bytes that one stream, or both, produced. This includes the gap.
    pub fn bytes(&self, only: Option<Stream>) -> u64 {
        self.end.bytes(only)
    }

    /// Brings the byte counts in the record of an open result up to what this original holds.
    pub fn refresh(&self, record: &mut Record) {
        if record.open && record.totals.unstored.is_none() {
            record.totals = Totals {
                stdout_bytes: self.bytes(Some(Stream::Stdout)),
                stderr_bytes: self.bytes(Some(Stream::Stderr)),
                disk_bytes: self.parts.iter().map(Part::disk_bytes).sum(),
                ..Totals::default()
            };
        }
    }

    /// Checks that the original has the size that its record gives. The error is a sentence that
    /// says how they differ.
    pub fn check_against(&self, totals: &Totals) -> Result<(), String> {
        let found = self.bytes(None);
        let expected = totals.bytes();
        let stderr_matches = self.bytes(Some(Stream::Stderr)) == totals.stderr_bytes;
        if found == expected && stderr_matches {
            return Ok(());
        }
        match &totals.unstored {
            Some(reason) => Err(format!(
                "only the first {found} of {expected} bytes were kept: {reason}"
            )),
            None => Err(format!(
                "the stored original is damaged: it has {found} bytes, and {expected} were written"
            )),
        }
    }

    /// The CRC-32 of the stored bytes.
    pub(crate) fn checksum(&self) -> io::Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for part in &self.parts {
            part.scan(part.start..part.end, |bytes| {
                hasher.update(bytes);
                ControlFlow::<()>::Continue(())
            })?;
        }
        Ok(hasher.finalize())
    }

    /// The position at `offset`. For an offset in the gap or past the end, this is the position
    /// just after the last stored byte before that offset.
    pub(super) fn position(&self, offset: u64) -> io::Result<Position> {
        let (part, stretch) = self.last_stretch(|mark| mark.at.offset <= offset)?;
        let mut position = stretch.mark.at;
        part.scan(position.offset..offset.min(stretch.end), |bytes| {
            position.advance(stretch.mark.stream, bytes);
            ControlFlow::<()>::Continue(())
        })?;
        Ok(position)
    }

    /// The last stretch whose mark satisfies `is_before`, and the part that holds the stretch.
    /// `is_before` must be true from [`Mark::START`] up to some mark, and false after it.
    pub(super) fn last_stretch(
        &self,
        is_before: impl Fn(&Mark) -> bool,
    ) -> io::Result<(&Part, Stretch)> {
        for part in self.parts.iter().rev() {
            if let Some(stretch) = part.last_stretch(&is_before)? {
                return Ok((part, stretch));
            }
        }
        Err(io::Error::other("the stored original has no start"))
    }
}

/// Opens every part of the original at `path`, in order.
fn open_parts(path: &Path) -> io::Result<Vec<Part>> {
    // The tail is opened first. If there is one, the first part is complete and no longer grows.
    let mut parts = open_tail(&tail_of(path))?;
    parts.insert(0, Part::open(path, 0)?);
    Ok(parts)
}

/// Opens the parts after the first, in order. Their writer may remove the oldest at any moment, so
/// the directory is listed again whenever a part has vanished.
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

        let opened = starts
            .into_iter()
            .map(|start| Part::open(&directory.join(start.to_string()), start))
            .collect();
        if let Some(parts) = if_present(opened)? {
            return Ok(parts);
        }
    }
}
