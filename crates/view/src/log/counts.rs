//! Counts the hidden repeats of the messages that a view shows.

use std::collections::{BTreeMap, BTreeSet};

use crate::outline::Outline;
use crate::outline::entries::Table;

/// A count that needs a note of its own, because no cut follows, is given from this many repeats.
const MIN_REPEATS_FOR_NOTE: u64 = 12;

/// Returns the words that count the hidden repeats of each message, by the row that they follow.
/// A repeat has the message's form, which the search of a large log can count too.
pub fn count_repeats(
    outline: &Outline,
    is_row_shown: impl Fn(usize) -> bool,
) -> BTreeMap<usize, String> {
    let entries = &outline.entries;
    let is_shown = |at: usize| is_row_shown(entries[at].row as usize);
    let mut messages = outline.entries_where(|entry| entry.is_message());
    let mut hidden = Table::default();
    for &at in messages.iter().filter(|&&at| !is_shown(at)) {
        *hidden.entry(entries[at].signals.form).or_insert(0) += 1;
    }
    messages.retain(|&at| is_shown(at));

    let count_of = |at: usize| {
        let signals = &entries[at].signals;
        let read = hidden.get(&signals.form).copied().unwrap_or(0);
        u64::from(read) + outline.unread.count(signals)
    };

    let mut by_form = BTreeMap::new();
    let mut carried_forms = BTreeSet::new();
    let mut counted_record = None;
    for (nth, &at) in messages.iter().enumerate() {
        let signals = &entries[at].signals;
        let count = count_of(at);

        // The count follows the lines under its message, but never another message.
        let next = messages.get(nth + 1).copied().unwrap_or(entries.len());
        let mut under = at..next.min(entries[at].node.end as usize);
        let end = under.find(|&at| !is_shown(at)).unwrap_or(under.end);
        let cut = (end..entries.len()).take_while(|&at| !is_shown(at));
        let is_before_cut = cut.clone().next().is_some();
        let record = Some(entries[at].node.head);
        // A note would break the record, and its next message can carry the same count.
        let goes_on = end == next
            && entries.get(next).map(|it| it.node.head) == record
            && entries[next].signals.form != signals.form
            && count_of(next) + 1 >= count;
        if goes_on {
            carried_forms.insert(signals.form);
        }
        let has_count =
            by_form.contains_key(&signals.form) || carried_forms.contains(&signals.form);
        let is_first_chance = count >= MIN_REPEATS_FOR_NOTE && !has_count;
        if count < 2 || !is_before_cut && !is_first_chance || record == counted_record {
            continue;
        }
        counted_record = record;

        let in_cut = cut.filter(|&at| entries[at].signals.form == signals.form);
        let scope = if !outline.unread.is_exact(signals) {
            "in all at least "
        } else if (in_cut.count() as u64) < count {
            "in all "
        } else {
            ""
        };
        let row = entries[end - 1].row as usize;
        by_form.insert(
            signals.form,
            (row, format!("{scope}{count} more like this")),
        );
    }
    by_form.into_values().collect()
}
