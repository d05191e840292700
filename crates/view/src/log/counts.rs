//! Counts the hidden repeats of the messages that a view shows.

use std::collections::BTreeMap;

use crate::outline::Outline;
use crate::outline::entries::blocks;

/// Returns the words that count the hidden repeats of each message, by the row that they follow.
pub fn count_repeats(
    outline: &Outline,
    is_row_shown: impl Fn(usize) -> bool,
) -> BTreeMap<usize, String> {
    let entries = &outline.entries;
    let shown: Vec<bool> = entries
        .iter()
        .map(|entry| is_row_shown(entry.line as usize))
        .collect();
    let mut hidden = vec![0u64; entries.len()];
    for (at, entry) in entries.iter().enumerate() {
        hidden[entry.form.first as usize] += u64::from(!shown[at]);
    }

    let mut by_form = BTreeMap::new();
    for block in blocks(entries) {
        let is_example =
            |&at: &usize| shown[at] && entries[at].is_message() && !entries[at].turns_bad(entries);
        let Some(example) = block.clone().find(is_example) else {
            continue;
        };
        let form = entries[example].form.first;
        let unread = outline.unread.of(&entries[example].signals);
        let count = hidden[form as usize] + unread.count;

        // The count reads best where the examples give way to a cut.
        let end = (example..block.end).find(|&at| !shown[at]).unwrap_or(block.end);
        let is_before_cut = shown.get(end) == Some(&false);
        if count < 2 || !is_before_cut && by_form.contains_key(&form) {
            continue;
        }

        let cut = (end..entries.len()).take_while(|&at| !shown[at]);
        let in_cut = cut.filter(|&at| entries[at].form.first == form).count() as u64;
        let scope = if !unread.is_exact {
            "in all at least "
        } else if in_cut < count {
            "in all "
        } else {
            ""
        };
        let row = entries[end - 1].line as usize;
        by_form.insert(form, (row, format!("{scope}{count} more like this")));
    }
    by_form.into_values().collect()
}
