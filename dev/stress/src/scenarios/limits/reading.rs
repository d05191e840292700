//! The limits on searching a stored result, and on matching a command's output.

use serde_json::json;

use super::effort::repeat_past;
use super::{LimitTest, capped, run_tests};
use crate::check::{KIB, MIB, Options};

const ALWAYS: &[LimitTest] = &[
    ("MAX_LINE_BYTES", line_length),
    ("long lines of context", context),
    ("OVERLAP_BYTES", match_across_windows),
];

const FULL_FORM_ONLY: &[LimitTest] = &[
    ("MAX_CLEANED_BYTES", coloured_match),
    ("MAX_CARRIED_BYTES", match_across_writes),
];

pub fn check(options: &Options) -> String {
    run_tests(options, ALWAYS, FULL_FORM_ONLY)
}

/// Stores the input in a new sandbox, and searches it with one line of context.
fn search(options: &Options, input: String, pattern: &str) -> String {
    let sandbox = options.sandbox();
    capped::view(&sandbox, input);
    let arguments = ["read", "last", "--grep", pattern, "--context", "1"];
    capped::run(&sandbox, &arguments).ok().stdout
}

fn line_length(options: &Options) {
    let is_cut = |bytes: usize| {
        let line = "x".repeat(bytes - 1) + "y";
        search(options, line, "y").contains("of a longer line")
    };
    assert!(!is_cut(400));
    assert!(is_cut(401));
}

/// Context has no limit: a line of any length is found, and then cut.
fn context(options: &Options) {
    let shows_previous_line = |bytes: usize| {
        let input = format!("first\n{}\nhit\n", "x".repeat(bytes - 1));
        search(options, input, "hit").contains("\n2-")
    };
    for bytes in [4095, 4097, 1 << 20] {
        assert!(shows_previous_line(bytes), "{bytes}");
    }
}

/// A very long line is searched in overlapping windows. A match of the maximum size must be found wherever it lies
/// near a window's end. A larger match may be missed, but the search must still answer.
fn match_across_windows(options: &Options) {
    const WINDOW_BYTES: usize = 256 * KIB;
    const OVERLAP_BYTES: usize = 16 * KIB;
    const OVERLAP_START: usize = WINDOW_BYTES - OVERLAP_BYTES;

    let search_at = |offset: usize, match_bytes: usize| {
        let before = "x".repeat(offset);
        let inside = "y".repeat(match_bytes - "<>".len());
        let after = "x".repeat(WINDOW_BYTES);
        search(options, format!("{before}<{inside}>{after}"), "<y+>")
    };

    for offset in [
        OVERLAP_START - 1,
        OVERLAP_START,
        OVERLAP_START + 1,
        WINDOW_BYTES - 1,
    ] {
        let at_maximum = search_at(offset, OVERLAP_BYTES - 1);
        assert!(at_maximum.contains("matches=1"), "after {offset} bytes");
        assert!(search_at(offset, OVERLAP_BYTES).contains("matches="));
    }
}

/// The end of an `until` match is printed a second after its start.
fn match_across_writes(options: &Options) {
    let matches = |first_write_bytes: usize| {
        let sandbox = options.sandbox();
        let filler = "x".repeat(first_write_bytes - "<\n\n".len());
        sandbox.write("start", format!("<\n{filler}\n"));

        let arguments = json!({"command": "cat start; sleep 1; echo '>'", "until": "(?s)<.*>"});
        let result = capped::mcp_server(&sandbox).call("run_command", arguments);
        result.receipt["matched"] == true
    };
    assert!(matches(8192));
    assert!(!matches(8193));
}

/// A word with an escape sequence inside it is found only if the original is small enough to be searched cleaned.
fn coloured_match(options: &Options) {
    let is_found = |bytes: usize| {
        let mut input = "nee\x1b[1mdle\n".to_owned() + &repeat_past(bytes, "step is done\n");
        input.truncate(bytes);
        search(options, input, "needle").contains("matches=1")
    };
    assert!(is_found(32 * MIB));
    assert!(!is_found(32 * MIB + 1));
}
