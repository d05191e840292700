//! Telling from a write's lines which part of a file its writer has seen.

use std::collections::HashMap;
use std::ops::Range;

use toolspool_records::drafts::Seen;

use crate::ranges::outside;

/// Whether `written` has at least half of the lines that `look` did not show of `text`. Its writer
/// then knew them from another read.
pub(crate) fn keeps_unshown_lines(look: &Seen, text: &[u8], written: &[u8]) -> bool {
    Copies::count(text, written).keeps_half(&lines_in(&look.unshown, text))
}

/// Whether `written` has most of what `page` showed of `text`, and lacks most of the rest.
pub(crate) fn is_made_from(page: &Seen, text: &[u8], written: &[u8]) -> bool {
    let shown = outside(page.unshown.iter().cloned(), text.len() as u64);
    let shown_lines = lines_in(&shown, text);
    if shown_lines.is_empty() {
        return false;
    }
    let copies = Copies::count(text, written);
    copies.keeps_half(&shown_lines) && !copies.keeps_half(&lines_in(&page.unshown, text))
}

/// The lines in these `ranges` of `text`. A range that the text does not have stands for all of it.
fn lines_in<'a>(ranges: &[Range<u64>], text: &'a [u8]) -> Vec<&'a [u8]> {
    let mut lines = Vec::new();
    for range in ranges {
        let part = text.get(range.start as usize..range.end as usize);
        lines.extend(lines_of(part.unwrap_or(text)));
    }
    lines
}

/// How often each line occurs in a text that was read, and in the write that replaces it.
struct Copies<'a> {
    in_text: HashMap<&'a [u8], usize>,
    in_written: HashMap<&'a [u8], usize>,
}

impl<'a> Copies<'a> {
    fn count(text: &'a [u8], written: &'a [u8]) -> Self {
        Self {
            in_text: count_each(lines_of(text)),
            in_written: count_each(lines_of(written)),
        }
    }

    /// Whether the write has at least half of `part`, which is some of the text's lines.
    fn keeps_half(&self, part: &[&[u8]]) -> bool {
        // A line that occurs many times may be outside the part too, and those copies prove nothing.
        let mut kept = 0;
        for (line, own_copies) in count_each(part.iter().copied()) {
            let copies = |counts: &HashMap<&[u8], usize>| counts.get(line).copied().unwrap_or(0);
            let other_copies = copies(&self.in_text).saturating_sub(own_copies);
            let further_copies = copies(&self.in_written).saturating_sub(other_copies);
            kept += further_copies.min(own_copies);
        }
        2 * kept >= part.len()
    }
}

fn count_each<'a>(lines: impl Iterator<Item = &'a [u8]>) -> HashMap<&'a [u8], usize> {
    let mut counts = HashMap::new();
    for line in lines {
        *counts.entry(line).or_default() += 1;
    }
    counts
}

/// The lines that are not blank, without the white space around them.
fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty())
}
