//! The workspace through the binary: its tools, its command line, and what only a real process can
//! show.

mod cli;
mod faults;
mod tools;
mod withheld;

use toolspool_testkit::{Ran, Sandbox};

const MOUNT: [&str; 2] = ["--mount", "m=project"];

/// Runs `toolspool workspace` with the directory `project` mounted as `m`.
fn workspace(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    sandbox.run(&[&["workspace"], arguments, &MOUNT].concat())
}

/// The text of a file in `project`.
fn on_disk(sandbox: &Sandbox, path: &str) -> String {
    std::fs::read_to_string(sandbox.root().join("project").join(path)).unwrap()
}

/// The JSON that a call has stored under the id in its receipt.
fn data(sandbox: &Sandbox, id: &str) -> serde_json::Value {
    serde_json::from_slice(&sandbox.original(id)).unwrap()
}
