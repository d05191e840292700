//! Terminal clean-up.

#![no_main]

use toolspool_view::{clean, whole_prefix};

/// Moving right pads a line to this column at most.
const WIDEST_PADDING: usize = 200;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let is_control = |letter: char| letter.is_control() && !matches!(letter, '\t' | '\n');
    let text = clean(bytes);
    assert!(!text.contains(is_control), "a control is left: {text:?}");
    assert_eq!(clean(text.as_bytes()), text, "cleaning twice");

    let lines = memchr::memchr_iter(b'\n', bytes).count();
    assert_eq!(text.matches('\n').count(), lines);
    assert!(
        text.len() <= 3 * bytes.len() + WIDEST_PADDING * (lines + 1),
        "a few bytes became many"
    );
    let one_by_one: String = bytes
        .split_inclusive(|&byte| byte == b'\n')
        .map(clean)
        .collect();
    assert_eq!(one_by_one, text, "a line changed another");

    let cursor = whole_prefix(bytes);
    assert!(
        !bytes[cursor..].contains(&b'\n'),
        "a finished line is held back"
    );
    if let Ok(valid) = str::from_utf8(bytes) {
        assert!(valid.is_char_boundary(cursor));
        assert!(
            valid.contains(is_control) || text == valid,
            "plain text changed"
        );
    }
});
