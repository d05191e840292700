//! Showing a call's lists of paths within the budget. The stored original is the call's JSON
//! data.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use serde_json::value::RawValue;
use toolspool_records::Shown;
use toolspool_results::{Answer, Receipt, bounded_message};
use toolspool_view::{Budget, Place, Route, note};

use crate::ranges::outside;

/// All that an answer with lists has to show.
pub(crate) struct Listing {
    pub receipt: Receipt,
    /// The notes that stand before the lists.
    pub notes: String,
    pub lists: Vec<List>,
}

/// One list of the data, with a line for each item. It is never empty.
pub(crate) struct List {
    key: &'static str,
    lines: Vec<String>,
    /// How many of the lines there is room for.
    shown: usize,
}

impl Listing {
    /// Makes the answer. `data` is the JSON object that holds the lists, and `route` says how to
    /// read that object back.
    pub fn show(mut self, data: &[u8], route: &Route, budget: Budget) -> io::Result<Answer> {
        let longest_receipt = Receipt {
            elided: true,
            ..self.receipt.clone()
        };
        let room = budget.after(&longest_receipt.line());
        let mut body = bounded(&self.notes, room.share(1, 2));
        let room = room.after(&body);

        let note_for = |key: &str| {
            let place = Place {
                pointer: Some(format!("/{key}")),
                ..Place::default()
            };
            let words = note(format_args!("not all is shown; {}", route.way_to(&place)));
            bounded(&words, room.share(1, 2))
        };
        let mut closing_note = String::new();
        self.share_out(room);
        if let Some(longest_key) = self.cut_keys().max_by_key(|key| key.len()) {
            // The closing note needs room too, which may cut an earlier list.
            self.share_out(room.after(&note_for(longest_key)));
            closing_note = note_for(self.cut_keys().next().unwrap_or(longest_key));
            self.receipt.elided = true;
        }
        body.extend(self.lists.iter().map(List::text));
        body.push_str(&closing_note);

        let shown = self.shown_of(data)?;
        Ok(Answer::showing(self.receipt, &body, shown))
    }

    /// Lets the lists take a line each in turn, so that a long list cannot hide a short one.
    fn share_out(&mut self, mut room: Budget) {
        for list in &mut self.lists {
            list.shown = 0;
        }
        let mut any_line_fitted = true;
        while any_line_fitted {
            any_line_fitted = false;
            for list in &mut self.lists {
                if let Some(next) = list.next_text()
                    && room.holds(next.as_bytes())
                {
                    room = room.after(&next);
                    list.shown += 1;
                    any_line_fitted = true;
                }
            }
        }
    }

    fn cut_keys(&self) -> impl Iterator<Item = &'static str> {
        self.lists
            .iter()
            .filter(|list| list.is_cut())
            .map(|list| list.key)
    }

    /// The ranges of `data` that the answer shows, which are all but the items that were cut.
    fn shown_of(&self, data: &[u8]) -> serde_json::Result<Shown> {
        let mut cuts = Vec::new();
        if self.receipt.elided {
            let members: HashMap<&str, &RawValue> = serde_json::from_slice(data)?;
            for list in self.lists.iter().filter(|list| list.is_cut()) {
                let items: Vec<&RawValue> = serde_json::from_str(members[list.key].get())?;
                let first_cut = span_in(data, items[list.shown]);
                let last_cut = span_in(data, items[items.len() - 1]);
                cuts.push(first_cut.start..last_cut.end);
            }
            cuts.sort_by_key(|cut| cut.start);
        }
        Ok(Shown::of(outside(cuts, data.len() as u64)))
    }
}

impl List {
    pub fn new(key: &'static str, lines: Vec<String>) -> Self {
        Self {
            key,
            lines,
            shown: 0,
        }
    }

    fn is_cut(&self) -> bool {
        self.shown < self.lines.len()
    }

    /// The text that one more line would add. For the first line this includes the heading, in its
    /// longest form.
    fn next_text(&self) -> Option<String> {
        let line = self.lines.get(self.shown)?;
        if self.shown > 0 {
            return Some(line.clone());
        }
        Some(self.heading(self.lines.len() - 1) + line)
    }

    fn heading(&self, shown: usize) -> String {
        let all = self.lines.len();
        if shown == all {
            format!("{}:\n", self.key)
        } else {
            format!("{} ({shown} of {all}):\n", self.key)
        }
    }

    /// The heading and the lines that fit. If no line fits there is no heading either, but the
    /// receipt still counts the items.
    fn text(&self) -> String {
        if self.shown == 0 {
            return String::new();
        }
        self.heading(self.shown) + &self.lines[..self.shown].concat()
    }
}

/// Where `value`, which was borrowed from `data`, lies in `data`.
fn span_in(data: &[u8], value: &RawValue) -> Range<u64> {
    let start = value.get().as_ptr().addr() - data.as_ptr().addr();
    start as u64..(start + value.get().len()) as u64
}

/// Returns `lines`, with their middle cut out if they do not fit in `room`.
pub(crate) fn bounded(lines: &str, room: Budget) -> String {
    if room.holds(lines.as_bytes()) {
        return lines.to_owned();
    }
    bounded_message(&lines, room.less(1, 1)) + "\n"
}
