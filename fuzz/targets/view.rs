//! Fuzzes views of every kind, their envelopes, and pages.

#![no_main]

use toolspool_fuzz::{Chunked, checked_view, is_removed_control};
use toolspool_view::{Budget, Input, Source, View, as_utf8, clean_page, page, plain_text, pointed};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [budget_cut, chunk, repeats, skipped, rest @ ..] = input else {
        return;
    };
    let bytes = repeat_after_first_line(rest, 1 + usize::from(repeats % 16));
    let budget = Budget::LEAST.less(usize::from(*budget_cut) * 3, 0);
    let start = usize::from(skipped.saturating_sub(127)).min(bytes.len());
    let input = Input {
        range: start as u64..bytes.len() as u64,
        failed: *repeats > 127,
        ..Input::whole(&bytes)
    };
    let view = checked_view(&input, budget);

    let chunked = Chunked {
        bytes: &bytes,
        chunk: 1 + usize::from(*chunk),
    };
    let chunked_input = Input {
        source: &chunked,
        ..input
    };
    let chunked_view = checked_view(&chunked_input, budget);
    assert_eq!(chunked_view, view, "chunking changed the view");

    if let Ok(text) = str::from_utf8(&bytes[start..])
        && !text.contains(is_removed_control)
    {
        check_plain_text(text, &view, budget);
    }
    check_pages(&bytes, budget);
    check_plain_pages(&bytes, budget);
    if let Ok(value) = pointed(&bytes, "/inner/1-3/0") {
        check_origin(&value, &bytes);
    }
});

/// Lets a small input outgrow the budget while it still has only one header line.
fn repeat_after_first_line(bytes: &[u8], times: usize) -> Vec<u8> {
    let first_line_bytes = match memchr::memchr(b'\n', bytes) {
        Some(line_feed) => line_feed + 1,
        None => 0,
    };
    let (first_line, rest) = bytes.split_at(first_line_bytes);
    [first_line, &rest.repeat(times)].concat()
}

/// Plain text that fits must pass unchanged. Of longer text, a view may drop only whitespace
/// without saying so.
fn check_plain_text(original: &str, view: &View, budget: Budget) {
    if budget.holds(original.as_bytes()) {
        assert_eq!(view.text, original, "text that fits changed");
        assert!(!view.elided, "text that fits was cut: {}", view.text);
    } else if !view.elided {
        let shown = without_whitespace(&view.text);
        assert_eq!(shown, without_whitespace(original), "a silent cut");
    }
}

fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Every page must advance and fit the budget, and the pages of valid text must join to that text.
fn check_pages(bytes: &[u8], budget: Budget) {
    let mut offset = 0;
    let mut joined = String::new();
    while offset < bytes.len() as u64 {
        let page = page(&bytes, offset..u64::MAX, budget).unwrap();
        assert!(page.end > offset);
        assert!(budget.holds(page.text.as_bytes()));
        offset = page.end;
        joined += &page.text;
    }
    if let Ok(original) = str::from_utf8(bytes) {
        assert_eq!(joined, original, "pages do not join to the original");
    }
}

/// Plain pages must advance, fit the budget and hold no control.
fn check_plain_pages(bytes: &Vec<u8>, budget: Budget) {
    let text = plain_text(as_utf8(bytes).unwrap()).unwrap();
    check_origin(&text, bytes);
    let mut offset = 0;
    while offset < text.len() {
        let page = clean_page(&text, offset..u64::MAX, budget).unwrap();
        assert!(page.end > offset);
        assert!(budget.holds(page.text.as_bytes()));
        assert!(!page.text.contains(is_removed_control));
        offset = page.end;
    }
}

/// A text that was made from `original` must stand for bytes within it.
fn check_origin(text: &dyn Source, original: &[u8]) {
    for span in text.origin(text.len() / 3..text.len()).unwrap() {
        assert!(span.start <= span.end && span.end <= original.len() as u64);
    }
}
