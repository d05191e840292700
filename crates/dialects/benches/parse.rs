//! Times the reading of a 405 KB request, beside a copy of its bytes and serde_json's parse.

use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};
use toolspool_dialects::{Api, Request};

const BODY_BYTES: usize = 405_000;
const RUNS: usize = 300;

fn main() {
    println!(
        "{:<22}{:>12}{:>12}{:>12}",
        "results", "parse", "serde_json", "copy"
    );
    for (name, lines) in [
        ("230 KB each", 4000),
        ("10 KB each", 170),
        ("300 bytes each", 5),
    ] {
        let body = request(lines);
        let ours = best_micros(|| Request::parse(Api::Anthropic, body.as_bytes()));
        let serde = best_micros(|| serde_json::from_slice::<Value>(body.as_bytes()));
        let copy = best_micros(|| body.clone());
        println!("{name:<22}{ours:>9} µs{serde:>9} µs{copy:>9} µs");
    }
}

/// A conversation whose results are logs of at most this many lines.
fn request(max_lines: usize) -> String {
    let mut messages = vec![json!({"role": "user", "content": "go"})];
    let mut bytes = 0;
    while bytes < BODY_BYTES {
        let lines = max_lines.min((BODY_BYTES - bytes) / 55 + 1);
        let log: String = (bytes..bytes + lines).map(log_line).collect();
        let id = format!("toolu_{bytes:020}");
        let call = json!({"type": "tool_use", "id": id, "name": "sh", "input": {}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": log});
        for (role, block) in [("assistant", call), ("user", result)] {
            let message = json!({"role": role, "content": [block]});
            bytes += message.to_string().len();
            messages.push(message);
        }
    }
    json!({"model": "m", "messages": messages}).to_string()
}

fn log_line(number: usize) -> String {
    let mixed = number.wrapping_mul(2_654_435_761) >> 7;
    let name = "n".repeat(mixed % 47);
    match mixed % 4 {
        0 => format!("  Downloaded \"{name}\" ({number} KB)\n"),
        _ => format!("test module_{number}::{name} ... ok\n"),
    }
}

fn best_micros<T>(work: impl Fn() -> T) -> u128 {
    let times = (0..RUNS).map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_micros()
    });
    times.min().unwrap_or_default()
}
