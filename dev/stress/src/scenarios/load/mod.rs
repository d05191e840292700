//! Loads toolspool with many processes, many calls and many stored results.

mod crowd;
mod large_store;
mod many_calls;
mod many_commands;

use toolspool_testkit::{Client, Sandbox};

use crate::check::{Check, Options, Requirement};
use crate::rpc;

pub const CHECKS: &[Check] = &[
    Check::new("load/crowd", crowd::check),
    Check::new("load/awaited_commands", many_commands::awaited),
    Check::new("load/confined_commands", many_commands::confined),
    Check::new("load/server_calls", many_calls::server),
    Check::new("load/gateway_calls", many_calls::gateway),
    Check::new("load/wrapper_calls", many_calls::wrapper),
    Check::new("load/large_store", large_store::check).requiring(Requirement::IdleMachine),
];

/// Starts a wrapper whose results are all just over its budget, so that every call stores one.
fn storing_wrapper(options: &Options, sandbox: &Sandbox) -> Client {
    let lines = 50 + options.seed as usize % 9;
    let text = "A quiet line of prose.\n".repeat(lines);
    Client::spawn(&mut sandbox.command(&rpc::wrap_arguments(sandbox, &text)))
}
