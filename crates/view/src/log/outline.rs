//! The structure of a log: its lines that are not blank, their blocks, and which of them repeat.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::marks::*;
use super::signals::{Reader, Signals, without_timestamp};
use super::words::scatter;

/// One line that is not blank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub signals: Signals,
    /// Its place among all the lines given, blank ones included.
    pub line: u32,
    pub bytes: u32,
    /// The entry that opens its block.
    pub head: u32,
    /// The first entry of its shape, and the last one before it (itself, if there is none).
    pub example: u32,
    pub previous: u32,
    /// Entries of its shape: those before it, and all others.
    pub earlier: u16,
    pub alike: u16,
    /// Other entries with its first word, and with its last.
    pub same_opening: u16,
    pub same_closing: u16,
    /// The first entry with its very text, timestamp and margin aside.
    pub original: u32,
    pub copy: bool,
    pub after_blank: bool,
}

impl Entry {
    pub fn has(&self, any: Marks) -> bool {
        self.signals.marks & any != 0
    }

    pub fn rarity(&self) -> f32 {
        1.0 / (1.0 + f32::from(self.alike))
    }

    /// The alarm, which wears off as a line is repeated.
    pub fn fresh_alarm(&self) -> f32 {
        self.signals.alarm * 3.0 / (3.0 + f32::from(self.earlier))
    }

    pub fn is_alarming(&self) -> bool {
        self.fresh_alarm() >= 0.55
    }

    /// Whether a runner reports here how a command ended.
    pub fn ends_step(&self) -> bool {
        self.has(STEP) && self.has(BAD_EXIT | GOOD_EXIT)
    }

    /// How far the line carries the reader: a repeat hardly separates what stands before it from what follows.
    pub fn stride(&self) -> f32 {
        if self.earlier > 2 { 0.25 } else { 1.0 }
    }
}

#[derive(Default)]
pub struct Outline {
    pub entries: Vec<Entry>,
}

impl Outline {
    /// Takes each line with whether it was red.
    pub fn of<'a>(lines: impl ExactSizeIterator<Item = (&'a [u8], bool)>) -> Self {
        let mut reader = Reader::default();
        let mut entries: Vec<Entry> = Vec::with_capacity(lines.len());
        let mut latest = Table::with_capacity_and_hasher(lines.len(), <_>::default());
        let mut originals = Table::with_capacity_and_hasher(lines.len(), <_>::default());
        let mut after_blank = false;
        for (line, (text, red)) in lines.enumerate() {
            let signals = reader.read(text, red);
            if signals.marks & BLANK != 0 {
                after_blank = true;
                continue;
            }
            let at = entries.len() as u32;
            let previous = latest.insert(signals.shape, at).unwrap_or(at);
            let (example, earlier) =
                entries.get(previous as usize).map_or((at, 0), |last| (last.example, last.earlier.saturating_add(1)));
            let original = *originals.entry(digest(without_timestamp(text).trim_ascii())).or_insert(at);
            let mut entry = Entry {
                signals,
                line: line as u32,
                bytes: text.len() as u32,
                head: at,
                example,
                previous,
                earlier,
                original,
                copy: original != at,
                after_blank: std::mem::take(&mut after_blank),
                ..Entry::default()
            };
            if let Some(last) = entries.last().filter(|last| continues(&entries[last.head as usize], last, &entry)) {
                entry.head = last.head;
            }
            entries.push(entry);
        }
        count_kin(&mut entries);
        Self { entries }
    }
}

/// Whether `entry` belongs to the block that `head` opened and that has come as far as `last`.
fn continues(head: &Entry, last: &Entry, entry: &Entry) -> bool {
    if entry.has(COMMAND | NUMBERED) || head.has(COMMAND) || entry.ends_step() {
        return false;
    }
    if entry.has(PASSED) && !entry.has(EXCERPT | DIFF) && entry.signals.indent <= last.signals.indent {
        return false;
    }
    let deeper = entry.signals.indent > head.signals.indent;
    let is_head = last.line == head.line;
    let reports = head.signals.alarm >= 0.5 || head.has(RULE | WARNING);
    if entry.after_blank {
        return reports && (deeper || entry.has(EXCERPT | FRAME) || is_head && head.has(RULE | INTRODUCES));
    }
    let opens = entry.signals.alarm >= 0.6 && entry.has(LABEL | SHOUTED | CROSS) && !reports;
    deeper && !opens
        || entry.has(FRAME | EXCERPT | DIFF)
        || reports && (is_head && entry.signals.opening != head.signals.opening || entry.has(EXPECT | EXCEPTION | ADVICE))
}

fn count_kin(entries: &mut [Entry]) {
    /// Words are counted by hash alone: a chance collision only makes a line look a little more common.
    const SLOTS: usize = 1 << 13;
    let (mut openings, mut closings) = (vec![0u16; SLOTS], vec![0u16; SLOTS]);
    let slots = |entry: &Entry| (entry.signals.opening as usize % SLOTS, entry.signals.closing as usize % SLOTS);
    for at in 0..entries.len() {
        let Entry { example, earlier, .. } = entries[at];
        entries[example as usize].alike = earlier;
        let (opening, closing) = slots(&entries[at]);
        openings[opening] = openings[opening].saturating_add(1);
        closings[closing] = closings[closing].saturating_add(1);
    }
    for at in 0..entries.len() {
        let (alike, (opening, closing)) = (entries[entries[at].example as usize].alike, slots(&entries[at]));
        let entry = &mut entries[at];
        (entry.alike, entry.same_opening, entry.same_closing) = (alike, openings[opening] - 1, closings[closing] - 1);
    }
}

fn digest(text: &[u8]) -> u32 {
    let (chunks, rest) = text.as_chunks::<8>();
    let last = text.last_chunk().map_or_else(|| rest.iter().fold(0, |last, &byte| last << 8 | u64::from(byte)), |last| u64::from_le_bytes(*last));
    let hash = chunks.iter().fold(text.len() as u64, |hash, chunk| scatter(hash ^ u64::from_le_bytes(*chunk)).rotate_left(29));
    (scatter(hash ^ last) >> 32) as u32
}

/// A map whose keys are hashes already.
pub type Table = HashMap<u32, u32, BuildHasherDefault<Rehash>>;

#[derive(Default)]
pub struct Rehash(u64);

impl Hasher for Rehash {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(self.0 as u32 ^ u32::from(byte)));
    }

    fn write_u32(&mut self, key: u32) {
        self.0 = scatter(key.into());
    }
}
