//! The lines that are not blank, their blocks, and which of them repeat.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

use super::headings::Node;
use super::patterns::digest;
use crate::log::signals::marks::*;
use crate::log::signals::{Reader, Signals, without_timestamp};
use crate::text::lanes::scatter;

/// Lines under a title that are taken to belong to it.
const MAX_REPORT_LINES: u32 = 200;

/// One line that is not blank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub signals: Signals,
    /// Its place among all the lines given, blank ones included.
    pub line: u32,
    pub bytes: u32,
    /// The entry that opens its block.
    pub head: u32,
    pub shape: Repetition,
    pub form: Repetition,
    pub pattern: Repetition,
    /// Whether this is the first line with its first word and severity that names its file.
    pub is_first_of_file: bool,
    pub node: Node,
    /// Other entries with its first word, and with its last.
    pub same_opening: u16,
    pub same_closing: u16,
    /// The first entry with its very text, timestamp and margin aside.
    pub original: u32,
    pub after_blank: bool,
}

/// An entry's place among those of its shape, its form or its pattern.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repetition {
    pub first: u32,
    /// The last one before it, or itself if there is none.
    pub previous: u32,
    pub earlier: u32,
    pub others: u32,
}

impl Repetition {
    pub fn count(self) -> u32 {
        self.others + 1
    }

    /// Returns the place of each key among those that equal it.
    pub fn of_keys(keys: &[u32]) -> Vec<Repetition> {
        let mut latest = Table::with_capacity_and_hasher(keys.len() / 2, Default::default());
        let mut all: Vec<Repetition> = Vec::with_capacity(keys.len());
        for (at, &key) in (0..).zip(keys) {
            let previous = latest.insert(key, at).unwrap_or(at);
            let mut repetition = Repetition {
                first: at,
                previous,
                ..Repetition::default()
            };
            if previous != at {
                repetition.first = all[previous as usize].first;
                repetition.earlier = all[previous as usize].earlier + 1;
                all[repetition.first as usize].others = repetition.earlier;
            }
            all.push(repetition);
        }
        for at in 0..all.len() {
            all[at].others = all[all[at].first as usize].others;
        }
        all
    }
}

/// How much trouble a line speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    None,
    Warning,
    Error,
}

impl Entry {
    pub fn severity(&self) -> Severity {
        let is_warning = self.has(WARNING) && !self.has(FAILURE);
        if !self.is_message() {
            Severity::None
        } else if self.signals.alarm >= LIKELY && !is_warning {
            Severity::Error
        } else {
            Severity::Warning
        }
    }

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

/// Builds the entries of a text from its lines, given in order.
#[derive(Default)]
pub struct EntryBuilder {
    entries: Vec<Entry>,
    reader: Reader,
    shapes: Table,
    forms: Table,
    texts: Table,
    after_blank: bool,
}

impl EntryBuilder {
    /// Makes a builder with room for about this many lines.
    pub fn with_capacity(lines: usize) -> EntryBuilder {
        let table = |lines| Table::with_capacity_and_hasher(lines, Default::default());
        EntryBuilder {
            entries: Vec::with_capacity(lines),
            shapes: table(lines / 4),
            forms: table(lines / 4),
            texts: table(lines),
            ..EntryBuilder::default()
        }
    }

    /// Adds the cleaned text of the row at `line`, and returns its entry unless it is blank.
    pub fn push(&mut self, line: usize, text: &[u8], is_red: bool) -> Option<&mut Entry> {
        let signals = self.reader.read(text, is_red);
        if signals.marks & BLANK != 0 {
            self.after_blank = true;
            return None;
        }

        let entries = &self.entries;
        let at = entries.len() as u32;
        let after = |previous: Option<u32>, of: fn(&Entry) -> Repetition| match previous {
            Some(previous) => {
                let earlier = of(&entries[previous as usize]);
                Repetition {
                    previous,
                    earlier: earlier.earlier + 1,
                    ..earlier
                }
            }
            None => Repetition {
                first: at,
                previous: at,
                ..Repetition::default()
            },
        };
        let text_hash = digest(without_timestamp(text).trim_ascii());
        let mut entry = Entry {
            signals,
            line: line as u32,
            bytes: text.len() as u32,
            head: at,
            shape: after(self.shapes.insert(signals.shape, at), |entry| entry.shape),
            form: after(self.forms.insert(signals.form, at), |entry| entry.form),
            original: *self.texts.entry(text_hash).or_insert(at),
            after_blank: std::mem::take(&mut self.after_blank),
            ..Entry::default()
        };
        if let Some(last) = entries.last()
            && continues(entries, last, &entry)
        {
            entry.head = last.head;
        }
        self.entries.push(entry);
        self.entries.last_mut()
    }

    pub fn so_far(&self) -> &[Entry] {
        &self.entries
    }

    pub fn finish(mut self) -> Vec<Entry> {
        count_repetitions(&mut self.entries);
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
            && entry.line < head.line + MAX_REPORT_LINES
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

fn count_repetitions(entries: &mut [Entry]) {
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
