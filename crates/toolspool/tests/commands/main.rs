//! The binary and its MCP server, with real processes.

mod always_return;
mod confined;
mod identity;
mod incident;
mod input;
mod polling;
mod prompts;
mod protocol;
mod reading;
mod run;
mod settings;
mod store;
mod store_faults;

use std::fs::File;
use std::io::Write;

use serde_json::json;
use toolspool_testkit::{Client, Sandbox, ToolResult};

/// The default budget, in bytes.
const BUDGET: usize = 24 * 1024;

fn run(client: &mut Client, command: &str) -> ToolResult {
    client.call("run_command", json!({"command": command}))
}

/// Starts a command with open input, and returns when the command has printed `ready`.
fn start(client: &mut Client, command: &str) -> ToolResult {
    let arguments = json!({"command": command, "until": "ready\n", "stdin": true});
    let started = client.call("run_command", arguments);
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
struct Gate(File);

impl Gate {
    fn new(sandbox: &Sandbox) -> Self {
        sandbox.script("mkfifo gate").ok();
        // Opening a named pipe for both reading and writing does not wait for the other end.
        let path = sandbox.root().join("gate");
        let pipe = File::options().read(true).write(true).open(path).unwrap();
        Self(pipe)
    }

    fn open(&mut self) {
        self.0.write_all(b"\n").unwrap();
    }
}
