//! The timeouts of more than a minute. The process's clocks are set forward, so that the check need not wait.

use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;
use toolspool_testkit::process::{Process, TIMEOUT};
use toolspool_testkit::provider::{Answered, Gateway, Provider, RUNTIME};
use toolspool_testkit::{Client, Sandbox};

use super::capped::{self, FLAT_MIB, GATEWAY_MIB};
use super::waiting::{SLACK, SilentServer, printed_pid, stall_after_content, streamed_turn};
use super::{LimitTest, run_tests};
use crate::check::Options;
use crate::clock::FakeClock;
use crate::turns::{receive_headers, write_gateway_settings};
use crate::{ledger, tree};

/// A process that has been woken gets this long to notice that a timeout has passed.
const REACTION_TIME: Duration = Duration::from_millis(300);

const STALL_TIMEOUT_SECONDS: u64 = 3900;

const ALWAYS: &[LimitTest] = &[
    ("STALL_TIMEOUT before the headers", stall_before_headers),
    ("STALL_TIMEOUT after them", stall_after_headers),
    ("hold_limit for `whole`", whole_hold),
    ("timeout_ms", command_timeout),
];

const FULL_FORM_ONLY: &[LimitTest] = &[("SAVE_TIMEOUT", unsaved_outcome)];

pub fn check(options: &Options) -> String {
    run_tests(options, ALWAYS, FULL_FORM_ONLY)
}

/// A gateway that runs on a fake clock.
struct ClockedGateway<'a> {
    gateway: Gateway,
    clock: FakeClock<'a>,
}

impl<'a> ClockedGateway<'a> {
    fn start(sandbox: &'a Sandbox, upstream: &str) -> Self {
        let clock = FakeClock::new(sandbox);
        let mut command = capped::gateway_command(sandbox, GATEWAY_MIB, upstream);
        clock.apply_to(&mut command);
        let gateway = Gateway::spawn(&mut command);
        Self { gateway, clock }
    }

    /// Sets the clock this many seconds ahead of the true time, and lets the gateway react.
    fn jump_to(&self, seconds: u64) {
        self.clock.set(&format!("+{seconds}"));

        // The kernel times the gateway's sleep by the true clock, so a new connection has to wake the gateway.
        let address = self.gateway.client.url.trim_start_matches("http://");
        TcpStream::connect(address).unwrap();
        sleep(REACTION_TIME);
    }

    /// Asserts that a request is still waiting a minute before `seconds` have passed, and ends just after them.
    fn assert_ends_after(&self, options: &Options, seconds: u64, has_ended: impl Fn() -> bool) {
        sleep(REACTION_TIME);
        self.jump_to(seconds - 60);
        assert!(!has_ended(), "it ended early");

        let mut offset = seconds + 1;
        self.jump_to(offset);
        let ended = tree::eventually(|| {
            // On an overloaded machine the wait may have begun after the first jump, so the short form jumps again.
            if options.short && !has_ended() {
                offset += 60;
                self.jump_to(offset);
            }
            has_ended()
        });
        assert!(ended, "it did not end");
    }
}

fn stall_before_headers(options: &Options) {
    let sandbox = options.sandbox();
    let upstream = SilentServer::start("http");
    let clocked = ClockedGateway::start(&sandbox, &upstream.url);

    let request = RUNTIME.spawn(Answered::receive(streamed_turn(&clocked.gateway)));
    let _connection = upstream.listener.accept().unwrap();
    clocked.assert_ends_after(options, STALL_TIMEOUT_SECONDS, || request.is_finished());

    let answer = RUNTIME.block_on(request).unwrap().unwrap();
    let names_cause = answer.text().contains(&upstream.url) && answer.text().contains("timed out");
    assert!(answer.status == 502 && names_cause, "{answer:?}");
}

fn stall_after_headers(options: &Options) {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let gate = stall_after_content(&provider);
    let clocked = ClockedGateway::start(&sandbox, &provider.url);

    let request = RUNTIME.spawn(Answered::receive(streamed_turn(&clocked.gateway)));
    gate.until_waiting(1);
    clocked.assert_ends_after(options, STALL_TIMEOUT_SECONDS, || request.is_finished());

    let error = RUNTIME.block_on(request).unwrap().unwrap_err();
    assert!(!error.is_timeout(), "the client gave up first");
}

/// A gateway that holds whole responses passes an unfinished one on after two minutes.
fn whole_hold(options: &Options) {
    let sandbox = options.sandbox();
    write_gateway_settings(&sandbox, "hold = 'whole'");
    let provider = Provider::start();
    let gate = stall_after_content(&provider);
    let clocked = ClockedGateway::start(&sandbox, &provider.url);

    let request = RUNTIME.spawn(receive_headers(streamed_turn(&clocked.gateway)));
    gate.until_waiting(1);
    clocked.assert_ends_after(options, 120, || request.is_finished());

    assert_eq!(RUNTIME.block_on(request).unwrap().status(), 200);
}

fn mcp_server_on(clock: &FakeClock, sandbox: &Sandbox) -> Client {
    let mut command = capped::command(sandbox, FLAT_MIB, &["mcp"]);
    clock.apply_to(&mut command);
    Client::connect(&mut command)
}

/// A command that was started through MCP times out after ten minutes.
fn command_timeout(options: &Options) {
    let sandbox = options.sandbox();
    let clock = FakeClock::new(&sandbox);
    let mut client = mcp_server_on(&clock, &sandbox);

    // The kernel times the supervisor's sleep by the true clock, so the command's output has to wake the supervisor.
    let arguments = json!({"command": "while sleep 0.05; do echo tick; done", "until": "tick"});
    let started = client.call("run_command", arguments);

    clock.set("+540");
    sleep(REACTION_TIME);
    assert!(ledger::has_running_command(&sandbox));

    clock.set("+601");
    assert!(tree::eventually(|| !ledger::has_running_command(&sandbox)));
    let polled = sandbox.run(&["poll", started.id()]);
    assert!(polled.stdout.contains("status=timed_out"));
}

/// The command ends while the ledger is locked. Its supervisor tries to save the outcome for an hour, and then exits.
fn unsaved_outcome(options: &Options) {
    let sandbox = options.sandbox();
    let clock = FakeClock::new(&sandbox);
    let mut client = mcp_server_on(&clock, &sandbox);
    let arguments = json!({"command": "echo $PPID; read -r", "stdin": true, "until": r"\d\n"});
    let started = client.call("run_command", arguments);
    let supervisor = Process::open(printed_pid(&started)).unwrap();

    let lock = ledger::lock(&sandbox);
    let last_input = json!({"id": started.id(), "text": "\n", "wait_ms": 20_000});
    client.call("send_input", last_input);
    drop(client);

    clock.set("+3540");
    assert!(!supervisor.ends_within(SLACK));
    clock.set("+3601");
    assert!(supervisor.ends_within(TIMEOUT));

    drop(lock);
    assert!(sandbox.run(&["list"]).stdout.contains("status=lost"));
}
