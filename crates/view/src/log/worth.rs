//! What each line is worth to the reader: the model's estimate, corrected by rules that hold for every tool.
//!
//! The model's shares of the evidence add up to 1, and that is the unit of worth.

use std::ops::Range;

use super::features;
use super::marks::*;
use super::model::Model;
use super::outline::{Entry, blocks};
use super::repeats::freshness;
use super::verdict::oddities;

/// Frames of one trace that count as part of its failure. The model may choose more.
const FRAMES_THAT_MATTER: usize = 6;
/// Lines of one block that count as part of its failure, besides those that are alarming themselves.
const LONGEST_FAILURE: usize = 40;

#[derive(Clone, Copy, Default)]
pub struct Worth {
    pub value: f32,
    /// The line is part of a failure's message, so more of it is shown when it is long.
    pub explains: bool,
}

/// `price` is the least worth for which a byte is shown.
pub fn weigh(entries: &[Entry], model: &Model, price: f32) -> Vec<Worth> {
    let shares = shares(entries, model);
    let freshness = freshness(entries);
    let mut worths = vec![Worth::default(); entries.len()];
    // Copies of a text say nothing new, so their shares go to the first, unless another is in a far better place.
    let mut holders: Vec<usize> = (0..entries.len()).collect();
    for (at, entry) in entries.iter().enumerate() {
        let holder = &mut holders[entry.original as usize];
        if shares[at] * freshness[at] > 2.0 * shares[*holder] * freshness[*holder] {
            *holder = at;
        }
    }
    for (at, entry) in entries.iter().enumerate() {
        if freshness[at] > 0.0 {
            worths[holders[entry.original as usize]].value += shares[at] * freshness[at];
        } else {
            let example = entry.shape.first as usize;
            worths[example].value = worths[example].value.max(shares[at] * freshness[example]);
        }
    }
    add_failures(entries, &shares, &freshness, price, &mut worths);
    add_ends(entries, &mut worths);
    worths
}

fn shares(entries: &[Entry], model: &Model) -> Vec<f32> {
    let mut shares = Vec::with_capacity(entries.len());
    features::for_each(entries, |_, features| shares.push(model.score(features)));
    let top = shares.iter().copied().fold(f32::MIN, f32::max);
    let t = 1.0;
    shares.iter_mut().for_each(|share| *share = ((*share - top) / t).max(-30.0).exp());
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
    shares
}

/// Gives each distinct failure a worth for its whole block: most to the first, and to all enough to be shown where
/// there is room.
fn add_failures(entries: &[Entry], shares: &[f32], freshness: &[f32], price: f32, worths: &mut [Worth]) {
    let last_failed_step = entries.iter().rposition(|entry| entry.ends_step() && entry.has(BAD_EXIT));
    let mut step_ends = entries.iter().enumerate().filter(|(_, entry)| entry.ends_step()).peekable();
    let (first, floor, lo) = (0.05, 2.0, 1e-5);
    let mut rank = 0.0;
    for block in blocks(entries) {
        while step_ends.next_if(|(at, _)| *at < block.start).is_some() {}
        let step_fails = last_failed_step.is_none() || step_ends.peek().is_some_and(|(_, end)| end.has(BAD_EXIT));
        let reports = block
            .clone()
            .filter(|&at| freshness[at] > 0.0 && is_failure(&entries[at]) && entries[at].original as usize == at);
        let Some(report) = reports.min_by_key(|&at| entries[at].form.earlier).filter(|_| step_fails) else { continue };
        if last_failed_step.is_some() && block.clone().all(|at| shares[at] < lo) {
            continue;
        }
        let lines: Vec<usize> = telling_lines(entries, block).filter(|&at| freshness[at] > 0.0).collect();
        let bytes = |at: usize| entries[at].bytes.min(400) as f32 + 1.0;
        let total: f32 = lines.iter().map(|&at| bytes(at)).sum();
        let staleness = 1.0 + entries[report].form.earlier as f32;
        rank += 1.0 / staleness;
        let value = first / (rank * staleness) / total.clamp(100.0, 400.0) + floor * price * (1.0 + 50.0 / total);
        for at in lines {
            worths[at].value += value * bytes(at);
            worths[at].explains = !entries[at].has(FRAME);
        }
    }
}

fn is_failure(entry: &Entry) -> bool {
    entry.signals.alarm >= 0.9 || entry.signals.alarm >= 0.4 && entry.has(NUMBERED | DIAGNOSTIC | TALLY | CRASH)
}

/// The lines of a block, less deep frames and the far reaches of a long one.
fn telling_lines(entries: &[Entry], block: Range<usize>) -> impl Iterator<Item = usize> {
    let (mut frames, mut lines) = (0, 0);
    block.filter(move |&at| {
        let entry = &entries[at];
        if is_failure(entry) && entry.form.earlier < 3 {
            (frames, lines) = (0, lines.min(LONGEST_FAILURE - FRAMES_THAT_MATTER));
        }
        frames += usize::from(entry.has(FRAME));
        let tells = lines < LONGEST_FAILURE && (frames <= FRAMES_THAT_MATTER || !entry.has(FRAME));
        lines += usize::from(tells);
        tells
    })
}

/// How the log began and how it ended, and the lines that stand alone in a monotonous one.
fn add_ends(entries: &[Entry], worths: &mut [Worth]) {
    for (worth, value) in worths.iter_mut().zip([1.0, 0.002, 0.001]) {
        worth.value += value;
    }
    for (worth, value) in worths.iter_mut().rev().zip([2.0, 0.02, 0.005, 0.002, 0.001]) {
        worth.value += value;
    }
    let summaries = (0..entries.len())
        .rev()
        .filter(|&at| entries[at].has(TALLY | NONE_FAILED) || entries[at].ends_step() && entries[at].has(BAD_EXIT));
    for (at, value) in summaries.zip([0.02, 0.01, 0.005]) {
        worths[at].value += value;
    }
    let odd: Vec<usize> = oddities(entries).collect();
    odd.iter().for_each(|&at| worths[at].value += 0.1 / odd.len() as f32);
}
