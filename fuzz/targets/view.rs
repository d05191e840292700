//! The whole view, of every kind, and pages.

#![no_main]

use toolspool_fuzz::{Chunked, checked_view};
use toolspool_view::{Budget, Input, page};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [room, chunk, repeats, skipped, rest @ ..] = input else {
        return;
    };
    // All but the first line is repeated, so that a small input outgrows the budget under one header.
    let (first, others) = rest.split_at(memchr::memchr(b'\n', rest).map_or(0, |end| end + 1));
    let bytes = [first, &others.repeat(1 + usize::from(repeats % 16))].concat();
    let budget = Budget::LEAST.less(usize::from(*room) * 3, 0);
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
    assert_eq!(
        checked_view(
            &Input {
                source: &chunked,
                ..input
            },
            budget
        ),
        view,
        "chunking changed the view"
    );

    let is_control = |letter: char| letter.is_control() && !matches!(letter, '\t' | '\n');
    if let Some(plain) = str::from_utf8(&bytes[start..])
        .ok()
        .filter(|text| !text.contains(is_control))
    {
        if budget.holds(plain.as_bytes()) {
            assert!(
                view.text == plain && !view.elided,
                "text that fits changed: {}",
                view.text
            );
        } else {
            let words = |text: &str| text.split_whitespace().collect::<String>();
            assert!(
                view.elided || words(&view.text) == words(plain),
                "a silent cut: {}",
                view.text
            );
        }
    }

    let (mut offset, mut joined) = (0, String::new());
    while offset < bytes.len() as u64 {
        let page = page(&bytes, offset..u64::MAX, budget).unwrap();
        assert!(page.end > offset && budget.holds(page.text.as_bytes()));
        (offset, joined) = (page.end, joined + &page.text);
    }
    assert!(
        str::from_utf8(&bytes).is_err() || joined.as_bytes() == bytes,
        "pages do not join to the original"
    );
});
