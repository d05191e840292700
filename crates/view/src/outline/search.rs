//! The fast search through the middle of a large log, for the places that are worth reading.

use std::io;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use super::entries::{Entry, Table};
use crate::Source;
use crate::log::signals::marks::{BLANK, CERTAIN, REPORTED, SUSPECT};
use crate::log::signals::{Reader, Signals};
use crate::source::{BLOCK, at_most, fill, newlines, read, stored_parts};
use crate::text::lanes::skeleton;
use crate::text::{Cleaner, line_start};

/// Parts of the commonest words of failure. They are few and of four bytes, which keeps the search in vector registers.
const NEEDLES: [&str; 22] = [
    "rror", "RROR", "ERR!", "FAIL", "fail", "Fail", "FATA", "atal", "anic", "xcep", "CRIT", "SEVE",
    "egme", "bort", "t ok", "anno", "ille", "enie", "ndef", "efus", "foun", "such",
];

/// Bytes that messages hold, the likeliest first. One that a monotonous log has not used gives away a line that is
/// unlike the rest, whatever its words.
const TELLING: &[u8] =
    b"etaoinrs:ldcumpfhgbywvxkE'!(\"`,.[^TSRAIONFCDLMPUW?*#<>=-_/jqzBGHKVXYZ\xe2";

/// Up to this many lines, every line is looked at, which takes some 30 ms at most.
const MAX_LINES_LOOKED_AT: u64 = 200_000;
const MAX_BYTES_LOOKED_AT: u64 = 16 << 20;

/// Finds of each [`Grade`], so that weak ones cannot crowd out strong ones. More failures than this fit in no view.
const MAX_FINDS: [usize; 3] = [32, 32, 128];
/// Finds of one form: the others are counted.
const MAX_OF_A_FORM: u32 = 8;
/// Lines read before a find, which often name the test or the file.
const LINES_BEFORE: u64 = 6;
const BYTES_BEFORE: u64 = 4096;
/// Forms that are counted, which keeps memory flat.
const MAX_REMEMBERED: usize = 1 << 14;

/// Lines whose judgement is remembered. A power of two.
const RECENT: usize = 1 << 12;

enum Grade {
    Unusual,
    Suspect,
    Failure,
}

/// How many lines of each alarming form lie in the parts of a log that were not read.
#[derive(Default)]
pub struct Repeats {
    counts: Table,
    coverage: Coverage,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Coverage {
    #[default]
    EveryLine,
    /// The lines that hold a needle.
    Needles,
    /// The search had enough before the end.
    Partial,
}

impl Repeats {
    /// Stands for parts that nobody has searched.
    pub fn unknown() -> Repeats {
        Repeats {
            counts: Table::default(),
            coverage: Coverage::Partial,
        }
    }

    /// How many lines have the form of `signals`.
    pub fn count(&self, signals: &Signals) -> u64 {
        self.counts.get(&signals.form).copied().unwrap_or(0).into()
    }

    /// Whether there cannot be more such lines than [`Repeats::count`] says.
    pub fn is_exact(&self, signals: &Signals) -> bool {
        match self.coverage {
            Coverage::EveryLine => signals.alarm > 0.0 || self.counts.is_empty(),
            Coverage::Needles => self.count(signals) > 0,
            Coverage::Partial => false,
        }
    }

    /// Takes off lines that were read after all.
    pub fn discount(&mut self, entries: &[Entry]) {
        for entry in entries {
            if let Some(count) = self.counts.get_mut(&entry.signals.form) {
                *count = count.saturating_sub(1);
            }
        }
    }
}

/// Returns the offset and the line number from which to read each find, in order. `start` is where the log starts,
/// and `known` are its entries before `middle`.
pub fn search(
    source: &dyn Source,
    start: u64,
    middle: Range<u64>,
    known: &[Entry],
) -> io::Result<(Vec<(u64, u64)>, Repeats)> {
    let line_bytes = (middle.start - start) / known.len().max(1) as u64;
    let size = middle.end - middle.start;
    let mut judge = Judge::new(known);
    let mut needles = None;
    if size > MAX_BYTES_LOOKED_AT || size / line_bytes.max(1) > MAX_LINES_LOOKED_AT {
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(NEEDLES);
        needles = Some(searcher.map_err(io::Error::other)?);
        judge.repeats.coverage = Coverage::Needles;
    }
    let sample_start = start.max(middle.start.saturating_sub(BLOCK as u64));
    let mut unused = Unused(TELLING.to_vec());
    unused.strike(&read(source, sample_start..middle.start)?);

    let mut finds = Vec::new();
    let mut buf = vec![0; at_most(BLOCK, &middle)];
    for mut part in stored_parts(source, middle) {
        if part.is_empty() {
            continue;
        }
        let floor = part.start;
        let mut number = source.line_at(floor)?;
        while !part.is_empty() && judge.repeats.coverage != Coverage::Partial {
            let filled = fill(source, part.start, &mut buf[..at_most(BLOCK, &part)])?;
            if filled == 0 {
                break;
            }
            let block = &buf[..memchr::memrchr(b'\n', &buf[..filled]).map_or(filled, |at| at + 1)];
            let mut starts = unused.lines_in(block);
            starts.extend(judge.lines_in(block, needles.as_ref()));
            for at in starts {
                let number = number + newlines(&block[..at]);
                finds.push(step_back(source, floor, part.start + at as u64, number)?);
            }
            number += newlines(block);
            part.start += block.len() as u64;
        }
    }
    finds.sort_unstable();
    finds.dedup();
    Ok((finds, judge.repeats))
}

/// The start and the number of the line a few before the one that holds `offset`, unless those between are long.
fn step_back(source: &dyn Source, floor: u64, offset: u64, number: u64) -> io::Result<(u64, u64)> {
    let start = line_start(source, floor, offset)?;
    let from = floor.max(start.saturating_sub(BYTES_BEFORE));
    let before = read(source, from..start)?;
    let starts = memchr::memrchr_iter(b'\n', &before).map(|end| from + end as u64 + 1);
    Ok(starts
        .zip((0..=LINES_BEFORE).map(|back| number - back))
        .last()
        .unwrap_or((start, number)))
}

fn line_around(block: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memrchr(b'\n', &block[..at]).map_or(0, |end| end + 1);
    start..memchr::memchr(b'\n', &block[at..]).map_or(block.len(), |end| at + end + 1)
}

/// The telling bytes that the log has not used so far. Each find strikes one at least, so finds are few.
struct Unused(Vec<u8>);

impl Unused {
    fn strike(&mut self, text: &[u8]) {
        self.0.retain(|&byte| memchr::memchr(byte, text).is_none());
    }

    /// The starts of the lines that are the first to hold one of the six likeliest.
    fn lines_in(&mut self, block: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let first =
            |few: &[u8]| memchr::memchr3(few[0], few[few.len() / 2], few[few.len() - 1], block);
        while let Some(at) = self.0.chunks(3).take(2).find_map(first) {
            let line = line_around(block, at);
            self.strike(&block[line.clone()]);
            found.push(line.start);
        }
        found
    }
}

/// Decides which lines are finds, and counts the alarming ones.
struct Judge {
    reader: Reader,
    cleaner: Cleaner,
    shapes: Table,
    /// Finds so far, of each form and of each grade.
    forms: Table,
    grades: [usize; 3],
    /// The skeleton of a line judged lately, and its form if it was alarming. Most lines of a monotonous log end here.
    recent: Vec<(u64, Option<u32>)>,
    repeats: Repeats,
}

impl Judge {
    fn new(known: &[Entry]) -> Judge {
        Judge {
            reader: Reader::default(),
            cleaner: Cleaner::default(),
            shapes: known.iter().map(|entry| (entry.signals.shape, 0)).collect(),
            forms: Table::default(),
            grades: [0; _],
            recent: vec![(0, None); RECENT],
            repeats: Repeats::default(),
        }
    }

    /// The starts of the finds among the lines of `block` that hold a needle, or among all its lines.
    fn lines_in(&mut self, block: &[u8], needles: Option<&AhoCorasick>) -> Vec<usize> {
        let mut found = Vec::new();
        let mut from = 0;
        while from < block.len() {
            if let Some(needles) = needles {
                let Some(hit) = needles.find(&block[from..]) else {
                    break;
                };
                from += hit.start();
            }
            let line = line_around(block, from);
            if self.wants(&block[line.clone()]) {
                found.push(line.start);
            }
            from = line.end;
            // In a flood, the next line too was judged lately, so it needs no search.
            while let Some(next) =
                memchr::memchr(b'\n', &block[from..]).map(|end| &block[from..=from + end])
                && let skeleton = skeleton(next)
                && self.recent[slot(skeleton)].0 == skeleton
            {
                self.count(slot(skeleton));
                from += next.len();
            }
        }
        found
    }

    fn wants(&mut self, raw: &[u8]) -> bool {
        let skeleton = skeleton(raw);
        let slot = slot(skeleton);
        let mut wanted = false;
        if self.recent[slot].0 != skeleton {
            let signals = self.reader.read(self.cleaner.bytes(raw), false);
            self.recent[slot] = (skeleton, (signals.alarm > 0.0).then_some(signals.form));
            wanted = signals.marks & BLANK == 0 && self.is_find(&signals);
        }
        self.count(slot);
        wanted
    }

    #[inline]
    fn count(&mut self, slot: usize) {
        if let Some(form) = self.recent[slot].1 {
            let has_room = self.repeats.counts.len() < MAX_REMEMBERED;
            match self.repeats.counts.get_mut(&form) {
                Some(count) => *count = count.saturating_add(1),
                None if has_room => drop(self.repeats.counts.insert(form, 1)),
                None => {}
            }
        }
    }

    fn is_find(&mut self, signals: &Signals) -> bool {
        let grade = match signals.alarm {
            CERTAIN.. if signals.marks & REPORTED != 0 => Grade::Failure,
            SUSPECT.. => Grade::Suspect,
            _ => Grade::Unusual,
        } as usize;
        let of_form = self.forms.get(&signals.form).copied().unwrap_or(0);
        if self.grades[grade] == MAX_FINDS[grade] {
            if grade == Grade::Failure as usize {
                self.repeats.coverage = Coverage::Partial;
            }
            return false;
        }
        if of_form == MAX_OF_A_FORM || self.shapes.insert(signals.shape, 0).is_some() {
            return false;
        }
        self.forms.insert(signals.form, of_form + 1);
        self.grades[grade] += 1;
        true
    }
}

fn slot(skeleton: u64) -> usize {
    (skeleton >> (64 - RECENT.ilog2())) as usize
}
