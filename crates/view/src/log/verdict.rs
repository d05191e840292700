//! Two judgements of a whole output: whether it is a log, and whether it holds a failure. Neither is ever printed.

use super::outline::Entry;
use super::signals::marks::*;

/// The last lines, in which tools say how they ended.
pub const ENDING: usize = 12;

/// In a log, this many lines that people wrote may go with each that a tool printed: traces quote source. The
/// doubt is settled further in favour of a log when it reports a failure, and further when it ends as logs do.
const WRITTEN_PER_PRINTED: usize = 2;
const WRITTEN_PER_PRINTED_IF_REPORTED: usize = 5;
const WRITTEN_PER_PRINTED_IF_CONCLUDED: usize = 16;
/// An output with no report of a failure needs one line in this many to be recognisably a tool's.
const LINES_PER_PRINTED: usize = 8;

/// What one line in this many has is rare.
const LINES_PER_RARITY: usize = 50;

/// This many lines of one form, or that open alike, are routine however long the log is. Of a form, half as many will
/// do if they are not rare.
const ROUTINE_FORM: usize = 24;
const ROUTINE_OPENING: u16 = 64;

/// More odd lines than this are the usual variety of a table or a file of settings.
const FEW_ODDITIES: usize = 6;

/// Weighs the lines that only tools print against those that only people write.
pub fn is_log(entries: &[Entry], failed: bool) -> bool {
    let count = |test: fn(&Entry) -> bool| entries.iter().filter(|entry| test(entry)).count();
    let (printed, written) = (count(is_printed), count(is_written));
    let is_summary =
        |entry: &Entry| is_printed(entry) && entry.has(BAD_EXIT | GOOD_EXIT | TALLY | NONE_FAILED);
    let is_log = if ending(entries)
        .iter()
        .any(|entry| is_printed(entry) && entry.ends_step())
        || ends_in_trace(entries)
    {
        true
    } else if printed > 0 && (failed || ending(entries).iter().any(is_summary)) {
        printed * WRITTEN_PER_PRINTED_IF_CONCLUDED >= written
    } else if entries
        .iter()
        .any(|entry| is_printed(entry) && is_report(entry))
    {
        printed * WRITTEN_PER_PRINTED_IF_REPORTED >= written
    } else {
        printed * WRITTEN_PER_PRINTED >= written && printed * LINES_PER_PRINTED > entries.len()
    };
    is_log || has_outlier(entries, written) || has_rare_alarm(entries, written)
}

/// Whether the last lines are a report at the margin and then places in source.
fn ends_in_trace(entries: &[Entry]) -> bool {
    let places = entries
        .iter()
        .rev()
        .take_while(|entry| entry.has(LOCATION) && entry.has(INDENTED))
        .count();
    let report = entries.iter().rev().nth(places);
    places > 1 && report.is_some_and(|entry| is_report(entry) && entry.signals.indent == 0)
}

/// Whether a few lines speak of failure in an output with next to no `familiar` lines.
fn has_rare_alarm(entries: &[Entry], familiar: usize) -> bool {
    let alarms = entries
        .iter()
        .filter(|entry| entry.signals.alarm >= SUSPECT && !is_written(entry))
        .count();
    familiar * LINES_PER_RARITY <= entries.len()
        && alarms > 0
        && alarms * LINES_PER_RARITY <= entries.len()
}

/// Whether the start and the end would miss an odd line: an alarming one, or one of very few where nothing was written.
fn has_outlier(entries: &[Entry], written: usize) -> bool {
    let odd: Vec<usize> = oddities(entries).collect();
    let are_telling = odd.len() <= FEW_ODDITIES && written * 2 <= entries.len();
    let mut inner = odd
        .iter()
        .filter(|at| (ENDING..entries.len().saturating_sub(ENDING)).contains(at));
    inner.any(|&at| are_telling || entries[at].signals.alarm > SUSPECT && !is_written(&entries[at]))
}

fn is_printed(entry: &Entry) -> bool {
    let is_sentence = entry.has(GRAMMAR) && entry.signals.plain_words >= 8;
    let is_listed = entry.same_opening.max(entry.same_closing) >= 20;
    let is_routine =
        entry.has(ROUTINE) && (is_listed || !entry.has(GRAMMAR) && entry.signals.indent == 0);
    let has_level =
        entry.has(ROUTINE) && entry.has(CHATTER) && entry.signals.indent == 0 && is_listed;
    entry.has(TIMED | RED)
        || has_level && !(entry.has(KEYWORD) && entry.has(CODE))
        || entry.has(REPORTED) && entry.has(DIAGNOSTIC)
        || !entry.has(CODE)
            && (is_routine
                || entry.has(FRAME) && entry.has(LOCATION)
                || entry.has(DIAGNOSTIC)
                || entry.has(BAD_EXIT) && entry.has(REPORTED)
                || entry.has(REPORTED)
                    && (is_listed || entry.signals.indent == 0 || entry.has(SHOUTED | EXCEPTION))
                || entry.ends_step() && entry.signals.indent == 0
                || entry.has(CROSS | TALLY | NONE_FAILED | PASSED) && !is_sentence)
}

fn is_written(entry: &Entry) -> bool {
    let is_prose = entry.has(GRAMMAR) && entry.signals.plain_words >= 5 && entry.form.others < 8;
    (entry.has(CODE) && (entry.shape.others < 20 || entry.bytes < 160) || is_prose)
        && !is_printed(entry)
}

/// The lines that are unlike the rest in a monotonous output, in which a few forms make up nearly all lines.
pub fn oddities(entries: &[Entry]) -> impl Iterator<Item = usize> {
    let routine_form = (entries.len() / LINES_PER_RARITY).clamp(ROUTINE_FORM / 2, ROUTINE_FORM);
    let is_common = move |entry: &Entry| {
        let alike = entry.form.others.max(entry.same_opening.into()) as usize;
        let is_routine =
            entry.form.others as usize >= routine_form || entry.same_opening >= ROUTINE_OPENING;
        (is_routine || alike * 12 >= entries.len()) && (entry.signals.words > 0 || entry.bytes < 40)
    };
    let is_monotonous =
        entries.iter().filter(|entry| !is_common(entry)).count() <= 2 + entries.len() / 40;
    let is_odd = move |entry: &Entry| {
        entry.form.others < 3
            && (!is_common(entry) || entry.same_closing < 3 && entry.signals.alarm >= SUSPECT)
    };
    (0..if is_monotonous { entries.len() } else { 0 }).filter(move |&at| is_odd(&entries[at]))
}

/// Whether anything in a log needs more than a few lines to explain it. Tests that pass often log errors, so a log
/// that ends well needs a tool's own word that something failed.
pub fn holds_failure(entries: &[Entry]) -> bool {
    let is_bad =
        |entry: &Entry| entry.signals.alarm >= SUSPECT || entry.has(TIMEOUT) && !entry.has(PASSED);
    let is_good = |entry: &Entry| {
        entry.has(NONE_FAILED | GOOD_EXIT) || entry.has(PASS) && entry.has(TEST | SUCCESS)
    };
    let ends_well = ending(entries).iter().any(is_good);
    let is_verdict = |entry: &Entry| {
        let is_compilers = entry.has(DIAGNOSTIC) && entry.has(ERROR);
        let is_runners = entry.has(TALLY | CROSS) || entry.has(FAIL) && entry.has(SHOUTED);
        entry.has(BAD_EXIT) && !entry.has(PASSED | CODE)
            || entry.signals.alarm >= LIKELY && (is_compilers || is_runners)
    };
    let is_lint = |entry: &Entry| entry.has(DIAGNOSTIC) && entry.signals.alarm >= SUSPECT;
    ending(entries).iter().rev().take_while(|entry| !is_good(entry)).any(is_bad)
        || entries.iter().any(|entry| is_verdict(entry) || !ends_well && (is_report(entry) || is_lint(entry)))
        // A tool that is unlike any other has no other way to say so.
        || !ends_well && has_rare_alarm(entries, entries.iter().filter(|it| is_printed(it) || is_written(it)).count())
}

fn is_report(entry: &Entry) -> bool {
    entry.signals.alarm >= CERTAIN && entry.has(REPORTED | DIAGNOSTIC | CROSS)
}

fn ending(entries: &[Entry]) -> &[Entry] {
    &entries[entries.len().saturating_sub(ENDING)..]
}
