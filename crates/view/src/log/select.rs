//! The order in which the lines of a log are offered to the chooser.

use std::collections::BinaryHeap;
use std::io;

use super::closing::closing_section;
use super::model::Model;
use super::signals::marks::{PASSED, TIMED};
use super::streams::Share;
use super::verdict;
use super::worth::{self, PINNED, Worth};
use crate::chooser::{Chooser, FULL_WIDTH};
use crate::outline::Outline;
use crate::outline::entries::{Entry, Severity};
use crate::{Budget, Kind, Subject, View};

/// The least share of the evidence for which a byte counts as evidence. A line of 100 bytes needs
/// one part in 5,000.
const PRICE: f32 = 2e-6;
/// A runner that stamps every line makes each far longer, and no less telling.
const STAMPED_PRICE: f32 = 4e-7;

/// A line of a failure's message gets a tenth of the room, up to this.
const MAX_WIDTH: usize = 2048;

/// A line with no shown neighbour is ranked as if it were this much longer, because of its note.
const NOTE_BYTES: f32 = 20.0;

/// An error is shown at each of its places if it has at most this many.
const MAX_LISTED_ERRORS: u32 = 64;

/// The part of its worth per byte that a line lends to the next, and that one to the next.
const NEIGHBOUR_FADE: f32 = 0.8;
/// A pattern with this many lines is routine, and is shown only close to the evidence.
const MIN_ROUTINE_LINES: u32 = 48;
const ROUTINE_FADE: f32 = 0.1;

/// After this many lines that did not fit, the view counts as full.
const MAX_MISSES: usize = 32;

fn knob(name: &str, default: f32) -> f32 {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

/// Makes the view of a log. The lines of `share` are shown whatever they are worth.
pub fn render(
    subject: &Subject,
    outline: &Outline,
    budget: Budget,
    model: &Model,
    share: Share,
) -> io::Result<View> {
    let entries = &outline.entries;
    let mut chooser = Chooser::new(subject, outline, budget)?.counting_repeats();
    if let Some(last) = entries.len().checked_sub(1) {
        chooser.offer_lines(&[last, 0]);
    }
    chooser.offer_lines(&share.entries);
    chooser.offer_unread(share.unread);

    let mut next = None;
    if subject.failed || verdict::holds_failure(entries) {
        next = offer_evidence(&mut chooser, outline, model);
    } else {
        chooser.offer_lines(&worth::summaries(entries));
        offer_closing(&mut chooser, outline);
        offer_news(&mut chooser, outline, &outline.examples());
    }
    chooser.finish(Kind::Log, next)
}

/// Fills the view of a log that holds a failure. Returns the hidden entry to read next.
fn offer_evidence(chooser: &mut Chooser, outline: &Outline, model: &Model) -> Option<usize> {
    let entries = &outline.entries;
    let is_stamped = entries
        .iter()
        .any(|entry| entry.fails_step() && entry.has(TIMED));
    let price = if is_stamped { STAMPED_PRICE } else { PRICE };
    let worths = worth::weigh(entries, model, price);
    let evidence = Ranking::of(entries, &worths, chooser.room());
    let context = evidence.with_neighbours(entries);
    let mut examples = outline.examples();
    examples.sort_by(|&one, &other| context.per_byte(other).total_cmp(&context.per_byte(one)));
    let of_severity = |among: &[usize], severity: Severity| -> Vec<usize> {
        let matches = among.iter().filter(|&&at| entries[at].severity() == severity);
        matches.copied().collect()
    };

    // Where a runner names the failed step, the model knows which errors are beside the point.
    // Elsewhere it has only the first part of the room, so that no distinct failure is left out.
    evidence.offer(chooser, PINNED / MAX_WIDTH as f32);
    if !entries.iter().any(Entry::fails_step) {
        chooser.reserve(chooser.room() * 2 / 3);
        evidence.offer(chooser, price);
        chooser.reserve(0);
        offer_closing(chooser, outline);
        let errors = of_severity(&examples, Severity::Error);
        chooser.reserve(chooser.left() / 2);
        chooser.offer_lines(&errors);
        chooser.reserve(0);
        chooser.offer_lines(&of_severity(&outline.examples_by_file(), Severity::Error));
        chooser.offer_lines(&errors);
        chooser.reserve(chooser.left() / 2);
        chooser.complete_records(&errors);
        chooser.reserve(0);
        chooser.reserve(chooser.left() / 2);
        chooser.offer_lines(&of_severity(&examples, Severity::Warning));
        chooser.offer_lines(&record_heads(outline, &examples));
        chooser.offer_lines(&listed_errors(outline));
        chooser.reserve(0);
    }
    evidence.offer(chooser, price * knob("P1", 1.0));
    context.offer(chooser, price * knob("P2", 1.0));
    offer_closing(chooser, outline);
    context.offer(chooser, price * knob("P3", 0.02));
    chooser.offer_lines(&listed_errors(outline));
    offer_news(chooser, outline, &examples);
    chooser.bridge_cuts();

    let hidden = (0..entries.len()).filter(|&at| !chooser.is_shown(at));
    let best = hidden.max_by(|&one, &other| {
        let by_worth = context.per_byte(one).total_cmp(&context.per_byte(other));
        by_worth.then(other.cmp(&one))
    });
    best.map(|at| outline.record_of(at).start)
}

/// Returns the errors whose patterns have few enough lines for each to be a place to fix.
fn listed_errors(outline: &Outline) -> Vec<usize> {
    outline.entries_where(|entry| {
        entry.severity() == Severity::Error && entry.pattern.count() <= MAX_LISTED_ERRORS
    })
}

/// Returns the examples that have lines under them, such as a linter's rules.
fn record_heads(outline: &Outline, examples: &[usize]) -> Vec<usize> {
    let is_head = |&at: &usize| outline.record_of(at).start == at && outline.record_of(at).len() > 1;
    examples.iter().copied().filter(is_head).collect()
}

fn offer_closing(chooser: &mut Chooser, outline: &Outline) {
    chooser.offer(closing_section(outline, chooser.room() / 3), FULL_WIDTH);
}

/// Offers an example of each pattern that has none yet, so that only repeats stay hidden.
fn offer_news(chooser: &mut Chooser, outline: &Outline, examples: &[usize]) {
    let entries = &outline.entries;
    let mut has_example = vec![false; entries.len()];
    for (at, entry) in entries.iter().enumerate() {
        has_example[entry.pattern.first as usize] |= chooser.is_shown(at);
    }
    let mut news = examples.to_vec();
    news.retain(|&at| !has_example[at]);
    chooser.offer_lines(&news);

    let mut files = outline.examples_by_file();
    files.retain(|&at| !entries[at].has(PASSED) && !entries[at].is_routine());
    chooser.offer_lines(&files);

    let mut records = examples.to_vec();
    records.retain(|&at| !entries[at].has(PASSED) && !entries[at].is_routine());
    chooser.complete_records(&records);
    chooser.widen(MAX_WIDTH);
}

/// What each entry is worth, and what showing it takes.
struct Ranking(Vec<Candidate>);

#[derive(Clone, Copy)]
struct Candidate {
    worth: f32,
    bytes: f32,
    width: usize,
}

impl Ranking {
    fn of(entries: &[Entry], worths: &[Worth], room: usize) -> Ranking {
        let short_width = crate::chooser::SHORT_WIDTH.min(room / 5);
        let long_width = (room / 10).min(MAX_WIDTH).max(short_width);
        let candidates = entries.iter().zip(worths).map(|(entry, worth)| {
            let width = if worth.explains { long_width } else { short_width };
            Candidate {
                worth: worth.value,
                bytes: (entry.bytes as usize).min(width) as f32 + 1.0,
                width,
            }
        });
        Ranking(candidates.collect())
    }

    fn per_byte(&self, at: usize) -> f32 {
        self.0[at].worth / self.0[at].bytes
    }

    /// Returns a ranking in which each line is worth nearly as much as its neighbours.
    fn with_neighbours(&self, entries: &[Entry]) -> Ranking {
        let neighbour_fade = knob("F", NEIGHBOUR_FADE);
        let routine_fade = knob("R", ROUTINE_FADE);
        let cap = knob("C", 1e-4);
        let mut candidates = self.0.clone();
        let mut lent = 0.0f32;
        let mut lend = |at: usize| {
            let entry = &entries[at];
            let is_routine = entry.is_routine() || entry.pattern.count() >= MIN_ROUTINE_LINES;
            lent *= if is_routine { routine_fade } else { neighbour_fade };
            // The floor keeps clear of subnormal numbers, which are slow.
            lent = lent.max(1e-20);
            let candidate = &mut candidates[at];
            candidate.worth = candidate.worth.max(lent * candidate.bytes);
            if self.0[at].worth < PINNED {
                lent = lent.max(self.per_byte(at).min(cap));
            }
        };
        for at in (0..entries.len()).chain((0..entries.len()).rev()) {
            lend(at);
        }
        Ranking(candidates)
    }

    /// Offers the entries that are worth `price` a byte, the best first.
    fn offer(&self, chooser: &mut Chooser, price: f32) {
        // Positive numbers have the same order as their bits. Of two equals, the earlier is first.
        let key = |at: usize, note_bytes: f32| {
            let per_byte = self.0[at].worth / (self.0[at].bytes + note_bytes);
            (per_byte.to_bits(), std::cmp::Reverse(at))
        };
        let is_wanted = |chooser: &Chooser, at: usize| {
            at < self.0.len() && !chooser.is_shown(at) && self.per_byte(at) >= price
        };
        let note = knob("N", NOTE_BYTES);
        let mut queue = Vec::new();
        for at in (0..self.0.len()).filter(|&at| is_wanted(chooser, at)) {
            let has_neighbour = chooser.is_shown(at.wrapping_sub(1)) || chooser.is_shown(at + 1);
            queue.push(key(at, if has_neighbour { 0.0 } else { note }));
        }

        let mut queue = BinaryHeap::from(queue);
        let mut misses = 0;
        while misses < MAX_MISSES
            && let Some((_, std::cmp::Reverse(at))) = queue.pop()
        {
            if !chooser.offer(at..at + 1, self.0[at].width) {
                misses += 1;
                continue;
            }
            for neighbour in [at.wrapping_sub(1), at + 1] {
                if is_wanted(chooser, neighbour) && misses == 0 {
                    queue.push(key(neighbour, 0.0));
                }
            }
        }
    }
}
