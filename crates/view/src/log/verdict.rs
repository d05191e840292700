//! Two judgements of a whole output: whether it is a log, and whether it holds a failure. Neither is ever printed.

use super::signals::marks::*;
use crate::outline::entries::Entry;
use crate::outline::{Gutter, Outline};

/// The last lines, in which tools say how they ended.
const ENDING: usize = 12;

/// In a log, this many lines that people wrote may go with each that a tool printed: traces quote source. The
/// doubt is settled further in favour of a log when it reports a failure, and further when it ends as logs do.
const WRITTEN_PER_PRINTED: usize = 2;
const WRITTEN_PER_PRINTED_IF_REPORTED: usize = 5;
const WRITTEN_PER_PRINTED_IF_CONCLUDED: usize = 16;
/// An output with no report of a failure needs one line in this many to be recognisably a tool's.
const LINES_PER_PRINTED: usize = 8;

/// What one line in this many has is rare.
const LINES_PER_RARITY: usize = 50;

/// Weighs the lines that only tools print against those that only people write.
pub fn is_log(outline: &Outline, failed: bool) -> bool {
    if outline.is_xml || outline.gutter == Some(Gutter::Hits) {
        return false;
    }
    let entries = &outline.entries;
    let ends_step = |entry: &Entry| is_printed(entry) && entry.ends_step();
    if ending(entries).iter().any(ends_step) || ends_in_trace(entries) {
        return true;
    }

    let count = |test: fn(&Entry) -> bool| entries.iter().filter(|entry| test(entry)).count();
    let printed = count(is_printed);
    let written = count(is_written);
    let is_summary =
        |entry: &Entry| is_printed(entry) && entry.has(BAD_EXIT | GOOD_EXIT | TALLY | NONE_FAILED);
    if printed > 0 && (failed || ending(entries).iter().any(is_summary)) {
        return printed * WRITTEN_PER_PRINTED_IF_CONCLUDED >= written;
    }

    // One word of failure does not make data a log, unless the output ends with it.
    let is_printed_report = |entry: &Entry| is_printed(entry) && entry.is_report();
    let is_rarely_printed = printed * LINES_PER_RARITY < entries.len();
    let reports_at = if is_rarely_printed {
        ending(entries)
    } else {
        entries
    };
    if reports_at.iter().any(is_printed_report) {
        return printed * WRITTEN_PER_PRINTED_IF_REPORTED >= written;
    }
    printed * WRITTEN_PER_PRINTED >= written && printed * LINES_PER_PRINTED > entries.len()
}

/// Returns the test for a line that reports a failure in an output that is no log. Among source
/// and prose, which often speak of errors, only a tool's own report passes it.
pub fn failure_test(entries: &[Entry]) -> fn(&Entry) -> bool {
    let written = entries.iter().filter(|entry| is_written(entry)).count();
    if has_rare_alarm(entries, written) {
        |entry| entry.signals.alarm >= SUSPECT
    } else {
        |entry| is_printed(entry) && entry.is_report()
    }
}

/// Whether the last lines are a report at the margin and then places in source.
fn ends_in_trace(entries: &[Entry]) -> bool {
    let places = entries
        .iter()
        .rev()
        .take_while(|entry| entry.has(LOCATION) && entry.has(INDENTED))
        .count();
    let report = entries.iter().rev().nth(places);
    places > 1 && report.is_some_and(|entry| entry.is_report() && entry.signals.indent == 0)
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
                || entry.ends_step()
                || entry.has(CROSS | TALLY | NONE_FAILED | PASSED) && !is_sentence)
}

fn is_written(entry: &Entry) -> bool {
    let is_prose = entry.has(GRAMMAR) && entry.signals.plain_words >= 5 && entry.pattern.others < 8;
    (entry.has(CODE) && (entry.shape.others < 20 || entry.bytes < 160) || is_prose)
        && !is_printed(entry)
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
    let last_lines = ending(entries).iter().rev();
    let ends_badly = last_lines.take_while(|it| !is_good(it)).any(is_bad);
    if ends_badly || entries.iter().any(is_verdict) {
        return true;
    }
    if ends_well {
        return false;
    }
    // A tool that is unlike any other has only a rare word of failure to say so.
    let familiar = entries.iter().filter(|it| is_printed(it) || is_written(it));
    entries.iter().any(|it| it.is_report() || is_lint(it))
        || has_rare_alarm(entries, familiar.count())
}

/// Returns the last lines that sum up the log, the most telling first.
pub fn summaries(entries: &[Entry]) -> Vec<usize> {
    let is_summary = |&at: &usize| {
        let entry = &entries[at];
        let is_terse_verdict = entry.has(FAIL) && entry.has(SHOUTED) && entry.signals.words <= 3;
        let is_last_of_pattern = entry.pattern.earlier == entry.pattern.others;
        let sums_up = entry.has(TALLY | NONE_FAILED) || is_terse_verdict;
        entry.fails_step() || sums_up && is_last_of_pattern
    };
    let backwards = (0..entries.len()).rev();
    let success = backwards
        .clone()
        .take(ENDING)
        .find(|&at| entries[at].has(SUCCESS));
    backwards
        .filter(is_summary)
        .take(3)
        .chain(success)
        .collect()
}

fn ending(entries: &[Entry]) -> &[Entry] {
    &entries[entries.len().saturating_sub(ENDING)..]
}
