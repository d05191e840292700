//! The lines that are not blank, and which of them repeat.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::headings::Node;
use crate::log::signals::Signals;
use crate::log::signals::marks::*;
use crate::text::lanes::scatter;

/// Lines that report work done are routine if this many of them open or close alike.
const MIN_ROUTINE_LINES: u16 = 32;

/// One line that is not blank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub signals: Signals,
    pub node: Node,
    /// The index of its row.
    pub row: u32,
    pub bytes: u32,
    /// A hash of its text, without timestamp or margin.
    pub text: u32,
    /// The first entry with the same text.
    pub original: u32,
    /// Its place among the lines that differ from it only in numbers and ids.
    pub shape: Repetition,
    /// Its place among the lines that differ from it only in their values.
    pub pattern: Repetition,
    /// How many other entries have its first word, and how many its last.
    pub same_opening: u16,
    pub same_closing: u16,
    /// Whether it would repeat a common pattern but for one value.
    pub has_rare_value: bool,
    /// Whether this is the first line with its first word and severity that names its file.
    pub is_first_of_file: bool,
    pub after_blank: bool,
}

/// An entry's place among those that are like it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repetition {
    pub first: u32,
    pub earlier: u32,
    pub others: u32,
}

impl Repetition {
    pub fn count(self) -> u32 {
        self.others + 1
    }

    /// Returns the place of each key among those that equal it.
    pub fn of_keys(keys: &[u32]) -> Vec<Repetition> {
        // The keys are hashes, so they index an open table of their first places.
        const FREE: u32 = u32::MAX;
        let last_slot = (keys.len() * 2).next_power_of_two() - 1;
        let mut firsts = vec![FREE; last_slot + 1];
        let mut all = vec![Repetition::default(); keys.len()];
        for (at, &key) in keys.iter().enumerate() {
            let mut slot = (scatter(key.into()) >> 32) as usize & last_slot;
            while firsts[slot] != FREE && keys[firsts[slot] as usize] != key {
                slot = (slot + 1) & last_slot;
            }
            firsts[slot] = firsts[slot].min(at as u32);
            let first = firsts[slot] as usize;
            all[first].others += u32::from(first != at);
            all[at].first = first as u32;
            all[at].earlier = all[first].others;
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
    #[inline]
    pub fn has(&self, any: Marks) -> bool {
        self.signals.marks & any != 0
    }

    /// Whether the line says that something is wrong.
    #[inline]
    pub fn is_message(&self) -> bool {
        let is_warning = self.has(WARNING) && !self.has(PASSED);
        (self.signals.alarm >= SUSPECT || is_warning) && !self.has(FRAME | EXCERPT)
    }

    /// Whether the line reports a failure in the way that tools do.
    #[inline]
    pub fn is_report(&self) -> bool {
        self.signals.alarm >= CERTAIN && self.has(REPORTED | DIAGNOSTIC | CROSS)
    }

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
        self.has(STEP) && self.has(BAD_EXIT | GOOD_EXIT) && !self.has(INDENTED | CROSS)
    }

    #[inline]
    pub fn fails_step(&self) -> bool {
        self.ends_step() && self.has(BAD_EXIT)
    }

    /// Whether the line is one of many that report work done or a test passed.
    #[inline]
    pub fn is_routine(&self) -> bool {
        let is_listed = self.same_opening.max(self.same_closing) >= MIN_ROUTINE_LINES;
        self.has(PASSED | ROUTINE) && is_listed && !self.is_message()
    }
}

/// Counts the entries that have the same text, shape, first word and last word.
pub fn count_repeats(entries: &mut [Entry]) {
    let repetitions = |key: fn(&Entry) -> u32| {
        let keys: Vec<u32> = entries.iter().map(key).collect();
        Repetition::of_keys(&keys)
    };
    let texts = repetitions(|entry| entry.text);
    let shapes = repetitions(|entry| entry.signals.shape);

    // Words are counted by hash alone. A collision only makes a line look a little commoner.
    const SLOTS: usize = 1 << 13;
    let mut openings = vec![0u16; SLOTS];
    let mut closings = vec![0u16; SLOTS];
    let slot = |hash: u32| hash as usize % SLOTS;
    for Entry { signals, .. } in entries.iter() {
        let opening = &mut openings[slot(signals.opening)];
        *opening = opening.saturating_add(1);
        let closing = &mut closings[slot(signals.closing)];
        *closing = closing.saturating_add(1);
    }

    for (at, entry) in entries.iter_mut().enumerate() {
        entry.original = texts[at].first;
        entry.shape = shapes[at];
        entry.same_opening = openings[slot(entry.signals.opening)] - 1;
        entry.same_closing = closings[slot(entry.signals.closing)] - 1;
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
        for &byte in bytes {
            self.write_u32(self.0 as u32 ^ u32::from(byte));
        }
    }

    #[inline]
    fn write_u32(&mut self, key: u32) {
        self.0 = scatter(key.into());
    }
}
