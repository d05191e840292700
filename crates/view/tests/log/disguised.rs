//! Logs that look like a list, a table or a diff, or like nothing at all, keep their failure.

use crate::{assert_shows, lines, name, view};

const FAULTS: [&str; 8] = [
    "error: linker `cc` not found",
    "src/pay.c:41:7: error: 'total' undeclared (first use in this function)",
    "FAILED: src/pay.c.o",
    "Segmentation fault (core dumped)",
    "ERROR could not write the ledger, disk full",
    "Traceback (most recent call last):\n  File \"pay.py\", line 3, in <module>\n    go()\nKeyError: 'sku'",
    "tests/pay.t:FAIL",
    "app.py:52:ERROR:could not write the ledger",
];

/// Plants each fault in the middle, among more warnings than the two ends of a view hold.
#[track_caller]
fn assert_keeps_faults(start: &str, routine: fn(usize) -> String) {
    let half = lines(450, |nth| match nth % 10 {
        5 if nth > 100 => format!(
            "{}\nwarning: {}_v{nth} is deprecated",
            routine(nth),
            name(nth)
        ),
        _ => routine(nth),
    });
    for fault in FAULTS {
        assert_shows(
            &view(&format!("{start}{half}{fault}\n{half}"), 2048),
            &[fault],
        );
    }
}

#[test]
fn among_numbered_steps() {
    assert_keeps_faults("", |nth| format!("[{nth}/900] CXX obj/{}.o", name(nth)));
}

#[test]
fn among_paths() {
    assert_keeps_faults("", |nth| format!("src/shop/{}.c", name(nth)));
}

#[test]
fn among_lines_like_hits() {
    assert_keeps_faults("", |nth| format!("app.py:41:INFO:handled {}", name(nth)));
    assert_keeps_faults("", |nth| format!("tests/{}.t:PASS", name(nth)));
}

#[test]
fn among_records() {
    assert_keeps_faults("step,name,ms\n", |nth| format!("{nth},{},7", name(nth)));
    assert_keeps_faults("", |nth| {
        format!(r#"{{"level":"info","msg":"handled {}"}}"#, name(nth))
    });
}

#[test]
fn among_patches() {
    assert_keeps_faults("", |nth| {
        format!("--- a/{nth}.c\n+++ b/{nth}.c\n@@ -1 +1 @@\n-old\n+new")
    });
}

#[test]
fn after_a_commit_or_a_mailed_patch() {
    let patch = "diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+new\n";
    for end in ["commit 1a2b3c4d\n", "-- \n2.39.5\n"] {
        assert_keeps_faults(&format!("{patch}{end}"), |nth| {
            format!("Compiling {}", name(nth))
        });
    }
}

#[test]
fn after_a_long_document() {
    let document = format!("{{\"settings\":\"{}\"}}\n", "x".repeat(20_000));
    assert_keeps_faults(&document, |nth| format!("Compiling {}", name(nth)));
}

#[test]
fn among_lines_that_no_known_tool_prints() {
    assert_keeps_faults("", |nth| format!("'{0}.png' -> '/srv/{0}.png'", name(nth)));
    assert_keeps_faults("", |nth| {
        format!("{} {} {}", name(nth % 31), name(nth), name(nth * 7))
    });
}

#[test]
fn a_message_with_no_word_of_failure_among_steps_and_warnings() {
    let fault = "E0412 pay.zig(41,7): type mismatch in operand";
    let log = lines(400, |nth| match nth {
        200 => fault.into(),
        _ if nth % 24 == 0 => format!("warning: {}_v{nth} is deprecated", name(nth)),
        _ => format!("  CC      drivers/{}.o", name(nth)),
    });
    assert_shows(&view(&log, 2048), &[fault]);
}
