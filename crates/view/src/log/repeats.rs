//! Which lines only repeat earlier ones, and how far the others are worn by their likeness to earlier ones.

use super::marks::*;
use super::outline::{Entry, Kin, blocks};

/// Messages fold once there are this many. Fewer are likely to be separate places that each need a fix.
const MESSAGES_FOLD_FROM: u32 = 12;
/// Other lines fold later, because traces, diffs and tables repeat themselves and are still one piece of evidence.
const LINES_FOLD_FROM: u32 = 48;
/// A block that has this many of its form before it keeps half of its worth.
const HALF_WORN: f32 = 60.0;

/// For each entry, the part of its worth that it keeps: 1 if it is the first of its kind, and 0 if it is folded.
///
/// A block goes as a whole, so one that says something new keeps what it shares with others, such as `left: 3`.
pub fn freshness(entries: &[Entry]) -> Vec<f32> {
    let (mf, lf, half) = (MESSAGES_FOLD_FROM, LINES_FOLD_FROM, HALF_WORN);
    let mut freshness = vec![0.0; entries.len()];
    for range in blocks(entries) {
        let (start, block) = (range.start, &entries[range.clone()]);
        let messages = || block.iter().filter(|entry| is_message(entry));
        let earlier = messages().map(|entry| entry.form.earlier).min();
        let only_warns =
            messages().any(|entry| entry.has(WARNING)) && messages().all(|entry| entry.signals.alarm < 0.4);
        let folds = match only_warns {
            true => messages().all(|entry| repeats(entry.form, mf)),
            false => block.iter().all(|entry| repeats(entry.shape, if is_message(entry) { mf } else { 2 })),
        };
        if earlier.is_some() && folds {
            continue;
        }
        let mut within = vec![0; if earlier.is_some() && block.len() > 1 { block.len() } else { 0 }];
        for (at, entry) in block.iter().enumerate() {
            let previous = (entry.shape.previous as usize).checked_sub(start).filter(|&previous| previous < at);
            let is_folded = match (earlier, previous) {
                (None, _) => repeats(entry.shape, lf),
                (Some(_), None) => false,
                (Some(_), Some(previous)) => {
                    within[at] = within[previous] + 1;
                    within[at] >= if is_message(entry) { 3 } else { mf }
                        && repeats(entry.shape, if is_message(entry) { mf } else { lf })
                }
            };
            if !is_folded {
                freshness[start + at] = half / (half + earlier.unwrap_or(entry.form.earlier) as f32);
            }
        }
    }
    freshness
}

/// Whether the line says that something is wrong.
pub fn is_message(entry: &Entry) -> bool {
    (entry.signals.alarm >= 0.4 || entry.has(WARNING) && !entry.has(PASSED)) && !entry.has(FRAME | EXCERPT)
}

fn repeats(kin: Kin, from: u32) -> bool {
    kin.earlier > 0 && kin.others + 1 >= from
}
