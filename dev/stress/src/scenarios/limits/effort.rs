//! The limits on the effort that goes into a view. Past each of them, the view must still show what matters.

use serde_json::{Value, json};

use super::{BUDGET, capped};
use crate::check::{FailureContext, KIB, MIB, Options};

const FAILURE: &str = "error: the needle broke\n";
const ROUTINE: &str = "step is done\n";

/// The size of the note that marks a cut. A line is cut only if the cut saves more than this.
const CLIP_NOTE_BYTES: usize = 44;

/// An input that is at or just over one limit.
struct Case {
    /// A label for the limit, which names the case if it fails.
    limit: &'static str,
    input: fn() -> String,
    /// The view must contain this text.
    evidence: &'static str,
}

const SMALL_CASES: &[Case] = &[
    Case {
        limit: "SAMPLE",
        input: log_that_starts_like_json,
        evidence: FAILURE,
    },
    Case {
        limit: "LONGEST_LINE",
        input: || failure_between(&(repeat_past(64 * KIB, "x") + "\n")),
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_FIELDS",
        input: || json_list(2049, record_with_own_field),
        evidence: "needle",
    },
    Case {
        limit: "MAX_STANDOUTS",
        input: || json_list(2570, |n| json!({"id": n, "status": status(n % 10 == 5)})),
        evidence: "failed",
    },
    Case {
        limit: "MAX_KEYS",
        input: object_with_many_keys,
        evidence: "failed",
    },
    Case {
        limit: "WHOLE",
        input: || failure_between(&ROUTINE.repeat(13_000)),
        evidence: FAILURE,
    },
    Case {
        limit: "SHORT_WIDTH",
        input: more_long_errors_than_fit,
        evidence: "x\n[line ",
    },
    Case {
        limit: "MAX_WIDTH of a log",
        input: log_with_long_error,
        evidence: "[line 1 bytes ",
    },
    Case {
        limit: "MAX_AT_ONE_DEPTH in a diff, at it",
        input: || numbered(2048, |n| patch(n, 1)),
        evidence: "[2048 files changed: +2048 -2048]",
    },
    Case {
        limit: "MAX_AT_ONE_DEPTH in a diff",
        input: || numbered(2049, |n| patch(n, 1)),
        evidence: "[2049 patches: +2049 -2049]",
    },
    Case {
        limit: "MAX_RECORDS of a diff",
        input: || patch(0, 32_768) + &patch(1, 1),
        evidence: "+32769 -32769]",
    },
    Case {
        limit: "MAX_AT_ONE_DEPTH",
        input: || numbered(2049, |n| format!("src/{n}.rs:1:one more hit\n")),
        evidence: "[2049 hits in ",
    },
    Case {
        limit: "MAX_DEPTH",
        input: || numbered(999, |n| format!("{}{n}.rs:1:a hit\n", "d/".repeat(16))),
        evidence: "[999 hits in 999 files]",
    },
    Case {
        limit: "MAX_RECORDS",
        input: || numbered(32_769, |n| format!("src/{}.rs:{}:a hit\n", n / 1024, n + 1)),
        evidence: "src/32.rs:32769:a hit",
    },
    Case {
        limit: "MAX_IN_ONE_FILE",
        input: || numbered(2001, |n| format!("src/a.rs:{}:a hit\n", n + 1)),
        evidence: "[src/a.rs 2001]",
    },
    Case {
        limit: "MAX_WIDTH of a hit",
        input: || numbered(999, |n| format!("a.rs:{}:{}\n", n + 1, "y".repeat(400))),
        evidence: "[line 1 bytes 300-",
    },
];

/// Only the full form tries these.
const LARGE_CASES: &[Case] = &[
    Case {
        limit: "MAX_CLEANED_WHOLE",
        input: failure_after_progress_frames,
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_SURVEYED_BYTES",
        input: late_failed_record,
        evidence: "failed",
    },
    Case {
        limit: "WHOLE, in bytes",
        input: || failure_between(&long_lines(2 * MIB + 9999)),
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_BYTES_LOOKED_AT",
        input: || failure_between(&long_lines(8 * MIB)),
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_BYTES_LOOKED_AT, in lines",
        input: || failure_between(&ROUTINE.repeat(100_000)),
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_FINDS",
        input: many_distinct_failures,
        evidence: "at least",
    },
    Case {
        limit: "MAX_SEARCHED_BYTES",
        input: late_failure_among_hits,
        evidence: FAILURE,
    },
    Case {
        limit: "MAX_EXAMINED",
        input: || numbered(50_001, |n| format!("src/a.rs:{}:an error\n", n + 1)),
        evidence: "[50001 hits in ",
    },
];

pub fn check(options: &Options) -> String {
    let mut cases: Vec<&Case> = SMALL_CASES.iter().collect();
    if !options.short {
        cases.extend(LARGE_CASES);
    }

    let mut failures = Vec::new();
    for case in &cases {
        let Case {
            limit, evidence, ..
        } = case;
        let _context = FailureContext(limit.to_string());
        let text = capped::view(&options.sandbox(), (case.input)()).text;
        if !text.contains(evidence) {
            failures.push(format!("{limit}: no {evidence:?} in {text:?}"));
        }
    }

    assert!(failures.is_empty(), "{}", failures.join("\n"));
    format!(
        "{} inputs at or just over a limit kept their evidence",
        cases.len()
    )
}

fn log_that_starts_like_json() -> String {
    let numbers = repeat_past(16 * KIB, "1,\n");
    let log = failure_between(&repeat_past(BUDGET, ROUTINE));
    format!("[{numbers}\n{log}")
}

/// Every record has a field that no other has. One record near the end also has an error.
fn record_with_own_field(n: usize) -> Value {
    let error = if n == 2040 { Some("needle") } else { None };
    json!({word(n): 1, "error": error})
}

fn object_with_many_keys() -> String {
    let mut object = json!({});
    for n in 0..129 {
        object[word(n)] = json!({"status": status(n == 70), "text": "x".repeat(999)});
    }
    object.to_string()
}

/// A line is widened if there is room, so only a crowded view leaves one at the short width.
fn more_long_errors_than_fit() -> String {
    let message = repeat_past(256 + CLIP_NOTE_BYTES, "x");
    let gap = ROUTINE.repeat(9);
    numbered(200, |n| {
        format!("error: {} broke {message}\n{gap}", word(n))
    })
}

fn log_with_long_error() -> String {
    let message = repeat_past(2048 + CLIP_NOTE_BYTES, "x");
    let rest = repeat_past(BUDGET, ROUTINE);
    format!("error: {message}\n{rest}")
}

fn failure_after_progress_frames() -> String {
    let frame = "x".repeat(99) + "\r";
    repeat_past(16 * MIB, &frame) + "\x1b[K\n" + FAILURE
}

fn late_failed_record() -> String {
    let ok = "{\"status\":\"ok\"}\n";
    let failed = "{\"status\":\"failed\"}\n";
    repeat_past(32 * MIB, ok) + failed + &repeat_past(BUDGET, ok)
}

fn many_distinct_failures() -> String {
    let routine = ROUTINE.repeat(100_000);
    let gap = ROUTINE.repeat(99);
    let repeated = format!("{FAILURE}{gap}").repeat(20);
    let distinct = numbered(129, |n| format!("error: {} broke\n{gap}", word(n)));
    format!("{routine}{repeated}{distinct}{routine}")
}

fn late_failure_among_hits() -> String {
    let hit = "src/a.rs:1:a hit\n";
    repeat_past(4 * MIB, hit) + FAILURE + &repeat_past(BUDGET, hit)
}

/// Joins the pieces for the numbers from 0 up to `count`.
fn numbered(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// Repeats `piece` until the text is just longer than `bytes`.
pub fn repeat_past(bytes: usize, piece: &str) -> String {
    piece.repeat(bytes / piece.len() + 1)
}

fn long_lines(bytes: usize) -> String {
    let line = "word ".repeat(99) + "\n";
    repeat_past(bytes, &line)
}

/// Puts [`FAILURE`] between two copies of `half`.
fn failure_between(half: &str) -> String {
    [half, FAILURE, half].concat()
}

/// Spells a number in letters, because a view treats lines that differ only in their digits as the same.
fn word(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'g'))
        .collect()
}

fn status(has_failed: bool) -> &'static str {
    if has_failed { "failed" } else { "ok" }
}

fn patch(file: usize, hunks: usize) -> String {
    let header = format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n");
    header + &numbered(hunks, |n| format!("@@ -{0} +{0} @@\n-a\n+b\n", 9 * n + 1))
}

fn json_list(count: usize, record: fn(usize) -> Value) -> String {
    let list: Value = (0..count).map(record).collect();
    list.to_string()
}
