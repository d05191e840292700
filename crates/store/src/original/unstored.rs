//! The bytes that a spool holds in memory after the store has failed to take them.

use std::io;

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::part::{MAX_TAIL_PARTS, Part};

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
