//! The structure of a log: its lines that are not blank, their blocks, and which of them repeat.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use super::signals::marks::*;
use super::signals::{Reader, Signals, without_timestamp};
use crate::text::lanes::scatter;

/// Lines under a title that are taken to belong to it.
const LONGEST_REPORT: u32 = 200;

/// One line that is not blank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub signals: Signals,
    /// Its place among all the lines given, blank ones included.
    pub line: u32,
    pub bytes: u32,
    /// The entry that opens its block.
    pub head: u32,
    pub shape: Kin,
    pub form: Kin,
    /// Other entries with its first word, and with its last.
    pub same_opening: u16,
    pub same_closing: u16,
    /// The first entry with its very text, timestamp and margin aside.
    pub original: u32,
    pub after_blank: bool,
}

/// An entry's place among those of its shape, or of its form.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kin {
    pub first: u32,
    /// The last one before it, or itself if there is none.
    pub previous: u32,
    pub earlier: u32,
    pub others: u32,
}

impl Entry {
    #[inline]
    pub fn has(&self, any: Marks) -> bool {
        self.signals.marks & any != 0
    }

    /// The alarm, which wears off as a line is repeated.
    #[inline]
    pub fn fresh_alarm(&self) -> f32 {
        self.signals.alarm * 3.0 / (3.0 + self.shape.earlier as f32)
    }

    #[inline]
    pub fn is_alarming(&self) -> bool {
        self.fresh_alarm() >= 0.55
    }

    /// Whether a runner reports here how a command ended.
    #[inline]
    pub fn ends_step(&self) -> bool {
        self.has(STEP) && self.has(BAD_EXIT | GOOD_EXIT)
    }

    #[inline]
    pub fn fails_step(&self) -> bool {
        self.has(STEP) && self.has(BAD_EXIT)
    }

    /// Whether the line says that something is wrong.
    #[inline]
    pub fn is_message(&self) -> bool {
        (self.signals.alarm >= SUSPECT || self.has(WARNING) && !self.has(PASSED))
            && !self.has(FRAME | EXCERPT)
    }

    /// Whether the line counts failures or gives a bad status, and the first of its form does not: "2 failed" after
    /// "0 failed". It is then no repeat of its form.
    pub fn turns_bad(&self, entries: &[Entry]) -> bool {
        self.has(TALLY | BAD_EXIT) && !entries[self.form.first as usize].has(TALLY | BAD_EXIT)
    }

    /// Whether the line is one of many that report work done or a test passed, or of a great many that open alike.
    #[inline]
    pub fn is_routine(&self) -> bool {
        let is_listed =
            self.has(PASSED | ROUTINE) && self.same_opening.max(self.same_closing) >= 32;
        let is_ubiquitous = self.same_opening >= 400
            && self.signals.words > 1
            && !self.has(LOCATION | FRAME | DIFF | EXPECT | URL);
        (is_listed || is_ubiquitous) && !self.is_message()
    }

    /// How far the line carries the reader: a repeat hardly separates what stands before it from what follows.
    #[inline]
    pub fn stride(&self) -> f32 {
        if self.shape.earlier > 2 { 0.25 } else { 1.0 }
    }
}

/// Builds the entries of a log from its lines, given in order.
#[derive(Default)]
pub struct Outline {
    entries: Vec<Entry>,
    reader: Reader,
    shapes: Table,
    forms: Table,
    texts: Table,
    after_blank: bool,
}

impl Outline {
    /// For about this many lines.
    pub fn with_capacity(lines: usize) -> Outline {
        let table = |lines| Table::with_capacity_and_hasher(lines, <_>::default());
        Outline {
            entries: Vec::with_capacity(lines),
            shapes: table(lines / 4),
            forms: table(lines / 4),
            texts: table(lines),
            ..Outline::default()
        }
    }

    /// `text` is cleaned, and `line` is the caller's index for it.
    pub fn push(&mut self, line: usize, text: &[u8], red: bool) {
        let signals = self.reader.read(text, red);
        if signals.marks & BLANK != 0 {
            self.after_blank = true;
            return;
        }
        let entries = &self.entries;
        let at = entries.len() as u32;
        let kin = |latest: &mut Table, key: u32, of: fn(&Entry) -> Kin| match latest.insert(key, at)
        {
            Some(previous) => {
                let kin = of(&entries[previous as usize]);
                Kin {
                    previous,
                    earlier: kin.earlier + 1,
                    ..kin
                }
            }
            None => Kin {
                first: at,
                previous: at,
                earlier: 0,
                others: 0,
            },
        };
        let mut entry = Entry {
            signals,
            line: line as u32,
            bytes: text.len() as u32,
            head: at,
            shape: kin(&mut self.shapes, signals.shape, |entry| entry.shape),
            form: kin(&mut self.forms, signals.form, |entry| entry.form),
            original: *self
                .texts
                .entry(digest(without_timestamp(text).trim_ascii()))
                .or_insert(at),
            after_blank: std::mem::take(&mut self.after_blank),
            ..Entry::default()
        };
        if let Some(last) = entries
            .last()
            .filter(|last| continues(entries, last, &entry))
        {
            entry.head = last.head;
        }
        self.entries.push(entry);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn finish(mut self) -> Vec<Entry> {
        count_kin(&mut self.entries);
        self.entries
    }
}

/// The entries in blocks: a message with its excerpt, its diff and its frames.
pub fn blocks(entries: &[Entry]) -> impl Iterator<Item = Range<usize>> {
    entries
        .chunk_by(|one, next| one.head == next.head)
        .map(|block| block[0].head as usize..block[0].head as usize + block.len())
}

/// Whether `entry` belongs to the block that has come as far as `last`.
fn continues(entries: &[Entry], last: &Entry, entry: &Entry) -> bool {
    let head = &entries[last.head as usize];
    if entry.has(COMMAND | NUMBERED | TITLE) || head.has(COMMAND) || entry.ends_step() {
        return false;
    }
    if head.has(TITLE) {
        // A report has blank lines and any margins, but a new heading after two blank lines is past its end.
        return !entry.has(RULE)
            && entry.line < head.line + LONGEST_REPORT
            && entry.line < last.line + 3;
    }
    let (indent, is_head) = (entry.signals.indent, last.line == head.line);
    if entry.has(PASSED) && !entry.has(EXCERPT | DIFF) && indent <= last.signals.indent {
        return false;
    }
    if entry.has(CROSS) {
        return last.has(CROSS) && indent == 0 && entry.signals.opening == last.signals.opening;
    }
    // Routine that was under way before the head goes on after it, however far it is indented.
    let before = (last.head as usize).checked_sub(1).map(|at| &entries[at]);
    let is_same_work =
        |before: &Entry| before.signals.opening == entry.signals.opening && before.has(ROUTINE);
    if entry.has(ROUTINE)
        && !entry.has(WARNING)
        && head.signals.alarm >= SUSPECT
        && (entry.has(PROGRESS | FETCH) && !entry.has(EXCERPT | DIFF | LOCATION | CODE | QUOTED)
            || before.is_some_and(is_same_work))
    {
        return false;
    }
    let deeper = indent > head.signals.indent;
    let reports = head.signals.alarm >= SUSPECT || head.has(RULE | WARNING);
    if entry.after_blank {
        return reports
            && (deeper || entry.has(EXCERPT | FRAME) || is_head && head.has(RULE | INTRODUCES));
    }
    if is_head && head.has(INTRODUCES) && (reports || entry.has(DIAGNOSTIC)) {
        return true;
    }
    if entry.has(FRAME | EXCERPT | DIFF)
        || last.has(FRAME) && entry.has(EXCEPTION) && reports && !entry.has(ERROR | TIMED)
    {
        return true;
    }
    if deeper {
        return reports || !(entry.signals.alarm >= LIKELY && entry.has(LABEL | SHOUTED));
    }
    // A line of a form that has been seen outside such a block goes on with the log, and not with the message.
    let was_elsewhere = entries
        .get(entry.form.previous as usize)
        .is_some_and(|previous| entries[previous.head as usize].signals.alarm < SUSPECT);
    let is_another = was_elsewhere && !entry.has(EXPECT)
        || entry.signals.opening == head.signals.opening
        || entry.has(ROUTINE)
        || entry.has(DIAGNOSTIC) && head.has(DIAGNOSTIC) && entry.has(ERROR | WARNING);
    reports
        && (entry.has(EXCEPTION)
            && !entry.has(DIAGNOSTIC)
            && entry.signals.shape != head.signals.shape
            || !is_another && (is_head || entry.has(EXPECT | ADVICE)))
}

fn count_kin(entries: &mut [Entry]) {
    /// Words are counted by hash alone: a chance collision only makes a line look a little more common.
    const SLOTS: usize = 1 << 13;
    let (mut openings, mut closings) = (vec![0u16; SLOTS], vec![0u16; SLOTS]);
    let slots = |entry: &Entry| {
        (
            entry.signals.opening as usize % SLOTS,
            entry.signals.closing as usize % SLOTS,
        )
    };
    for at in 0..entries.len() {
        let Entry { shape, form, .. } = entries[at];
        entries[shape.first as usize].shape.others = shape.earlier;
        entries[form.first as usize].form.others = form.earlier;
        let (opening, closing) = slots(&entries[at]);
        openings[opening] = openings[opening].saturating_add(1);
        closings[closing] = closings[closing].saturating_add(1);
    }
    for at in 0..entries.len() {
        entries[at].shape.others = entries[entries[at].shape.first as usize].shape.others;
        entries[at].form.others = entries[entries[at].form.first as usize].form.others;
        let (opening, closing) = slots(&entries[at]);
        (entries[at].same_opening, entries[at].same_closing) =
            (openings[opening] - 1, closings[closing] - 1);
    }
}

fn digest(text: &[u8]) -> u32 {
    let (chunks, rest) = text.as_chunks::<8>();
    let last = text.last_chunk().map_or_else(
        || {
            rest.iter()
                .fold(0, |last, &byte| last << 8 | u64::from(byte))
        },
        |last| u64::from_le_bytes(*last),
    );
    let hash = chunks.iter().fold(text.len() as u64, |hash, chunk| {
        scatter(hash ^ u64::from_le_bytes(*chunk)).rotate_left(29)
    });
    (scatter(hash ^ last) >> 32) as u32
}

/// A map whose keys are hashes already.
pub type Table = HashMap<u32, u32, BuildHasherDefault<Rehash>>;

#[derive(Default)]
pub struct Rehash(u64);

impl Hasher for Rehash {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes
            .iter()
            .for_each(|&byte| self.write_u32(self.0 as u32 ^ u32::from(byte)));
    }

    #[inline]
    fn write_u32(&mut self, key: u32) {
        self.0 = scatter(key.into());
    }
}
