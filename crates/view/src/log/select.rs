//! From the worth of lines to the pieces of a view.

use std::collections::BTreeMap;
use std::io;

use super::choose::{Offer, choose};
use super::gather::Log;
use super::outline::blocks;
use super::repeats::is_message;
use super::worth::Worth;
use crate::Source;
use crate::text::{Lines, Piece};

/// What is shown of a long line that is not part of a failure's message.
const SHORT_CLIP: usize = 256;
/// A message gets a tenth of the room, up to this.
const LONG_CLIP: usize = 2048;
/// About what the note for a cut inside a line takes. A line is not clipped to save less.
const CLIP_NOTE: usize = 40;
/// About what the note that counts repeats takes.
const COUNT_NOTE: usize = 24;

/// The pieces that are worth `price` a byte and fit in `room`, those that matter most first.
pub fn pieces(source: &dyn Source, log: &Log, worths: &[Worth], room: usize, price: f32) -> io::Result<Vec<Piece>> {
    let Some(last) = log.rows.last() else { return Ok(Vec::new()) };
    let note = "[lines - cut]\n".len() + 2 * (last.number.max(1).ilog10() as usize + 1);
    let mut clips = vec![SHORT_CLIP.min(room / 5); log.rows.len()];
    let mut offers = vec![Offer::default(); log.rows.len()];
    for (entry, worth) in log.entries.iter().zip(worths) {
        let line = entry.line as usize;
        offers[line].worth = worth.value;
        if worth.explains {
            clips[line] = clips[line].max((room / 10).min(LONG_CLIP));
        }
        if is_message(entry) && entry.form.earlier == 0 && entry.form.others > 2 {
            offers[line].bytes = COUNT_NOTE as u32;
        }
    }
    for (at, row) in log.rows.iter().enumerate() {
        let follows = at == 0 || log.rows[at - 1].span.end == row.span.start;
        offers[at].bytes +=
            ((row.bytes as usize).min(clips[at] + CLIP_NOTE) + 1 + if follows { 0 } else { note }) as u32;
    }
    let shown = choose(&offers, room, note, price);
    let remarks = remarks(log, &shown);

    let mut runs = Vec::new();
    let mut at = 0;
    while let Some(skipped) = shown[at..].iter().position(|&shown| shown) {
        let start = at + skipped;
        let joins = |next: &usize| shown[*next] && log.rows[next - 1].span.end == log.rows[*next].span.start;
        at = start + 1 + (start + 1..shown.len()).take_while(joins).count();
        runs.push(start..at);
    }
    let best = |run: &std::ops::Range<usize>| offers[run.clone()].iter().map(|offer| offer.worth).fold(0.0, f32::max);
    runs.sort_by_cached_key(|run| std::cmp::Reverse(best(run).to_bits()));

    let mut pieces = Vec::new();
    for run in runs {
        let (first, last) = (&log.rows[run.start], &log.rows[run.end - 1]);
        let mut lines = Lines::numbered(source, first.span.start..last.span.end, first.number);
        let from = pieces.len();
        for at in run.clone() {
            let Some(line) = lines.next()? else { break };
            let most =
                if log.rows[at].bytes as usize <= clips[at] + CLIP_NOTE { clips[at] + CLIP_NOTE } else { clips[at] };
            let remark = remarks.iter().find(|(row, _)| *row == at).map(|(_, words)| words.clone());
            pieces.push(Piece { remark, ..Piece::of(source, &line, most)? });
        }
        // If the sheet fills up, it must not be the last line that is missing.
        if run.end == log.rows.len() {
            pieces[from..].reverse();
        }
    }
    Ok(pieces)
}

/// For each form of message of which some are shown and more are not: the row after which to count them.
fn remarks(log: &Log, shown: &[bool]) -> Vec<(usize, String)> {
    let entries = &log.entries;
    let is_shown = |at: usize| entries.get(at).is_some_and(|entry| shown[entry.line as usize]);
    let mut hidden = vec![0u64; entries.len()];
    (0..entries.len()).filter(|&at| !is_shown(at)).for_each(|at| hidden[entries[at].form.first as usize] += 1);
    let mut remarks = BTreeMap::new();
    for block in blocks(entries) {
        let Some(example) = block.clone().find(|&at| is_shown(at) && is_message(&entries[at])) else { continue };
        let (form, (unread, is_exact)) = (entries[example].form.first, log.unread.of(&entries[example].signals));
        let count = hidden[form as usize] + unread;
        let end = example + (example + 1..block.end).take_while(|&at| is_shown(at)).count();
        // The count reads best where the examples give way to a cut.
        if count > 1 && (!is_shown(end + 1) && end + 1 < entries.len() || !remarks.contains_key(&form)) {
            let bound = if is_exact { "" } else { "at least " };
            remarks.insert(form, (entries[end].line as usize, format!("{bound}{count} more like this")));
        }
    }
    remarks.into_values().collect()
}
