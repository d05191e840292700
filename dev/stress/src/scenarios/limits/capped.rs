//! Runs the binary under `prlimit`, so that the kernel stops it if it takes too much memory or processor time.

use std::process::Command;

use serde_json::Value;
use toolspool_testkit::provider::{Gateway, Provider};
use toolspool_testkit::{Client, Ran, Sandbox};

use super::{BUDGET, MAX_LINES};
use crate::check::{MIB, Options};
use crate::turns::GATEWAY_ARGUMENTS;

/// The cap for work whose memory must not depend on the size of its input. It includes the stacks of threads.
pub const FLAT_MIB: usize = 64;

/// The cap for a gateway that handles requests of an ordinary size.
pub const GATEWAY_MIB: usize = 2 * FLAT_MIB;

/// The cap for the workspace, which holds whole files in memory.
pub const WORKSPACE_MIB: usize = 512;

/// The cap for a process that holds a message of the maximum size.
pub const MESSAGE_MIB: usize = 1024;

/// Returns a command that runs the binary with at most `max_mib` of memory and a minute of processor time.
pub fn command(sandbox: &Sandbox, max_mib: usize, arguments: &[&str]) -> Command {
    let mut command = sandbox.program("prlimit");
    command
        .arg(format!("--data={}", max_mib * MIB))
        .arg("--cpu=60")
        .arg(sandbox.binary())
        .args(arguments);
    // Each worker thread has a stack, and by default their number depends on the machine.
    command.env("TOKIO_WORKER_THREADS", "2");
    command
}

/// Runs the binary to its end, with at most [`FLAT_MIB`] of memory.
pub fn run(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    run_with_cap(sandbox, FLAT_MIB, arguments)
}

/// Runs the binary to its end. Storing gibibytes on a slow disk can outlast the test kit's timeout, so only the check's
/// own timeout applies.
pub fn run_with_cap(sandbox: &Sandbox, max_mib: usize, arguments: &[&str]) -> Ran {
    let output = command(sandbox, max_mib, arguments).output().unwrap();
    Ran::from(output)
}

/// Starts the MCP server with at most [`FLAT_MIB`] of memory, and completes the handshake.
pub fn mcp_server(sandbox: &Sandbox) -> Client {
    Client::connect(&mut command(sandbox, FLAT_MIB, &["mcp"]))
}

/// Starts `toolspool wrap` with at most [`FLAT_MIB`] of memory. The arguments begin with `wrap`.
pub fn wrapper(sandbox: &Sandbox, arguments: &[&str]) -> Client {
    Client::spawn(&mut command(sandbox, FLAT_MIB, arguments))
}

pub fn gateway_command(sandbox: &Sandbox, max_mib: usize, upstream: &str) -> Command {
    let mut command = command(sandbox, max_mib, &GATEWAY_ARGUMENTS);
    command.arg(upstream);
    command
}

/// Starts a gateway and its provider in a new sandbox.
pub fn gateway(options: &Options, max_mib: usize) -> (Sandbox, Provider, Gateway) {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let gateway = Gateway::spawn(&mut gateway_command(&sandbox, max_mib, &provider.url));
    (sandbox, provider, gateway)
}

/// The answer of `toolspool view`.
pub struct View {
    pub receipt: Value,
    pub text: String,
}

/// Writes the file `input` and views it in flat memory. It asserts that the view is within the default budget.
pub fn view(sandbox: &Sandbox, input: impl AsRef<[u8]>) -> View {
    sandbox.write("input", input);
    let mut answer = run(sandbox, &["view", "--json", "input"]).ok().json();

    let text = answer["text"].as_str().unwrap().to_owned();
    assert!(
        text.len() <= BUDGET && text.lines().count() <= MAX_LINES,
        "{} bytes",
        text.len()
    );
    View {
        receipt: answer["receipt"].take(),
        text,
    }
}

/// Stores a result of this many bytes, and returns its id.
pub fn store_bytes(sandbox: &Sandbox, bytes: usize) -> String {
    let receipt = view(sandbox, "x".repeat(bytes)).receipt;
    receipt["id"].as_str().unwrap().to_owned()
}

/// Returns the HTML page that `toolspool report` writes.
pub fn report(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let arguments = [&["report", "--output", "-"], arguments].concat();
    run(sandbox, &arguments).ok().stdout
}
