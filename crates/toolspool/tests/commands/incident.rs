//! A review agent runs and polls 15 times, and two of its commands time out with long output.

use std::collections::HashSet;

use serde_json::json;
use toolspool_testkit::{ToolResult, sandbox};

use crate::{BUDGET, Gate, run};

/// Prints the file `log` in three parts, with a wait at the gate between them, and then hangs.
const PRINT_LOG: &str =
    "head -n 900 log; read < gate; sed -n 901,950p log; read < gate; tail -n +951 log; sleep 600";

/// Returns a log of exactly `bytes` bytes, in which no two lines are the same.
fn log(name: &str, bytes: usize) -> String {
    let mut log: String = (0..bytes / 20)
        .map(|case| format!("{name} case {case} of the suite ... ok\n"))
        .collect();
    log.truncate(bytes - 1);
    log + "\n"
}

#[test]
fn every_answer_is_bounded_and_new_and_the_originals_are_whole() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let mut answers: Vec<ToolResult> = Vec::new();

    for (name, bytes) in [("unit", 227_000), ("integration", 172_000)] {
        let log = log(name, bytes);
        sandbox.write("log", &log);
        let arguments = json!({"command": PRINT_LOG, "timeout_ms": 4000, "until": "case 899 .*\n"});
        let started = client.call("run_command", arguments);
        let id = started.id().to_owned();
        answers.push(started);
        answers.push(client.call("poll_command", json!({"id": id, "wait_ms": 0})));

        gate.open();
        answers.push(client.call("poll_command", json!({"id": id, "until": "case 949 .*\n"})));

        gate.open();
        for _ in 0..2 {
            let polled = client.call("poll_command", json!({"id": id}));
            assert_eq!(polled.receipt["status"], "timed_out");
            assert_eq!(polled.receipt["stdout_bytes"], bytes);
            answers.push(polled);
        }
        assert_eq!(sandbox.original(&id), log.as_bytes());
    }
    for number in 0..5 {
        answers.push(run(&mut client, &format!("echo short {number}")));
    }
    assert_eq!(answers.len(), 15);

    let mut seen = HashSet::new();
    for answer in &answers {
        assert!(answer.text.len() <= BUDGET);
        assert!(answer.text.lines().count() < 2000);
        for line in answer.body().lines() {
            let is_note = line.starts_with('[');
            if !is_note {
                assert!(seen.insert(line), "{line:?} came twice");
            }
        }
    }
    assert!(seen.contains("unit case 925 of the suite ... ok"));
    assert!(seen.contains("short 4"));
}
