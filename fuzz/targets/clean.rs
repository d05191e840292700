//! Fuzzes terminal clean-up.

#![no_main]

use toolspool_fuzz::is_removed_control;
use toolspool_view::{clean, whole_prefix};

/// Moving the cursor right pads a line to this column at most.
const MAX_PADDING: usize = 200;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = clean(bytes);
    let has_control = text.contains(is_removed_control);
    assert!(!has_control, "a control is left: {text:?}");
    assert_eq!(clean(text.as_bytes()), text, "cleaning twice");

    let lines = memchr::memchr_iter(b'\n', bytes).count();
    assert_eq!(text.matches('\n').count(), lines);
    let max_length = 3 * bytes.len() + MAX_PADDING * (lines + 1);
    assert!(text.len() <= max_length, "a few bytes became many");

    let line_by_line: String = bytes
        .split_inclusive(|&byte| byte == b'\n')
        .map(clean)
        .collect();
    assert_eq!(line_by_line, text, "a line changed another");

    let cursor = whole_prefix(bytes);
    let held_back = &bytes[cursor..];
    assert!(!held_back.contains(&b'\n'), "a finished line is held back");

    if let Ok(original) = str::from_utf8(bytes) {
        assert!(original.is_char_boundary(cursor));
        if !original.contains(is_removed_control) {
            assert_eq!(text, original, "plain text changed");
        }
    }
});
