//! Searching an original. [`scan`] finds the lines that match, and [`layout`] shows them.

mod layout;
mod scan;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use toolspool_records::Shown;
use toolspool_view::{Budget, note};

use crate::read::Selection;
use crate::{Answer, Error, Receipt, Result};

/// How many lines are shown on each side of a match, unless the reader asks for another number.
const DEFAULT_CONTEXT: usize = 2;

/// The room that is set aside for the closing note, and for the counts in the receipt.
const FRAME_BYTES: usize = 280;
const FRAME_LINES: usize = 2;

/// Answers with as many of the matching lines as fit, and counts all of them.
pub(crate) fn answer(
    selection: &Selection,
    pattern: &str,
    context: Option<usize>,
    receipt: Receipt,
    budget: Budget,
) -> Result<Answer> {
    let matcher = compile(pattern)?;
    // The scan returns one hit more than can be shown, because the next search starts at that hit.
    let found = scan::find(selection, &matcher, budget.lines() + 1)?;

    let context = context.unwrap_or(DEFAULT_CONTEXT).min(budget.lines());
    let room = budget.after(&receipt.line()).less(FRAME_BYTES, FRAME_LINES);
    let page = layout::lay_out(selection, &matcher, &found.hits, context, room)?;

    let mut body = page.text;
    let next_offset = found.hits.get(page.hit_count).map(|hit| hit.line.start);
    if let Some(offset) = next_offset {
        let remaining = found.total - page.hit_count as u64;
        body += &note(format_args!(
            "{remaining} more lines match; search again with offset {offset}"
        ));
    }

    let gap_bytes = selection.source.gap().map(|gap| gap.end - gap.start);
    let receipt = Receipt {
        from: Some(selection.range.start),
        next_offset,
        lossy: page.lossy,
        ..receipt
    };
    let receipt = receipt
        .with("matches", found.total)
        .with("shown", page.hit_count)
        .with("first_context", page.reduced_context)
        .with("gap_bytes", gap_bytes);
    Ok(Answer::showing(receipt, &body, Shown::of(page.shown)))
}

/// Compiles a pattern in which `^` and `$` match at the ends of each line, as they do in grep.
fn compile(pattern: &str) -> Result<RegexMatcher> {
    RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .build(pattern)
        .map_err(|error| Error::Pattern(error.to_string()))
}
