//! Ranks the lines of a failed log by the share of the evidence that each byte of them holds.
//!
//! The model estimates the shares, which add up to 1. Repeats lose part of theirs, and each line
//! lends its worth to its neighbours, because evidence comes in runs of lines.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::features;
use super::model::Model;
use super::signals::marks::{FAILURE, SUSPECT, WARNING};
use crate::chooser::{Chooser, SHORT_WIDTH};
use crate::outline::entries::Entry;

/// The model scores every line that is this near to an alarm. Of the others it scores one in a
/// few, or fewer in a flood, and the next ones get the same score.
const SCORED_NEAR_ALARM: usize = 3;
const SCORED_EVERY: usize = 4;
const SCORED_EVERY_IN_FLOOD: usize = 16;

/// Scores are multiplied by this, because the model is too sure of itself on a new project.
const CONFIDENCE: f32 = 0.8;

/// Lines that differ only in numbers are a flood from this many. Traces, diffs and tables repeat
/// themselves and are still one piece of evidence, so they may have more lines than messages.
const MIN_FLOOD_MESSAGES: u32 = 12;
const MIN_FLOOD_LINES: u32 = 48;

/// A line keeps half of its share when this many of its pattern come before it.
const HALF_WORN: f32 = 300.0;

/// Thousands of like lines hold a large share between them. So the plain lines of a pattern keep
/// little of theirs if it has far more than this many.
const MAX_LIST_LINES: f32 = 100.0;

/// A line lends at most this worth for a byte. A part of it is left after each line: after an
/// ordinary one, one of a common pattern, and a routine one.
const MAX_LENT: f32 = 1e-4;
const FADE: f32 = 0.8;
const COMMON_FADE: f32 = 0.5;
const ROUTINE_FADE: f32 = 0.05;

/// A line with no shown neighbour is ranked as if it were this much longer, because it needs a
/// note and perhaps a heading.
const NOTE_BYTES: f32 = 40.0;

/// After this many lines that did not fit, the view counts as full.
const MAX_MISSES: usize = 16;

/// The ready call reads a cut of at least this many lines, from a little before its best line.
const MIN_READ_LINES: usize = 8;
const LINES_READ_BEFORE: usize = 40;

/// The worth for a byte of each entry.
pub struct Ranking<'a> {
    entries: &'a [Entry],
    worths: Vec<f32>,
}

impl Ranking<'_> {
    pub fn of<'a>(entries: &'a [Entry], model: &Model) -> Ranking<'a> {
        let is_noise: Vec<bool> = entries.iter().map(|it| is_noise(entries, it)).collect();
        let own = own_worths(entries, &is_noise, model);
        let mut worths = own.clone();
        let mut lent = 0.0f32;
        for at in (0..entries.len()).chain((0..entries.len()).rev()) {
            let entry = &entries[at];
            lent *= match entry.pattern.count() {
                _ if is_noise[at] => ROUTINE_FADE,
                MIN_FLOOD_LINES.. => COMMON_FADE,
                _ => FADE,
            };
            worths[at] = worths[at].max(lent);
            // The floor keeps clear of subnormal numbers, which are slow.
            lent = lent.max(own[at].clamp(1e-20, MAX_LENT));
        }
        Ranking { entries, worths }
    }

    /// Returns a key that puts the best entry first, and of two equals the earlier.
    pub fn rank(&self, at: usize) -> (Reverse<u32>, usize) {
        // Positive numbers have the same order as their bits.
        (Reverse(self.worths[at].to_bits()), at)
    }

    /// Offers the entries that are worth `price` a byte and pass `test`, the best first.
    pub fn offer(&self, chooser: &mut Chooser, price: f32, test: fn(&Entry) -> bool) {
        let is_wanted = |chooser: &Chooser, at: usize| {
            let is_worthy = self.worths.get(at).is_some_and(|&worth| worth >= price);
            is_worthy && !chooser.is_shown(at) && test(&self.entries[at])
        };
        let key = |chooser: &Chooser, at: usize| {
            let mut worth = self.worths[at];
            if !chooser.has_shown_neighbour(at) {
                let bytes = bytes(&self.entries[at]);
                worth *= bytes / (bytes + NOTE_BYTES);
            }
            (worth.to_bits(), Reverse(at))
        };
        let wanted = (0..self.entries.len()).filter(|&at| is_wanted(chooser, at));
        let mut queue: BinaryHeap<_> = wanted.map(|at| key(chooser, at)).collect();

        let mut misses = 0;
        while misses < MAX_MISSES
            && let Some((_, Reverse(at))) = queue.pop()
        {
            if !chooser.offer([at], chooser.short_width()) {
                misses += 1;
                continue;
            }
            for neighbour in [at.wrapping_sub(1), at + 1] {
                if is_wanted(chooser, neighbour) {
                    queue.push(key(chooser, neighbour));
                }
            }
        }
    }

    /// Returns the entry from which to read on: near the best line of the cut that is worth most.
    pub fn next_to_read(&self, chooser: &Chooser) -> Option<usize> {
        let share = |at: usize| self.worths[at] * bytes(&self.entries[at]);
        let total = |cut: &Range<usize>| cut.clone().map(share).sum::<f32>().to_bits();
        let mut cuts = chooser.cuts();
        cuts.retain(|cut| cut.len() >= MIN_READ_LINES);
        let cut = cuts.into_iter().max_by_key(total)?;
        let best = cut.clone().min_by_key(|&at| self.rank(at))?;
        Some(best.saturating_sub(LINES_READ_BEFORE).max(cut.start))
    }
}

/// Returns what each entry is worth for a byte by itself.
fn own_worths(entries: &[Entry], is_noise: &[bool], model: &Model) -> Vec<f32> {
    let shares = shares(entries, model);

    // One line stands for all copies of a text, or for a flood. It is the first, unless another is
    // in a far better place.
    let mut examples: Vec<usize> = (0..entries.len()).collect();
    for (at, entry) in entries.iter().enumerate() {
        let example = &mut examples[first_alike(entry)];
        if shares[at] > 2.0 * shares[*example] {
            *example = at;
        }
    }

    let mut worths = vec![0.0; entries.len()];
    for (at, entry) in entries.iter().enumerate() {
        if examples[first_alike(entry)] == at && !is_noise[at] {
            worths[at] = shares[at] * freshness(entry) / bytes(entry);
        }
    }
    worths
}

/// Whether the line is routine, or belongs to a record that only repeats a common warning.
fn is_noise(entries: &[Entry], entry: &Entry) -> bool {
    let head = &entries[entry.node.head as usize];
    let is_repeat = head.pattern.earlier > 0 && head.pattern.count() >= MIN_FLOOD_LINES;
    entry.is_routine() || is_repeat && head.has(WARNING) && !head.has(FAILURE)
}

/// Returns the first line of the entry's flood, or else the first copy of its text.
fn first_alike(entry: &Entry) -> usize {
    let count = entry.shape.count();
    if count >= MIN_FLOOD_LINES || count >= MIN_FLOOD_MESSAGES && entry.is_message() {
        entry.shape.first as usize
    } else {
        entry.original as usize
    }
}

/// Returns each entry's share of the evidence, as the model estimates it.
fn shares(entries: &[Entry], model: &Model) -> Vec<f32> {
    let mut is_scored = vec![false; entries.len()];
    for (at, entry) in entries.iter().enumerate() {
        let is_in_flood = entry.shape.earlier >= MIN_FLOOD_LINES;
        is_scored[at] |= at % SCORED_EVERY_IN_FLOOD == 0 || at % SCORED_EVERY == 0 && !is_in_flood;
        if entry.fresh_alarm() >= SUSPECT || entry.ends_step() {
            let end = entries.len().min(at + SCORED_NEAR_ALARM + 1);
            is_scored[at.saturating_sub(SCORED_NEAR_ALARM)..end].fill(true);
        }
    }
    let mut scores = vec![f32::MIN; entries.len()];
    features::for_each(
        entries,
        |at| is_scored[at],
        |at, it| scores[at] = model.score(it),
    );

    let top = scores.iter().copied().fold(f32::MIN, f32::max);
    let mut odds = vec![0.0; entries.len()];
    for at in 0..entries.len() {
        odds[at] = if is_scored[at] {
            ((scores[at] - top) * CONFIDENCE).max(-30.0).exp()
        } else {
            odds[at - 1]
        };
    }
    let total: f32 = odds.iter().sum();
    odds.iter().map(|odds| odds / total).collect()
}

/// The part of its share that a line keeps after the others of its pattern.
fn freshness(entry: &Entry) -> f32 {
    let part = HALF_WORN / (HALF_WORN + entry.pattern.earlier as f32);
    if entry.is_message() || entry.pattern.earlier == 0 {
        part
    } else {
        part * (MAX_LIST_LINES / entry.pattern.count() as f32)
            .min(1.0)
            .powi(2)
    }
}

/// About what a line takes in a view, where a long one is cut.
fn bytes(entry: &Entry) -> f32 {
    (entry.bytes as usize).min(SHORT_WIDTH) as f32 + 1.0
}
