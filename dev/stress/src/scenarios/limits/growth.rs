//! Views and searches many shapes of input at two sizes. Memory must stay flat, and time must grow about linearly.

use std::time::Duration;

use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::build_log;

use super::BUDGET;
use super::capped::{self, FLAT_MIB};
use crate::check::{FailureContext, KIB, MIB, Options};
use crate::tree;

/// Ten times the input may take this many times as long.
const MAX_GROWTH: u32 = 20;

/// A recipe for an input of any size.
struct Shape {
    name: &'static str,
    start: &'static str,
    /// The input repeats this piece, with the numbers 0, 1, 2 and so on.
    piece: fn(usize) -> String,
    end: &'static str,
}

impl Shape {
    const fn new(name: &'static str, piece: fn(usize) -> String) -> Self {
        Self {
            name,
            start: "",
            piece,
            end: "",
        }
    }

    const fn between(self, start: &'static str, end: &'static str) -> Self {
        Self { start, end, ..self }
    }

    fn input(&self, min_bytes: usize) -> String {
        let mut input = self.start.to_owned();
        let mut number = 0;
        while input.len() < min_bytes {
            input += &(self.piece)(number);
            number += 1;
        }
        input + self.end
    }
}

/// Many of these shapes exceed a limit of a parser many times over.
const SHAPES: [Shape; 20] = [
    Shape::new("log", |n| build_log(n as u64, 4000)),
    Shape::new("distinct errors", distinct_error),
    Shape::new("JSON list", |n| format!(r#"{{"id":{n},"status":"ok"}},"#)).between("[", "0]"),
    Shape::new("JSON map", |n| format!(r#""key{n}":{{"error{n}":{n}}},"#)).between("{", r#""":0}"#),
    Shape::new("JSON string", |_| r"\u00e9\n".into()).between("[\"", "\"]"),
    Shape::new("JSON nesting", |_| "[[[[[[[[".into()),
    Shape::new("JSON number", |_| "12345678".into()).between("[", "]"),
    Shape::new("JSON Lines", record_with_new_field),
    Shape::new("CSV", |n| format!("{n},name {n},ok\n")).between("id,name,status\n", ""),
    Shape::new("CSV with an open quote", |n| format!("{n},name\n"))
        .between("id,name\n1,a\n2,b\n3,c\n4,\"", ""),
    Shape::new("diff", one_line_patch),
    Shape::new("search hits", search_hit),
    Shape::new("deep paths", deep_path),
    Shape::new("one line", |_| "some words ".into()),
    Shape::new("empty lines", |_| "\n".repeat(8)),
    Shape::new("progress frames", |n| format!("\r\x1b[K{n}%")),
    Shape::new("backspaces", |_| "é".repeat(500) + &"\x08x\x08".repeat(500)),
    Shape::new("overwriting", long_line_or_overwrite),
    Shape::new("unended escapes", |_| "\x1b]0;title".into()),
    Shape::new("binary", |n| format!("\0\x01{n}")),
];

fn distinct_error(n: usize) -> String {
    let name = n.wrapping_mul(0x9e37_79b9);
    format!("error: {name:x} is undefined\n  at f{n} (a.js:{n})\n")
}

fn record_with_new_field(n: usize) -> String {
    format!("{{\"id\":{n},\"field{n}\":\"failed\"}}\n")
}

/// Returns a patch that changes one line of the file named `n`.
pub fn one_line_patch(n: usize) -> String {
    format!("diff --git a/{n} b/{n}\n--- a/{n}\n+++ b/{n}\n@@ -1 +1 @@\n-a\n+b\n")
}

fn search_hit(n: usize) -> String {
    format!("src/{}/{n}.rs:{n}:a hit\n", n % 9973)
}

fn deep_path(n: usize) -> String {
    let directories = format!("d{n}/").repeat(30);
    format!("{directories}{n}.rs\n")
}

/// One piece in 4,000 starts a long line. The others move the cursor within that line and overwrite it.
fn long_line_or_overwrite(n: usize) -> String {
    if n.is_multiple_of(4000) {
        format!("\n{}", "é".repeat(16_000))
    } else {
        "\x1b[80Ge\ré".into()
    }
}

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    let small_bytes = options.short_or_full(MIB / 16, 4 * MIB);
    let large_bytes = 10 * small_bytes;

    let mut slowest_name = "";
    let mut slowest_time = Duration::ZERO;
    let mut max_ratio = 0.0_f64;
    for shape in &SHAPES {
        let name = shape.name;
        let small_time = cpu_time(&sandbox, shape, small_bytes);
        let large_time = cpu_time(&sandbox, shape, large_bytes);
        if !options.short {
            assert!(
                large_time <= small_time * MAX_GROWTH,
                "{name}: {small_time:?}, then {large_time:?}"
            );
        }

        if large_time > slowest_time {
            slowest_name = name;
            slowest_time = large_time;
        }
        max_ratio = max_ratio.max(large_time.div_duration_f64(small_time));
    }

    format!(
        "{} shapes of {} KiB within {FLAT_MIB} MiB; the slowest was {slowest_name}, at {slowest_time:.2?}; \
         the most growth was {max_ratio:.1} times",
        SHAPES.len(),
        large_bytes / KIB
    )
}

/// Returns the processor time that it takes to store, view and search one input.
fn cpu_time(sandbox: &Sandbox, shape: &Shape, bytes: usize) -> Duration {
    let _context = FailureContext(format!("{bytes} bytes of {}", shape.name));
    let before = tree::children_cpu_time();

    capped::view(sandbox, shape.input(bytes));
    let search = capped::run(sandbox, &["read", "last", "--grep", "[e1é]"]).ok();
    assert!(search.stdout.len() <= BUDGET);
    let time = tree::children_cpu_time() - before;

    sandbox.script("rm -r store").ok();
    time
}
