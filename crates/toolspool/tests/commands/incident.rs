//! A review agent runs and polls 15 times, and two of its commands time out with long output.

use std::collections::HashSet;

use serde_json::json;
use toolspool_testkit::{ToolResult, sandbox};

use crate::{BUDGET, Gate, run};

/// Lines that are all different, `bytes` long in all.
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
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let mut answers: Vec<ToolResult> = Vec::new();

    for (name, bytes) in [("unit", 227_000), ("integration", 172_000)] {
        let log = log(name, bytes);
        sandbox.write("log", &log);
        let command = "head -n 900 log; read < gate; sed -n 901,950p log; read < gate; tail -n +951 log; sleep 600";
        let started = client.call(
            "run_command",
            json!({"command": command, "timeout_ms": 4000, "until": "case 899 .*\n"}),
        );
        let id = started.id().to_owned();
        answers.push(started);
        answers.push(client.call("poll_command", json!({"id": id, "wait_ms": 0})));
        gate.open();
        answers.push(client.call("poll_command", json!({"id": id, "until": "case 949 .*\n"})));
        gate.open();
        for _ in 0..2 {
            answers.push(client.call("poll_command", json!({"id": id})));
            let receipt = &answers.last().unwrap().receipt;
            assert_eq!(
                (&receipt["status"], &receipt["stdout_bytes"]),
                (&json!("timed_out"), &json!(bytes))
            );
        }
        assert_eq!(sandbox.original(&id), log.as_bytes());
    }
    answers.extend((0..5).map(|number| run(&mut client, &format!("echo short {number}"))));

    assert_eq!(answers.len(), 15);
    let mut seen = HashSet::new();
    for answer in &answers {
        assert!(answer.text.len() <= BUDGET && answer.text.lines().count() < 2000);
        for line in answer.body().lines().filter(|line| !line.starts_with('[')) {
            assert!(seen.insert(line), "{line:?} came twice");
        }
    }
    assert!(seen.contains("unit case 925 of the suite ... ok") && seen.contains("short 4"));
}
