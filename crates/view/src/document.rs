//! The view of source, prose, tables, listings and trees: an unbroken start, the end, and between
//! them the lines that stand out and the headings.

use std::io;

use crate::chooser::{Chooser, FULL_WIDTH};
use crate::log::signals::marks::{CODE, EXCERPT, GRAMMAR, KEYWORD};
use crate::outline::entries::Entry;
use crate::outline::{Gutter, Outline, Role};
use crate::text::ReadyCall;
use crate::{Budget, Kind, Subject, View, log};

/// The start has half of the budget and this much more, which makes up for the receipt.
const START_MARGIN_BYTES: usize = 160;

/// The end gets up to one part in this many of the room.
const END_PARTS: usize = 24;

/// An output is data if its patterns have this many lines on average.
const MIN_LINES_PER_PATTERN: usize = 5;

/// An output is source if it has a definition for this many lines.
const MAX_LINES_PER_DEFINITION: usize = 100;

/// A line of source brings in a new name if it has this many words that no earlier line has.
const MIN_NEW_WORDS: u8 = 2;

/// A line that stands out is shown up to this width.
const MAX_WIDTH: usize = 1024;

pub(crate) fn render(subject: &Subject, outline: &Outline, budget: Budget) -> io::Result<View> {
    let kind = match outline.gutter {
        Some(Gutter::Hits) => Kind::Search,
        _ => Kind::Text,
    };
    let is_data = is_data(outline);
    let outliers = outliers(outline, is_data);
    let headings = headings(outline);
    let count = outline.entries.len();
    let mut chooser = Chooser::new(subject, outline, budget)?;
    let room = chooser.room();
    let extend_start = |chooser: &mut Chooser| chooser.offer_run(0..count);
    let extend_end = |chooser: &mut Chooser| chooser.offer_run((0..count).rev());

    // With nothing to pick from the middle, the start gets two thirds and the end the rest.
    let is_inner = |&at: &usize| at > 0 && at + 1 < count;
    if !outliers.iter().chain(&headings).any(is_inner) {
        chooser.within(room * 2 / 3, extend_start);
        extend_end(&mut chooser);
        return chooser.finish(kind, ReadyCall::Onward);
    }

    let start_bytes = (budget.bytes() / 2 + START_MARGIN_BYTES).min(room * 3 / 5);
    chooser.within(start_bytes, extend_start);
    if let Some(next) = (0..count).find(|&at| !chooser.is_shown(at)) {
        chooser.offer([next], room / END_PARTS);
    }

    chooser.offer_lines(&[count - 1]);
    if is_data {
        chooser.within_half(|it| it.offer_lines(&outliers));
        chooser.offer(outline.closing_section(count, room / 3), FULL_WIDTH);
    }
    chooser.within(room / END_PARTS, extend_end);
    chooser.within_half(|it| it.offer_lines(&outliers));
    chooser.within_half(|it| it.offer_lines(&headings));
    chooser.within_half(|it| it.offer_gists(&outliers));
    chooser.within_half(|it| it.widen(MAX_WIDTH));
    if is_data {
        chooser.offer_lines(&outliers);
        chooser.within_half(|it| it.offer_lines(&outline.further_examples()));
    }
    chooser.offer_lines(&headings);
    if is_source(outline) {
        chooser.within_half(|it| it.offer_lines(&new_names(outline)));
    }
    chooser.bridge_cuts();
    if is_data {
        chooser.within(chooser.left() / 3, extend_end);
    }
    extend_start(&mut chooser);
    extend_end(&mut chooser);
    chooser.finish(kind, ReadyCall::Onward)
}

/// Whether the lines repeat a few patterns, as those of tables, listings and trees do.
fn is_data(outline: &Outline) -> bool {
    let patterns = outline.entries_where(|it| it.pattern.earlier == 0 && !it.has_rare_value);
    !is_source(outline) && patterns.len() * MIN_LINES_PER_PATTERN <= outline.entries.len()
}

fn is_source(outline: &Outline) -> bool {
    let definitions = outline.entries_where(|entry| entry.node.role.is_definition());
    definitions.len() * MAX_LINES_PER_DEFINITION > outline.entries.len()
}

/// Returns the lines of code that bring in new names, those with the most for their bytes first.
fn new_names(outline: &Outline) -> Vec<usize> {
    let mut lines = outline.entries_where(|entry| {
        entry.signals.new_words >= MIN_NEW_WORDS && entry.node.role != Role::Comment
    });
    lines.sort_by_cached_key(|&at| {
        let entry = &outline.entries[at];
        entry.bytes / u32::from(entry.signals.new_words)
    });
    lines
}

/// Returns the entries that stand out, the most telling first.
fn outliers(outline: &Outline, is_data: bool) -> Vec<usize> {
    let entries = &outline.entries;
    let mut outliers = outline.examples();
    if is_data {
        // What heads a record says more about it than the source that it quotes.
        outliers.retain(|&at| !entries[at].has(EXCERPT) || entries[at].node.role == Role::Item);
        outliers.extend(outline.examples_by_file());
    } else {
        let is_failure = log::failure_test(entries);
        let is_odd_row = |entry: &Entry| entry.has_rare_value && !entry.has(GRAMMAR | CODE);
        outliers.retain(|&at| is_failure(&entries[at]) || is_odd_row(&entries[at]));
    }
    outliers
}

/// Returns the titles, definitions and other headings: the outermost first, and one of each
/// pattern before a second.
fn headings(outline: &Outline) -> Vec<usize> {
    let mut ranked = Vec::new();
    for (at, entry) in outline.entries.iter().enumerate() {
        if let Some(rank) = heading_rank(outline, at, entry) {
            let is_repeat = entry.pattern.earlier > 0 && entry.node.role == Role::Plain;
            ranked.push((rank, is_repeat, at));
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, _, at)| at).collect()
}

fn heading_rank(outline: &Outline, at: usize, entry: &Entry) -> Option<u8> {
    let node = &entry.node;
    let is_copy = entry.original as usize != at;
    let is_top_level = |at: usize| match outline.parent_of(at) {
        Some(parent) => outline.entries[parent].node.role == Role::Title,
        None => true,
    };
    let has_members = |at: usize| {
        let role = outline.entries[at].node.role;
        is_top_level(at) && !matches!(role, Role::Function | Role::Closer)
    };
    let next = outline.entries.get(at + 1);
    let has_children = node.end as usize > at + 1;
    let is_statement = entry.has(KEYWORD) && entry.has(CODE) || entry.signals.words == 0;
    // The first line of a paragraph of prose has lines under it too, but they are not indented.
    let opens_block = has_children
        && (entry.signals.plain_words < 3 || next.is_some_and(|it| it.node.column > node.column));
    match node.role {
        Role::Hit => Some(0),
        _ if outline.gutter == Some(Gutter::Hits) => None,
        Role::Title => Some(0),
        Role::Definition | Role::Function if is_top_level(at) => Some(1),
        Role::Definition | Role::Function => Some(2),
        Role::Comment | Role::Hash | Role::Closer => None,
        _ if is_copy || is_statement || !opens_block => None,
        _ if is_top_level(at) => Some(1),
        _ if outline.parent_of(at).is_some_and(has_members) => Some(3),
        _ => None,
    }
}
