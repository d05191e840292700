//! Fitting a receipt, a view or a page, and notes into one budget.
//!
//! Nothing here touches the store, so the guard and the report lay out their answers with the same
//! code as every front door.

use std::io;
use std::ops::Range;

use toolspool_records::Shown;
use toolspool_view::{Budget, Input, Page, Route, Source, render};

use crate::{Answer, Receipt};

/// What an answer holds besides its view.
#[derive(Clone, Debug, Default)]
pub struct Frame<'a> {
    /// The receipt. The view adds its own facts to it.
    pub receipt: Receipt,
    /// Whole lines that stand between the receipt and the view.
    pub lead: &'a str,
    /// Notes that follow the view.
    pub notes: &'a str,
}

#[doc(hidden)]
impl From<Receipt> for Frame<'_> {
    fn from(receipt: Receipt) -> Self {
        Self {
            receipt,
            ..Self::default()
        }
    }
}

/// A view of `input` in its frame. The view's notes lead to the original by `route`.
pub fn view(input: &Input, frame: Frame, route: &Route, budget: Budget) -> io::Result<Answer> {
    let Frame {
        receipt,
        lead,
        notes,
    } = frame;
    // One byte is set aside for the line end that may be needed before the notes.
    let room = budget
        .after(&receipt.at_its_longest().line())
        .after(lead)
        .after(notes)
        .less(1, 0);
    let view = render(input, room, route)?;

    let mut body = [lead, &view.text].concat();
    let ends_mid_line = !body.is_empty() && !body.ends_with('\n');
    if ends_mid_line && !notes.is_empty() {
        body.push('\n');
    }
    body.push_str(notes);

    let receipt = Receipt {
        kind: Some(view.kind),
        elided: view.elided,
        lossy: view.lossy,
        ..receipt
    };
    Ok(Answer::showing(receipt, &body, Shown::of(view.shown)))
}

/// Like [`view`], but text that fits the budget comes back alone, without a receipt line.
pub fn whole_or_view(
    input: &Input,
    receipt: Receipt,
    route: &Route,
    budget: Budget,
) -> io::Result<Answer> {
    let might_fit = input.range.end - input.range.start <= budget.bytes() as u64;
    if might_fit {
        let whole = render(input, budget, route)?;
        if !whole.elided && !whole.lossy {
            return Ok(Answer {
                receipt: Receipt {
                    kind: Some(whole.kind),
                    ..receipt
                },
                text: whole.text,
                shown: Shown::of(whole.shown),
            });
        }
    }
    view(input, receipt.into(), route, budget)
}

/// The receipt, then `lead`, and then as much of `range` as fits, exactly as the source has it.
///
/// A page holds nothing but the original's text. Whatever must be said about the page, such as
/// where the next one starts, goes into the receipt.
pub fn page(
    source: &dyn Source,
    range: Range<u64>,
    receipt: Receipt,
    lead: &str,
    budget: Budget,
) -> io::Result<Answer> {
    page_by(toolspool_view::page, source, range, receipt, lead, budget)
}

/// Like [`page`], but `cut_page` makes the text.
pub(crate) fn page_by(
    cut_page: fn(&dyn Source, Range<u64>, Budget) -> io::Result<Page>,
    source: &dyn Source,
    range: Range<u64>,
    receipt: Receipt,
    lead: &str,
    budget: Budget,
) -> io::Result<Answer> {
    let gap = source.gap().unwrap_or_default();
    let past_gap = |offset| {
        if gap.contains(&offset) {
            gap.end
        } else {
            offset
        }
    };
    let from = past_gap(range.start);
    let first_line = source.line_at(from)?;
    let receipt = Receipt {
        from: Some(from),
        ..receipt
    };

    let room = budget.after(lead);
    let max_last_line = first_line + room.lines() as u64;
    let longest_receipt = Receipt {
        next_offset: Some(source.len()),
        lossy: true,
        ..receipt.clone()
    };
    let longest_receipt = longest_receipt
        .with("lines", format!("{first_line}-{max_last_line}"))
        .with_count("gap_bytes", gap.end);
    let room = room.after(&longest_receipt.line());
    let page = cut_page(source, from..range.end.max(from), room)?;

    let mut receipt = Receipt {
        lossy: page.lossy,
        ..receipt
    };
    let next = past_gap(page.end);
    // A page that did not advance has no next page. That happens when the reader's offset lies
    // after the lines that were asked for.
    if range.start < next && next < source.len() {
        receipt.next_offset = Some(next);
    }
    let mut shown = Shown::default();
    if page.end > from {
        let before_last_byte = &page.text.as_bytes()[..page.text.len().saturating_sub(1)];
        let last_line = first_line + memchr::memchr_iter(b'\n', before_last_byte).count() as u64;
        receipt = receipt.with("lines", format!("{first_line}-{last_line}"));
        shown.ranges.push(from..page.end);
    }
    let skipped = (from - range.start) + (next - page.end);
    let receipt = receipt.with_count("gap_bytes", skipped);
    let body = [lead, &page.text].concat();
    Ok(Answer::showing(receipt, &body, shown))
}
