//! The bytes that a spool holds in memory after the store has failed to take them.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::part::{MAX_TAIL_PARTS, Part, damaged};
use super::snapshot::Original;

/// The size of a part in memory. Three parts are held at most, which is enough for a view to choose
/// from, and adds little to the size of a process.
pub(super) const HELD_PART_BYTES: u64 = 512 << 10;

/// The start and the true end of the output that the store could not take. They are held in memory
/// so that the output can still be viewed once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unstored {
    /// Why the store stopped taking bytes.
    pub(super) reason: String,
    parts: Vec<HeldPart>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct HeldPart {
    start: u64,
    data: Vec<u8>,
    marks: Vec<u8>,
}

impl Unstored {
    pub(super) fn new(reason: String) -> Self {
        Self {
            reason,
            parts: Vec::new(),
        }
    }

    /// Holds the start and the end of `original`.
    pub(super) fn from_ends(original: &Original, reason: String) -> io::Result<Self> {
        let end = original.bytes(None);
        let mut head_end = end.min(HELD_PART_BYTES);
        let mut tail_start = end.saturating_sub(HELD_PART_BYTES).max(head_end);
        if let Some(gap) = &original.gap {
            head_end = head_end.min(gap.start.offset);
            tail_start = tail_start.max(gap.end.offset);
        }

        let mut unstored = Self::new(reason);
        unstored.hold(original, 0..head_end)?;
        unstored.hold(original, tail_start..end)?;
        Ok(unstored)
    }

    /// Adds a range of `original`, which has no gap in it, as a part.
    fn hold(&mut self, original: &Original, range: Range<u64>) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        self.start_part(range.start);
        let mut offset = range.start;
        while offset < range.end {
            let (part, stretch) = original.last_stretch(|mark| mark.at.offset <= offset)?;
            let end = stretch.end.min(range.end);
            if end <= offset {
                return Err(damaged());
            }
            let mut bytes = vec![0; (end - offset) as usize];
            part.read(offset, &mut bytes)?;
            let mark = Mark {
                at: original.position(offset)?,
                stream: stretch.mark.stream,
            };
            self.write(Some(mark), &bytes);
            offset = end;
        }
        Ok(())
    }

    /// Starts a part at the offset `start`. The first part always stays. If the tail after it is
    /// full, the oldest part of the tail is dropped.
    pub(super) fn start_part(&mut self, start: u64) {
        if self.parts.len() > MAX_TAIL_PARTS {
            self.parts.remove(1);
        }
        self.parts.push(HeldPart {
            start,
            data: Vec::new(),
            marks: Vec::new(),
        });
    }

    /// Appends to the newest part.
    pub(super) fn write(&mut self, mark: Option<Mark>, bytes: &[u8]) {
        let part = self
            .parts
            .last_mut()
            .expect("a part is started before it is written");
        if let Some(mark) = mark {
            part.marks.extend(mark.encode());
        }
        part.data.extend(bytes);
    }

    /// A readable copy of the parts.
    pub(super) fn parts(&self) -> io::Result<Vec<Part>> {
        self.parts
            .iter()
            .cloned()
            .map(|held| Part::new(held.start, Box::new(held.data), Box::new(held.marks)))
            .collect()
    }
}
