//! The binary and its MCP server, with real processes.

mod always_return;
mod incident;
mod input;
mod polling;
mod protocol;
mod reading;
mod run;
mod settings;
mod store;

use std::io::Write;

use serde_json::json;
use toolspool_testkit::{Client, Sandbox, ToolResult};

const BUDGET: usize = 24 * 1024;

fn run(client: &mut Client, command: &str) -> ToolResult {
    client.call("run_command", json!({"command": command}))
}

/// Starts a command that prints `ready` and then goes on.
fn start(client: &mut Client, command: &str) -> ToolResult {
    let started = client.call(
        "run_command",
        json!({"command": command, "until": "ready\n", "stdin": true}),
    );
    assert_eq!(started.receipt["matched"], true, "{}", started.text);
    started
}

/// The process ids that a command printed as `pid 123`.
fn pids(text: &str) -> Vec<u32> {
    let pids: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("pid ")?.parse().ok())
        .collect();
    assert!(!pids.is_empty(), "{text}");
    pids
}

/// A named pipe at which a command waits, with `read < gate`, until the test opens it.
struct Gate(std::fs::File);

impl Gate {
    fn new(sandbox: &Sandbox) -> Self {
        sandbox.script("mkfifo gate").ok();
        Self(
            std::fs::File::options()
                .read(true)
                .write(true)
                .open(sandbox.root().join("gate"))
                .unwrap(),
        )
    }

    fn open(&mut self) {
        self.0.write_all(b"\n").unwrap();
    }
}
