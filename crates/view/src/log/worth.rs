//! What each line is worth to the reader: the model's estimate, corrected by rules that hold for every tool.
//!
//! The model's shares of the evidence add up to 1, and that is the unit of worth.

use super::features;
use super::messages::{Gravity, Message, messages};
use super::model::Model;
use crate::outline::entries::Entry;
use super::repeats::freshness;
use super::signals::marks::*;
use super::verdict::ENDING;

/// What the first failure is worth for each byte. The nth is worth an nth of that, and the last as much as the third.
const FIRST_FAILURE: f32 = 4e-4;
const LAST_FAILURE_RANK: f32 = 3.0;
/// The part of that which is given to an error that is no tool's verdict.
const MERE_ERROR: f32 = 0.2;
/// The part that is given where a runner names the failed step. The model learnt from such logs, and knows better.
const UNDER_RUNNER: f32 = 0.05;
/// There, a block to which the model gives less than this is noise.
const LEAST_SHARE_UNDER_RUNNER: f32 = 1e-4;
/// In least prices: every distinct failure is shown wherever there is room, and after them the rest of their blocks.
const ANY_FAILURE: f32 = 2.5;
const REST_OF_VERDICT: f32 = 2.0;
const REST_OF_ERROR: f32 = 1.3;
const LONGEST_REST: usize = 200;
/// A line that states the failure is worth at least this many times its message's mean, so it is the last of it to go.
const GIST: f32 = 2.0;
/// The part of its share that a library's frame keeps when other traces have it too.
const SHARED_LIBRARY_FRAME: f32 = 0.2;
/// The frames that a message does not need keep, between them, the share of this many, and a library's less.
const FRAMES_IN_FULL: f32 = 12.0;
/// The part of its share that an error keeps when the tests that logged it passed.
const SURVIVED: f32 = 0.05;

/// Of lines that are folded or routine, one in this many is scored.
const SCORED_EVERY: u32 = 6;

/// A line of this worth is in every view that has room for it.
pub const PINNED: f32 = 1.0;
/// The first lines, the last from the end, and the last summaries.
const START: [f32; 3] = [PINNED, 0.002, 0.001];
const END: [f32; 5] = [2.0 * PINNED, 0.02, 0.005, 0.002, 0.001];
const SUMMARIES: [f32; 4] = [0.05, 0.02, 0.01, 0.01];

#[derive(Clone, Copy, Default)]
pub struct Worth {
    pub value: f32,
    /// The line is part of a failure's message, so more of it is shown when it is long.
    pub explains: bool,
}

/// `price` is the least worth for which a byte is shown.
pub fn weigh(entries: &[Entry], model: &Model, price: f32) -> Vec<Worth> {
    let freshness = freshness(entries);
    let mut worths = without_repeats(entries, &shares(entries, &freshness, model), &freshness);
    join_frames(entries, &mut worths);
    let mut messages = messages(entries, &freshness);
    let is_under_runner = entries.iter().any(Entry::fails_step);
    for message in &mut messages {
        thin_out(entries, message, &mut worths);
        let share = even_out(entries, message, &mut worths);
        // The counts can mislead, as when tests run side by side, so what was survived is still named if there is room.
        for &at in message
            .lines
            .iter()
            .filter(|&&at| message.gravity == Gravity::Survived && entries[at].is_message())
        {
            worths[at].value = worths[at]
                .value
                .max(REST_OF_VERDICT * price * freshness[at] * bytes(&entries[at]));
        }
        if is_under_runner && share < LEAST_SHARE_UNDER_RUNNER {
            message.gravity = Gravity::Remark;
        }
    }
    messages.retain(|message| message.gravity > Gravity::Remark);
    let first = FIRST_FAILURE * if is_under_runner { UNDER_RUNNER } else { 1.0 };
    add_failures(entries, &messages, first, price, &mut worths);
    add_rests(entries, &messages, &freshness, price, &mut worths);
    add_ends(entries, &freshness, &mut worths);
    worths
}

fn shares(entries: &[Entry], freshness: &[f32], model: &Model) -> Vec<f32> {
    // Most of a long log is folded or routine, and for such a line the score of a recent one like it will do.
    let mut routine_run = 0;
    let stand_in = |(at, entry): (usize, &Entry)| {
        routine_run = if entry.is_routine() {
            routine_run + 1
        } else {
            0
        };
        if freshness[at] == 0.0 && entry.shape.earlier % SCORED_EVERY != 0 {
            entry.shape.previous
        } else {
            at as u32 - u32::from(routine_run > SCORED_EVERY && routine_run % SCORED_EVERY != 0)
        }
    };
    let stand_ins: Vec<u32> = entries.iter().enumerate().map(stand_in).collect();
    let mut shares = vec![0.0; entries.len()];
    features::for_each(
        entries,
        |at| stand_ins[at] as usize == at,
        |at, features| shares[at] = model.score(features),
    );
    (0..entries.len()).for_each(|at| shares[at] = shares[stand_ins[at] as usize]);
    let top = shares.iter().copied().fold(f32::MIN, f32::max);
    // The floor keeps clear of subnormal numbers, which are slow.
    shares
        .iter_mut()
        .for_each(|share| *share = (*share - top).max(-30.0).exp());
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
    shares
}

/// Moves the shares of copies and of folded lines to their examples.
fn without_repeats(entries: &[Entry], shares: &[f32], freshness: &[f32]) -> Vec<Worth> {
    let kept = |at: usize| shares[at] * freshness[at];
    // The example of a text is its first copy, unless another is in a far better place.
    let mut examples: Vec<usize> = (0..entries.len()).collect();
    for (at, entry) in entries.iter().enumerate() {
        let example = &mut examples[entry.original as usize];
        if kept(at) > 2.0 * kept(*example) {
            *example = at;
        }
    }
    let mut worths = vec![Worth::default(); entries.len()];
    for (at, entry) in entries.iter().enumerate() {
        let (first, example) = (
            entry.shape.first as usize,
            examples[entry.original as usize],
        );
        if freshness[at] == 0.0 {
            worths[first].value = worths[first].value.max(shares[at] * freshness[first]);
        } else if entry.has(LIBRARY) && entry.shape.others > 1 {
            worths[example].value = worths[example].value.max(kept(at) * SHARED_LIBRARY_FRAME);
        } else {
            worths[example].value += kept(at);
        }
    }
    worths
}

/// A frame and the line under it, which quotes its source or names its file, mean little apart.
fn join_frames(entries: &[Entry], worths: &mut [Worth]) {
    for at in 1..entries.len() {
        let (frame, under) = (&entries[at - 1], &entries[at]);
        if frame.has(FRAME) && under.signals.indent > frame.signals.indent {
            let per_byte =
                (worths[at - 1].value + worths[at].value) / (bytes(frame) + bytes(under));
            (worths[at - 1].value, worths[at].value) =
                (per_byte * bytes(frame), per_byte * bytes(under));
        }
    }
}

/// Lessens what the model gave to an error that was survived, and to the frames of a long trace that do not matter.
fn thin_out(entries: &[Entry], message: &Message, worths: &mut [Worth]) {
    if message.gravity == Gravity::Survived {
        worths[message.block.clone()]
            .iter_mut()
            .for_each(|worth| worth.value *= SURVIVED);
    }
    let others = || {
        message
            .block
            .clone()
            .filter(|at| entries[*at].has(FRAME) && message.lines.binary_search(at).is_err())
    };
    let kept = (FRAMES_IN_FULL / others().count() as f32).min(1.0);
    others().for_each(|at| {
        worths[at].value *= if entries[at].has(LIBRARY) {
            kept * kept
        } else {
            kept
        }
    });
}

/// Spreads the worth of a message over its bytes, so that it tends to be shown whole or not at all, and returns it.
/// The first failure of a form keeps half of each line's worth in place: part of it is better than none.
fn even_out(entries: &[Entry], message: &Message, worths: &mut [Worth]) -> f32 {
    let share: f32 = message.lines.iter().map(|&at| worths[at].value).sum();
    let is_first = message.freshness > 0.9 && message.gravity > Gravity::Remark;
    let (per_byte, spread) = (
        share / size(entries, message),
        if is_first { 0.5 } else { 1.0 },
    );
    for &at in &message.lines {
        let (entry, worth) = (&entries[at], &mut worths[at].value);
        let even = per_byte * bytes(entry);
        *worth += spread * (even - *worth);
        if is_first && entry.has(REPORTED) && entry.form.earlier == 0 {
            *worth = worth.max(GIST * even);
        }
    }
    share
}

fn add_failures(
    entries: &[Entry],
    failures: &[Message],
    first: f32,
    price: f32,
    worths: &mut [Worth],
) {
    /// About what a short failure must also pay for the note before it.
    const NOTE: f32 = 30.0;
    // Errors are ranked apart from verdicts, and failures in full apart from the lists that name them a line each.
    let mut ranks = [[0.0f32; 2]; 2];
    for (nth, failure) in failures.iter().enumerate() {
        let is_verdict = failure.gravity == Gravity::Verdict;
        let rank = &mut ranks[usize::from(is_verdict)][usize::from(failure.lines.len() > 2)];
        *rank += failure.freshness;
        let rank = rank
            .min(LAST_FAILURE_RANK + (failures.len() - 1 - nth) as f32)
            .max(1.0);
        let by_rank = first / rank * if is_verdict { 1.0 } else { MERE_ERROR };
        let per_byte = failure.freshness
            * (by_rank + ANY_FAILURE * price * (1.0 + NOTE / size(entries, failure)));
        for &at in &failure.lines {
            worths[at].value += per_byte * bytes(&entries[at]);
            worths[at].explains = !entries[at].has(FRAME);
        }
    }
}

/// The rest of each failure's block, less the lines that an earlier failure has too.
fn add_rests(
    entries: &[Entry],
    failures: &[Message],
    freshness: &[f32],
    price: f32,
    worths: &mut [Worth],
) {
    let mut is_offered = vec![false; entries.len()];
    for failure in failures {
        let per_byte = price
            * if failure.gravity == Gravity::Verdict {
                REST_OF_VERDICT
            } else {
                REST_OF_ERROR
            };
        for at in failure
            .block
            .clone()
            .take(LONGEST_REST)
            .filter(|&at| freshness[at] > 0.0)
        {
            if !std::mem::replace(&mut is_offered[entries[at].original as usize], true) {
                worths[at].value = worths[at]
                    .value
                    .max(per_byte * freshness[at] * bytes(&entries[at]));
            }
        }
    }
}

fn size(entries: &[Entry], message: &Message) -> f32 {
    message.lines.iter().map(|&at| bytes(&entries[at])).sum()
}

/// About what a line takes in a view, where a long one is clipped.
fn bytes(entry: &Entry) -> f32 {
    entry.bytes.min(400) as f32 + 1.0
}

/// Returns the last lines that sum up the log, the most telling first.
pub fn summaries(entries: &[Entry]) -> Vec<usize> {
    let is_summary = |entry: &Entry| {
        let is_terse_verdict = entry.has(FAIL) && entry.has(SHOUTED) && entry.signals.words <= 3;
        let is_last_of_form = entry.form.earlier == entry.form.others;
        entry.fails_step()
            || is_last_of_form && (entry.has(TALLY | NONE_FAILED) || is_terse_verdict)
    };
    let backwards = || (0..entries.len()).rev();
    let success = backwards().take(ENDING).find(|&at| entries[at].has(SUCCESS));
    let others = backwards().filter(|&at| is_summary(&entries[at]));
    others.take(3).chain(success).collect()
}

/// Adds to the lines that show how the log began and how it ended, and to its summaries.
fn add_ends(entries: &[Entry], freshness: &[f32], worths: &mut [Worth]) {
    for (at, value) in summaries(entries).into_iter().zip(SUMMARIES) {
        worths[at].value += value;
    }
    for (at, value) in (0..entries.len())
        .zip(START)
        .chain((0..entries.len()).rev().zip(END))
    {
        worths[at].value += if value >= PINNED {
            value
        } else {
            value * freshness[at]
        };
    }
}
