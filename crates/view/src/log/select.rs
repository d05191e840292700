//! From the worth of lines to the pieces of a view.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::choose::{Offer, choose};
use super::gather::Log;
use super::outline::blocks;
use super::worth::{PINNED, Worth};
use crate::Source;
use crate::text::{Line, Lines, Piece};

/// What is shown of a long line that is not part of a failure's message.
const SHORT_CLIP: usize = 256;
/// A line of a failure's message gets a tenth of the room, up to this.
const LONG_CLIP: usize = 2048;
/// About what the note for a cut inside a line takes. A line is not clipped to save less.
const CLIP_NOTE: usize = 44;
/// About what the words that count repeats take.
const COUNT_NOTE: usize = 24;

/// The pieces that are worth `price` a byte and fit in `room`. Notes are only estimated here, and a view is also
/// bounded in lines, so those that matter most come first.
pub fn pieces(
    source: &dyn Source,
    log: &Log,
    worths: &[Worth],
    room: usize,
    price: f32,
) -> io::Result<Vec<Piece>> {
    let Some(last) = log.rows.last() else {
        return Ok(Vec::new());
    };
    let note = "[lines - cut]\n".len() + 2 * last.number.to_string().len();
    let mut clips = vec![SHORT_CLIP.min(room / 5); log.rows.len()];
    let mut offers = vec![Offer::default(); log.rows.len()];
    for (entry, worth) in log.entries.iter().zip(worths) {
        let row = entry.line as usize;
        let is_counted = entry.is_message() && entry.form.earlier == 0 && entry.form.others > 2;
        offers[row] = Offer {
            worth: worth.value,
            bytes: if is_counted { COUNT_NOTE as u32 } else { 0 },
        };
        if worth.explains {
            clips[row] = clips[row].max((room / 10).min(LONG_CLIP));
        }
    }
    for (at, row) in log.rows.iter().enumerate() {
        let after_unread = if at == 0 || log.follows(at) { 0 } else { note };
        offers[at].bytes +=
            ((row.bytes as usize).min(clips[at] + CLIP_NOTE) + 1 + after_unread) as u32;
    }
    let shown = choose(&offers, room, note, price);
    let mut counts = counts(log, &shown);

    let mut runs = runs(log, &shown);
    runs.sort_by_cached_key(|run| {
        Reverse(
            offers[run.clone()]
                .iter()
                .map(|offer| offer.worth.max(0.0).to_bits())
                .max(),
        )
    });
    let mut pieces = Vec::new();
    for run in runs {
        let (first, last) = (&log.rows[run.start], &log.rows[run.end - 1]);
        let mut lines = Lines::numbered(source, first.span.start..last.span.end, first.number);
        for at in run {
            let Some(line) = lines.next()? else { break };
            let (can_wait, remark) = (offers[at].worth < PINNED, counts.remove(&at));
            let (start, end) = clip(source, &line, log.rows[at].bytes as usize, clips[at])?;
            let (last, before) = match end {
                Some(end) => (end, Some(start)),
                None => (start, None),
            };
            pieces.extend(
                before
                    .into_iter()
                    .chain([Piece { remark, ..last }])
                    .map(|piece| (can_wait, piece)),
            );
        }
    }
    pieces.sort_by_key(|(can_wait, _)| *can_wait);
    Ok(pieces.into_iter().map(|(_, piece)| piece).collect())
}

/// A line whose text is `length` bytes, in about `most`: whole, or its start and, if there is room, its end.
fn clip(
    source: &dyn Source,
    line: &Line,
    length: usize,
    most: usize,
) -> io::Result<(Piece, Option<Piece>)> {
    let of_end = if most > SHORT_CLIP + CLIP_NOTE {
        (most / 3).min(most - SHORT_CLIP)
    } else {
        0
    };
    let start = Piece::of(
        source,
        line,
        if length <= most + CLIP_NOTE {
            most + CLIP_NOTE
        } else {
            most - of_end
        },
    )?;
    let rest = start.span.end..line.span.end;
    let end = (of_end > 0 && !rest.is_empty())
        .then(|| Piece::read_end(source, line.number, rest, of_end));
    Ok((start, end.transpose()?))
}

/// The stretches of shown rows that are next to each other in the log.
fn runs(log: &Log, shown: &[bool]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in (0..shown.len()).filter(|&at| shown[at]) {
        match runs.last_mut() {
            Some(run) if run.end == at && log.follows(at) => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}

/// For each form of message of which some are shown and more are not: the row after which to count them, and how.
fn counts(log: &Log, shown: &[bool]) -> BTreeMap<usize, String> {
    let entries = &log.entries;
    let is_shown = |at: usize| {
        entries
            .get(at)
            .is_some_and(|entry| shown[entry.line as usize])
    };
    let mut hidden = vec![0u64; entries.len()];
    (0..entries.len())
        .filter(|&at| !is_shown(at))
        .for_each(|at| hidden[entries[at].form.first as usize] += 1);
    let mut by_form = BTreeMap::new();
    for block in blocks(entries) {
        let is_example = |&at: &usize| {
            is_shown(at) && entries[at].is_message() && !entries[at].turns_bad(entries)
        };
        let Some(example) = block.clone().find(is_example) else {
            continue;
        };
        let (form, (unread, is_exact)) = (
            entries[example].form.first,
            log.unread.of(&entries[example].signals),
        );
        let count = hidden[form as usize] + unread;
        let end = example
            + (example + 1..block.end)
                .take_while(|&at| is_shown(at))
                .count();
        // The count reads best where the examples give way to a cut.
        let is_before_cut = end + 1 < entries.len() && !is_shown(end + 1);
        if count > 1 && (is_before_cut || !by_form.contains_key(&form)) {
            let bound = if is_exact { "" } else { "at least " };
            by_form.insert(
                form,
                (
                    entries[end].line as usize,
                    format!("{bound}{count} more like this"),
                ),
            );
        }
    }
    by_form.into_values().collect()
}
