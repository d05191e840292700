//! The messages of a log: for each block that says that something is wrong, the lines that a reader needs of it.

use std::ops::Range;

use crate::outline::entries::{Entry, blocks};
use super::signals::marks::*;

/// The frames of a trace that belong to its message: the first, this many outside libraries, and the last lines of
/// a trace that ends in its message.
const OWN_FRAMES: usize = 6;
const LAST_LINES: usize = 8;
/// Of frames in a row from one package, this many count as the program's own, unless the trace starts with them. A
/// framework that nobody has listed calls itself for dozens of frames, and the caller comes after those.
const OWN_IN_A_ROW: usize = 2;
/// Lines of a block that belong to its message, and how many more a further failure late in the block brings.
const LONGEST: usize = 40;
const AFTER_LATE_FAILURE: usize = 8;

pub struct Message {
    pub block: Range<usize>,
    /// The entries that a reader needs. None of them is folded.
    pub lines: Vec<usize>,
    pub freshness: f32,
    pub gravity: Gravity,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// An error that was logged by tests that went on to pass.
    Survived,
    /// A warning, a copy of an earlier failure, or anything in a step that went on to succeed.
    Remark,
    /// An error or an exception, which programs also log and survive.
    Error,
    /// A compiler's or a test runner's word that something failed.
    Verdict,
}

pub fn messages(entries: &[Entry], freshness: &[f32]) -> Vec<Message> {
    let has_failed_step = entries.iter().any(Entry::fails_step);
    let mut step_ends = entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.ends_step())
        .peekable();
    // Where a runner counts each group of tests, the counts on both sides tell whether an error mattered: a test
    // logs before its count, and is reported after it.
    let is_count = |entry: &Entry| {
        entry.has(TEST) && (entry.has(TALLY) || entry.has(NONE_FAILED) && entry.form.others > 0)
    };
    let mut counts = entries
        .iter()
        .enumerate()
        .filter(|(_, entry)| is_count(entry))
        .peekable();
    let mut follows_failed_count = false;
    let message = |block: Range<usize>| {
        let lead = block
            .clone()
            .find(|&at| freshness[at] > 0.0 && entries[at].is_message())?;
        let lines: Vec<usize> = needed(entries, block.clone())
            .filter(|&at| freshness[at] > 0.0)
            .collect();
        while step_ends.next_if(|(at, _)| *at < block.start).is_some() {}
        let step_fails =
            !has_failed_step || step_ends.peek().is_some_and(|(_, end)| end.fails_step());
        while let Some((_, count)) = counts.next_if(|(at, _)| *at < block.end) {
            follows_failed_count = count.has(TALLY);
        }
        let group_passes =
            !follows_failed_count && counts.peek().is_some_and(|(_, count)| !count.has(TALLY));
        let is_new = lines.iter().any(|&at| entries[at].original as usize == at);
        let has = |any: Marks| lines.iter().any(|&at| entries[at].has(any));
        let gravity = match step_fails && is_new && lines.iter().any(|&at| is_failure(entries, at))
        {
            false => Gravity::Remark,
            true if has(CROSS | NUMBERED | DIAGNOSTIC | EXCERPT | ASSERT | CRASH) => {
                Gravity::Verdict
            }
            true if group_passes && has(FRAME) => Gravity::Survived,
            true if has(FAIL) && !entries[block.start].has(WARNING) => Gravity::Verdict,
            true => Gravity::Error,
        };
        Some(Message {
            block,
            lines,
            freshness: freshness[lead],
            gravity,
        })
    };
    blocks(entries).filter_map(message).collect()
}

fn is_failure(entries: &[Entry], at: usize) -> bool {
    let entry = &entries[at];
    // Some tools put their word for an error before every line of the advice that follows one.
    let same_opening = at > 0 && entries[at - 1].signals.opening == entry.signals.opening;
    let is_advice =
        same_opening && entry.has(ADVICE) && !entry.has(LOCATION | FAIL | CANNOT | MISSING | CROSS);
    let alarm = entry.signals.alarm;
    !is_advice
        && (alarm >= CERTAIN
            || alarm >= SUSPECT && entry.has(NUMBERED | DIAGNOSTIC | TALLY | CRASH))
}

/// The lines of a block, less the frames that do not matter and the far reaches of a long one.
fn needed(entries: &[Entry], block: Range<usize>) -> impl Iterator<Item = usize> {
    let (mut own_frames, mut frames, mut lines) = (0, 0, 0);
    let (mut origin, mut in_a_row) = (0, 0);
    // The indent of the latest frame and whether it matters, which also goes for the source quoted under it.
    let mut frame: Option<(u8, bool)> = None;
    let ends_in_message =
        is_failure(entries, block.end - 1) && entries[block.end - 1].has(EXCEPTION);
    block.clone().filter(move |&at| {
        let entry = &entries[at];
        if entry.has(FRAME) {
            in_a_row = if frames > 0 && origin == entry.signals.origin {
                in_a_row + 1
            } else {
                1
            };
            (frames, origin) = (frames + 1, entry.signals.origin);
            let may_be_own =
                !entry.has(LIBRARY) && (in_a_row <= OWN_IN_A_ROW || in_a_row == frames);
            own_frames += usize::from(may_be_own);
            let is_own = may_be_own && own_frames <= OWN_FRAMES && entry.original as usize == at;
            frame = Some((entry.signals.indent, frames == 1 || is_own));
        } else if frame.is_none_or(|(indent, _)| entry.signals.indent <= indent) {
            frame = None;
            let is_new_here = !(block.start..at).contains(&(entry.shape.previous as usize));
            if is_new_here && is_failure(entries, at) {
                (own_frames, frames, lines) = (0, 0, lines.min(LONGEST - AFTER_LATE_FAILURE));
            }
        }
        let is_last = ends_in_message && at + LAST_LINES >= block.end;
        let matters = is_last || lines < LONGEST && frame.is_none_or(|(_, matters)| matters);
        lines += usize::from(matters);
        matters
    })
}
