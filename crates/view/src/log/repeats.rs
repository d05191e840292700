//! Which lines only repeat earlier ones, and how far the others are worn by their likeness to earlier ones.

use crate::outline::entries::{Entry, Repetition, blocks};
use super::signals::marks::*;

/// Messages of one shape fold once there are this many. Fewer are likely to be separate places that each need a fix.
const MESSAGES_FOLD_FROM: u32 = 12;
/// Other lines fold later, because traces, diffs and tables repeat themselves and are still one piece of evidence.
const LINES_FOLD_FROM: u32 = 48;
/// This many messages of one form are a flood, which a few examples and a count describe better than a list.
const FLOOD: u32 = 40;
/// How many of its form come before a block that keeps half of its worth: in a flood, and otherwise.
const HALF_WORN_IN_FLOOD: f32 = 3.0;
const HALF_WORN: f32 = 60.0;

/// Thousands of routine lines hold a large share between them, and would fill a view that has little else to show.
const ROUTINE_KEEPS: f32 = 0.03;

/// For each entry, the part of its worth that it keeps: 1 if it is the first of its kind, and 0 if it is folded.
pub fn freshness(entries: &[Entry]) -> Vec<f32> {
    let mut freshness = Vec::with_capacity(entries.len());
    for range in blocks(entries) {
        let block = &entries[range.clone()];
        let Some(newest) = block
            .iter()
            .filter(|entry| entry.is_message())
            .min_by_key(|entry| entry.form.earlier)
        else {
            freshness.extend(range.map(|at| of_plain_line(&entries[at], at)));
            continue;
        };
        // A block goes as a whole, so one that says something new keeps what it shares with others, such as `left: 3`.
        let repetition = if newest.turns_bad(entries) {
            newest.shape
        } else {
            newest.form
        };
        let kept = if is_repeated(block) { 0.0 } else { wear(repetition) };
        let mut before_in_block = vec![0; if block.len() > 1 { block.len() } else { 0 }];
        for (at, entry) in block.iter().enumerate() {
            let mut is_folded = false;
            if let Some(previous) = (entry.shape.previous as usize)
                .checked_sub(range.start)
                .filter(|&previous| previous < at)
            {
                before_in_block[at] = before_in_block[previous] + 1;
                is_folded = match entry.is_message() {
                    true => before_in_block[at] > 2 && repeats(entry.shape, MESSAGES_FOLD_FROM),
                    false => before_in_block[at] >= LINES_FOLD_FROM,
                };
            }
            freshness.push(if is_folded { 0.0 } else { kept });
        }
    }
    freshness
}

/// Lines of one form that stand together are a list, which may be the evidence. Scattered, they are routine.
fn of_plain_line(entry: &Entry, at: usize) -> f32 {
    let is_scattered = at as u32 - entry.form.first > 2 * entry.form.earlier;
    if repeats(entry.shape, LINES_FOLD_FROM) {
        0.0
    } else if entry.is_routine() {
        ROUTINE_KEEPS
    } else if is_scattered
        && entry.signals.words > 8
        && !entry.has(LOCATION | FRAME | DIFF | INDENTED)
    {
        wear(entry.form)
    } else {
        HALF_WORN / (HALF_WORN + entry.form.earlier as f32)
    }
}

/// A warning repeats if its form does. A failure repeats only if no line of it has new words.
fn is_repeated(block: &[Entry]) -> bool {
    let mut messages = block.iter().filter(|entry| entry.is_message());
    match messages.clone().all(|entry| entry.signals.alarm < SUSPECT) {
        true => messages.all(|entry| repeats(entry.form, MESSAGES_FOLD_FROM)),
        false => block.iter().all(|entry| {
            repeats(
                entry.shape,
                if entry.is_message() {
                    MESSAGES_FOLD_FROM
                } else {
                    0
                },
            )
        }),
    }
}

fn repeats(repetition: Repetition, from: u32) -> bool {
    repetition.earlier > 0 && repetition.others + 1 >= from
}

fn wear(form: Repetition) -> f32 {
    match repeats(form, FLOOD) {
        true => 1.0 / (1.0 + (form.earlier as f32 / HALF_WORN_IN_FLOOD).powi(3)),
        false => HALF_WORN / (HALF_WORN + form.earlier as f32),
    }
}
