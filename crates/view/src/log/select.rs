//! The order in which the lines of a log are offered to the chooser.

use std::io;

use super::ranking::Ranking;
use super::signals::marks::COMMAND;
use super::verdict;
use crate::chooser::{Chooser, FULL_WIDTH};
use crate::outline::Outline;
use crate::outline::entries::{Entry, Severity};
use crate::text::ReadyCall;
use crate::{Budget, Kind, Subject, View};

/// A long line is shown up to this width, if there is room.
const MAX_WIDTH: usize = 2048;

/// The least share of the evidence for which a byte counts as evidence, and as its context.
const EVIDENCE_PRICE: f32 = 5e-7;
const CONTEXT_PRICE: f32 = 5e-8;

/// One part in this many of the room goes at most to the summaries, to the likeliest messages, to
/// the likeliest evidence, and to the repeats of rare lines in a log with no failure.
const SUMMARY_PARTS: usize = 8;
const MESSAGE_PARTS: usize = 8;
const EVIDENCE_PARTS: usize = 4;
const REPEAT_PARTS: usize = 12;

/// In a log with no failure, all lines of a pattern are shown only if it has at most this many.
const MAX_RARE_LINES: u32 = 12;

/// Makes the view of a log. The lines at the `required` offsets are shown whatever they are worth.
pub fn render(
    subject: &Subject,
    outline: &Outline,
    budget: Budget,
    required: &[u64],
) -> io::Result<View> {
    let entries = &outline.entries;
    let mut chooser = Chooser::new(subject, outline, budget)?.counting_repeats();
    if let Some(last) = entries.len().checked_sub(1) {
        chooser.offer_lines(&[last, 0]);
    }
    for &offset in required {
        chooser.offer_line_at(offset)?;
    }

    let mut ready_call = ReadyCall::WidestCut;
    if subject.failed || verdict::holds_failure(entries) {
        let ranking = Ranking::of(entries, subject.model);
        offer_failure(&mut chooser, outline, &ranking);
        if let Some(entry) = ranking.next_to_read(&chooser) {
            ready_call = ReadyCall::CutAt(outline.row_of(entry).number);
        }
    } else {
        offer_success(&mut chooser, outline);
    }
    chooser.finish(Kind::Log, ready_call)
}

/// Returns the offset of each line that one stream of a log would show by itself in `budget`.
pub fn shown_lines(stream: &Subject, budget: Budget) -> io::Result<Vec<u64>> {
    let outline = Outline::read(stream.source, stream.range.clone())?;
    let mut offsets: Vec<u64> = outline.rows.iter().map(|row| row.span.start).collect();
    // At worst, each line needs a note as long as itself.
    if stream.size() > budget.bytes() as u64 / 2 {
        // The cause of the command's failure may well be in the other stream.
        let mut stream = stream.clone();
        stream.failed = false;
        let shown = render(&stream, &outline, budget, &[])?.shown;
        offsets.retain(|offset| {
            let span = shown.partition_point(|span| span.end <= *offset);
            shown.get(span).is_some_and(|span| span.contains(offset))
        });
    }
    Ok(offsets)
}

fn offer_success(chooser: &mut Chooser, outline: &Outline) {
    let entries = &outline.entries;
    let room = chooser.room();
    chooser.offer_lines(&verdict::summaries(entries));
    chooser.offer(outline.closing_section(entries.len(), room / 3), FULL_WIDTH);

    let examples = outline.examples();
    chooser.offer_examples(&examples);
    chooser.offer_lines(&outline.examples_by_file());
    offer_details(chooser, outline, examples);

    let mut repeats = outline.further_examples();
    repeats.retain(|&at| entries[at].pattern.count() <= MAX_RARE_LINES);
    chooser.within(room / REPEAT_PARTS, |it| it.offer_lines(&repeats));
}

fn offer_failure(chooser: &mut Chooser, outline: &Outline, ranking: &Ranking) {
    let entries = &outline.entries;
    let room = chooser.room();
    let only = |severity: Severity, among: &[usize]| -> Vec<usize> {
        let is_match = |&at: &usize| entries[at].severity() == severity;
        among.iter().copied().filter(is_match).collect()
    };

    let mut examples = outline.examples();
    examples.sort_by_cached_key(|&at| ranking.rank(at));
    let errors = only(Severity::Error, &examples);

    let failed_step = entries.iter().position(Entry::fails_step);
    let end = failed_step.map_or(entries.len(), |at| at + 1);
    chooser.within(room / SUMMARY_PARTS, |it| {
        it.offer_lines(&verdict::summaries(entries))
    });
    chooser.offer(outline.closing_section(end, room / 3), FULL_WIDTH);

    // Where a runner names the failed step, the model knows which errors are beside the point.
    // Elsewhere it has only a part of the room, so that no distinct failure is left out.
    if failed_step.is_some() {
        // One long failure could fill a small view, so the likeliest distinct errors come first.
        let is_new_error = |it: &Entry| it.pattern.earlier == 0 && it.severity() == Severity::Error;
        chooser.within(room / MESSAGE_PARTS, |it| {
            ranking.offer(it, EVIDENCE_PRICE, is_new_error)
        });
        let mark = chooser.mark();
        ranking.offer(chooser, EVIDENCE_PRICE, |_| true);

        // If that was a flood of one error, the step's other errors go first after all.
        if chooser.max_error_bytes() > room / 2 {
            let is_boundary = |it: &Entry| it.ends_step() || it.has(COMMAND);
            let start = entries[..end - 1]
                .iter()
                .rposition(is_boundary)
                .unwrap_or(0);
            let mut errors_of_step = errors.clone();
            errors_of_step.retain(|at| (start..end).contains(at));
            chooser.undo_to(mark);
            chooser.within_half(|it| it.offer_examples(&errors_of_step));
            ranking.offer(chooser, EVIDENCE_PRICE, |_| true);
        }
    } else {
        let is_new = |entry: &Entry| entry.pattern.earlier == 0 || !entry.is_message();
        chooser.within(room / EVIDENCE_PARTS, |it| {
            ranking.offer(it, EVIDENCE_PRICE, is_new)
        });
    }

    let by_file = outline.examples_by_file();
    let further = outline.further_examples();
    let further_errors = only(Severity::Error, &further);
    let mut heads = examples.clone();
    heads.retain(|&at| entries[at].node.head as usize == at && outline.record_of(at).len() > 1);

    chooser.within_half(|it| it.offer_examples(&errors));
    chooser.within_half(|it| it.offer_lines(&only(Severity::Error, &by_file)));
    chooser.within_half(|it| it.offer_gists(&errors));
    chooser.within_half(|it| it.widen(MAX_WIDTH.min(room / EVIDENCE_PARTS)));
    chooser.offer_examples(&errors);
    chooser.offer_examples(&only(Severity::Warning, &examples));
    chooser.within_half(|it| it.offer_examples(&heads));
    chooser.within_half(|it| it.offer_gists(&errors));
    chooser.within_half(|it| it.offer_lines(&further_errors));
    chooser.within_half(|it| ranking.offer(it, CONTEXT_PRICE, |_| true));

    chooser.offer_examples(&examples);
    chooser.offer_lines(&further_errors);
    chooser.offer_lines(&by_file);
    chooser.offer_gists(&errors);
    chooser.offer_gists(&further_errors);
    chooser.offer_records(&errors);
    ranking.offer(chooser, CONTEXT_PRICE, |_| true);
    offer_details(chooser, outline, examples);
    chooser.offer_lines(&further);
    chooser.bridge_cuts();
}

/// Offers the records of the examples that are not routine, and then more of each long line.
fn offer_details(chooser: &mut Chooser, outline: &Outline, mut examples: Vec<usize>) {
    examples.retain(|&at| !outline.entries[at].is_routine());
    chooser.offer_gists(&examples);
    chooser.widen(MAX_WIDTH);
}
