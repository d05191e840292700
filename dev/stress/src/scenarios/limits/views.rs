//! The limits of views and of reading.

use serde_json::{Value, json};
use toolspool_testkit::Client;

use super::{BUDGET, FLAT_MIB, Row, capped, run_capped, try_rows, view};
use crate::check::{Doing, MIB, Trial};

const FAILURE: &str = "error: the needle broke\n";
const ROUTINE: &str = "step is done\n";

/// A line is not cut to save less than its note takes.
const CLIP_NOTE: usize = 44;

fn each(count: usize, unit: impl Fn(usize) -> String) -> String {
    (0..count).map(unit).collect()
}

/// Whole units, to just over `bytes`.
fn over(bytes: usize, unit: &str) -> String {
    unit.repeat(bytes / unit.len() + 1)
}

fn amid(half: String) -> String {
    [&half, FAILURE, &half].concat()
}

/// Letters, since lines that differ only in digits count as the same.
fn word(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'g'))
        .collect()
}

fn patch(file: usize, hunks: usize) -> String {
    format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n")
        + &each(hunks, |n| format!("@@ -{0} +{0} @@\n-a\n+b\n", 9 * n + 1))
}

fn records(count: usize, record: fn(usize) -> Value) -> String {
    Value::from_iter((0..count).map(record)).to_string()
}

/// A limit on a view's effort, an input just over it, and what the view must still say.
type Past = (&'static str, fn() -> String, &'static str);

const SMALL: &[Past] = &[
    (
        "SAMPLE",
        || {
            format!(
                "[{}\n{}",
                over(16 << 10, "1,\n"),
                amid(over(BUDGET, ROUTINE))
            )
        },
        FAILURE,
    ),
    ("LONGEST_LINE", || amid(over(64 << 10, "x") + "\n"), FAILURE),
    (
        "MAX_FIELDS",
        || {
            records(
                2049,
                |n| json!({word(n): 1, "error": (n == 2040).then_some("needle")}),
            )
        },
        "needle",
    ),
    (
        "MAX_STANDOUTS",
        || {
            records(
                2570,
                |n| json!({"id": n, "status": if n % 10 == 5 { "failed" } else { "ok" }}),
            )
        },
        "failed",
    ),
    (
        "MAX_KEYS",
        || {
            Value::from_iter(
                (0..129).map(|n| {
                    (word(n), json!({"status": if n == 70 { "failed" } else { "ok" }, "text": "x".repeat(999)}))
                }),
            )
            .to_string()
        },
        "failed",
    ),
    ("WHOLE", || amid(ROUTINE.repeat(13_000)), FAILURE),
    (
        "SHORT_CLIP",
        || over(256 + CLIP_NOTE, "x") + "\n" + &amid(over(BUDGET, ROUTINE)),
        "[line 1 bytes ",
    ),
    (
        "LONG_CLIP",
        || {
            format!(
                "error: {}\n{}",
                over(2048 + CLIP_NOTE, "x"),
                over(BUDGET, ROUTINE)
            )
        },
        "[line 1 bytes ",
    ),
    (
        "MAX_REMEMBERED, at it",
        || each(4096, |n| patch(n, 1)),
        "[4096 files changed: +4096 -4096]",
    ),
    (
        "MAX_REMEMBERED",
        || each(4097, |n| patch(n, 1)),
        "[over 4096 files changed: +4097 -4097]",
    ),
    (
        "MAX_HUNKS",
        || patch(0, 32_768) + &patch(1, 1),
        "+32769 -32769]",
    ),
    (
        "MAX_AT_ONE_DEPTH",
        || each(2049, |n| format!("src/{n}.rs:1:one more hit\n")),
        "[2049 hits in ",
    ),
    (
        "DEEPEST",
        || each(999, |n| format!("{}{n}.rs:1:a hit\n", "d/".repeat(16))),
        "[999 hits in 999 files]",
    ),
    (
        "MAX_HITS",
        || each(32_769, |n| format!("src/{}.rs:{}:a hit\n", n / 1024, n + 1)),
        "src/32.rs:32769:a hit",
    ),
    (
        "MAX_HITS_IN_ONE",
        || each(2001, |n| format!("src/a.rs:{}:a hit\n", n + 1)),
        "[src/a.rs 2001]",
    ),
    (
        "WIDEST_HIT",
        || each(999, |n| format!("a.rs:{}:{}\n", n + 1, "y".repeat(400))),
        "[line 1 bytes 300-",
    ),
];

const LARGE: &[Past] = &[
    (
        "LARGEST_CLEANED_WHOLE",
        || over(16 * MIB, &format!("{}\r", "x".repeat(99))) + "\x1b[K\n" + FAILURE,
        FAILURE,
    ),
    (
        "SURVEYED_IN_FULL",
        || {
            over(32 * MIB, "{\"status\":\"ok\"}\n")
                + "{\"status\":\"failed\"}\n"
                + &over(BUDGET, "{\"status\":\"ok\"}\n")
        },
        "failed",
    ),
    (
        "WHOLE, in bytes",
        || amid(over(2 * MIB + 9999, &format!("{}\n", "word ".repeat(99)))),
        FAILURE,
    ),
    (
        "MAX_BYTES_LOOKED_AT",
        || amid(over(8 * MIB, &format!("{}\n", "word ".repeat(99)))),
        FAILURE,
    ),
    (
        "MAX_BYTES_LOOKED_AT, in lines",
        || amid(ROUTINE.repeat(100_000)),
        FAILURE,
    ),
    (
        "MAX_FINDS",
        || {
            ROUTINE.repeat(100_000)
                + &each(129, |n| {
                    format!(
                        "error: {} broke\n{}{}",
                        word(n),
                        FAILURE,
                        ROUTINE.repeat(99)
                    )
                })
                + &ROUTINE.repeat(100_000)
        },
        "at least",
    ),
    (
        "SEARCHED_FOR_FAILURE",
        || over(4 * MIB, "src/a.rs:1:a hit\n") + FAILURE + &over(BUDGET, "src/a.rs:1:a hit\n"),
        FAILURE,
    ),
    (
        "MAX_EXAMINED",
        || each(50_001, |n| format!("src/a.rs:{}:an error\n", n + 1)),
        "[50001 hits in ",
    ),
];

pub fn effort(trial: &Trial) -> String {
    let rows = [SMALL, trial.pick(&[], LARGE)].concat();
    let lost = Vec::from_iter(rows.iter().filter_map(|(name, input, evidence)| {
        let _doing = Doing((*name).into());
        let text = view(&trial.sandbox(), input()).1;
        (!text.contains(evidence)).then(|| format!("{name}: no {evidence:?} in {text:?}"))
    }));
    assert!(lost.is_empty(), "{}", lost.join("\n"));
    format!(
        "{} inputs at or just over a limit kept their evidence",
        rows.len()
    )
}

pub fn reading(trial: &Trial) -> String {
    const ROWS: &[Row] = &[
        ("LINE_BYTES", line),
        ("CONTEXT_BYTES_PER_LINE", context),
        ("OVERLAP_BYTES", overlap),
    ];
    try_rows(
        trial,
        ROWS,
        &[("LARGEST_CLEANED", cleaned), ("CARRIED_BYTES", carried)],
    )
}

fn search(trial: &Trial, input: String, pattern: &str) -> String {
    let sandbox = trial.sandbox();
    view(&sandbox, input);
    run_capped(
        &sandbox,
        FLAT_MIB,
        &["read", "last", "--grep", pattern, "--context", "1"],
    )
    .ok()
    .stdout
}

fn line(trial: &Trial) {
    let is_cut =
        |bytes: usize| search(trial, "x".repeat(bytes - 1) + "y", "y").contains("of a longer line");
    assert_eq!([400, 401].map(is_cut), [false, true]);
}

fn context(trial: &Trial) {
    let is_shown = |bytes: usize| {
        search(
            trial,
            format!("first\n{}\nhit\n", "x".repeat(bytes - 1)),
            "hit",
        )
        .contains("\n2-")
    };
    assert_eq!([4095, 4097].map(is_shown), [true, false]);
}

/// A match of the largest size is found wherever it crosses the end of a window. A larger one does no harm.
fn overlap(trial: &Trial) {
    let found = |before: usize, bytes: usize| {
        search(
            trial,
            format!(
                "{}<{}>{}",
                "x".repeat(before),
                "y".repeat(bytes - 2),
                "x".repeat(MIB / 4)
            ),
            "<y+>",
        )
    };
    for before in [(240 << 10) - 1, 240 << 10, (240 << 10) + 1, (256 << 10) - 1] {
        assert!(
            found(before, (16 << 10) - 1).contains("matches=1"),
            "after {before} bytes"
        );
        assert!(found(before, 16 << 10).contains("matches="));
    }
}

/// The end of the match comes a second after its start has been seen.
fn carried(trial: &Trial) {
    let matches = |bytes: usize| {
        let sandbox = trial.sandbox();
        sandbox.write("start", format!("<\n{}\n", "x".repeat(bytes - 3)));
        let line = json!({"command": "cat start; sleep 1; echo '>'", "until": "(?s)<.*>"});
        Client::connect(&mut capped(&sandbox, FLAT_MIB, &["mcp"]))
            .call("run_command", line)
            .receipt["matched"]
            == true
    };
    assert_eq!([8192, 8193].map(matches), [true, false]);
}

fn cleaned(trial: &Trial) {
    let is_found = |bytes: usize| {
        let mut input = "nee\x1b[1mdle\n".to_owned() + &over(bytes, ROUTINE);
        input.truncate(bytes);
        search(trial, input, "needle").contains("matches=1")
    };
    assert_eq!([32 * MIB, 32 * MIB + 1].map(is_found), [true, false]);
}
