//! The timeouts of under a minute. The check waits for each of them in real time.

use std::fs::File;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{Answered, Gate, Gateway, RUNTIME, Reply};
use toolspool_testkit::{Client, Ran, ToolResult, wait};

use super::capped::{self, FLAT_MIB, GATEWAY_MIB, MESSAGE_MIB};
use super::waiting::{SLACK, SilentServer, printed_pid, stall_after_content, streamed_turn};
use super::{BUDGET, LimitTest, run_tests};
use crate::check::{MIB, Options};
use crate::ledger;
use crate::turns::receive_headers;

const ALWAYS: &[LimitTest] = &[("LINE_TIMEOUT", unfinished_line)];

const FULL_FORM_ONLY: &[LimitTest] = &[
    ("wait_ms", default_wait),
    ("MAX_WAIT", maximum_wait),
    ("GRACE", command_that_ignores_term),
    ("REPLY_TIMEOUT", frozen_supervisor),
    ("STOP_TIMEOUT", supervisor_frozen_while_stopping),
    ("LOCK_TIMEOUT, BRIEF_TIMEOUT", locked_ledger),
    ("MAX_UNANSWERED", unanswered_requests),
    ("SEND_TIMEOUT", unread_input),
    ("the MCP server's SHUTDOWN_TIMEOUT", server_input_ends),
    ("hold_limit", held_response),
    ("ledger_deadline", gateway_with_locked_ledger),
    ("shutdown_limit", gateway_shutdown),
    ("CONNECT_TIMEOUT", connecting),
    (
        "the wrapper's SHUTDOWN_TIMEOUT",
        wrapped_server_that_ignores_term,
    ),
];

pub fn check(options: &Options) -> String {
    run_tests(options, ALWAYS, FULL_FORM_ONLY)
}

/// Asserts that `work` takes at least this many seconds, and at most [`SLACK`] more.
#[track_caller]
fn assert_takes<T>(seconds: u64, work: impl FnOnce() -> T) -> T {
    let expected = Duration::from_secs(seconds);
    let started = Instant::now();
    let outcome = work();
    let elapsed = started.elapsed();
    assert!(
        (expected..expected + SLACK).contains(&elapsed),
        "{elapsed:?}, and not {expected:?}"
    );
    outcome
}

/// Starts a command, and returns when it has printed a line that ends with a digit.
fn start_command(client: &mut Client, script: &str) -> ToolResult {
    let arguments = json!({"command": script, "stdin": true, "until": r"\d\n"});
    client.call("run_command", arguments)
}

fn stop_command(client: &mut Client, started: &ToolResult) -> ToolResult {
    client.call("stop_command", json!({"id": started.id()}))
}

/// A line that one stream leaves unfinished does not hold back the other stream for ever.
fn unfinished_line(options: &Options) {
    let sandbox = options.sandbox();
    let binary = sandbox.binary().display();
    let script = format!(
        "until_stored() {{ until {binary} read last --raw | grep -q $1; do :; done; }}
        printf start; until_stored start
        echo other >&2; until_stored other
        echo end"
    );
    let ran = capped::run(&sandbox, &["run", "--json", "-c", &script]).ok();
    assert_eq!(sandbox.original(&ran.id()), b"startother\nend\n");
}

fn default_wait(options: &Options) {
    assert_call_waits(options, Value::Null, 30);
}

fn maximum_wait(options: &Options) {
    assert_call_waits(options, json!(56_000), 55);
}

fn assert_call_waits(options: &Options, wait_ms: Value, seconds: u64) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    let arguments = json!({"command": "sleep 600", "wait_ms": wait_ms});
    let result = assert_takes(seconds, || client.call("run_command", arguments));
    assert_eq!(result.receipt["status"], "running");
}

fn command_that_ignores_term(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    let started = start_command(&mut client, "trap '' TERM; echo $$; sleep 600");

    assert_takes(2, || stop_command(&mut client, &started));
    assert!(process::ends(printed_pid(&started)));
}

fn frozen_supervisor(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    let started = start_command(&mut client, "echo $PPID; sleep 600");
    let supervisor = printed_pid(&started);

    process::signal(supervisor, Signal::STOP);
    let result = assert_takes(25, || stop_command(&mut client, &started));
    assert_eq!(result.receipt["status"], "stopped", "{}", result.text);
}

fn supervisor_frozen_while_stopping(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    // The command freezes its own supervisor shortly after it receives TERM.
    let script = "trap 'sleep 0.5; kill -STOP $PPID' TERM; echo $PPID; sleep 600 & wait";
    let started = start_command(&mut client, script);

    let result = assert_takes(15, || stop_command(&mut client, &started));
    process::signal(printed_pid(&started), Signal::CONT);
    result.fails_with("does not answer");
}

/// `view` writes to the ledger several times, but only its first write waits for the whole timeout.
fn locked_ledger(options: &Options) {
    let sandbox = options.sandbox();
    // This creates both the ledger and the file `input`.
    capped::view(&sandbox, "x".repeat(2 * BUDGET));
    let _lock = ledger::lock(&sandbox);

    let viewed = assert_takes(10, || capped::run(&sandbox, &["view", "--json", "input"]));
    let output = viewed.stdout + &viewed.stderr;
    assert!(output.contains("ledger is locked"));
}

/// With 255 requests unanswered, the server still answers a ping. With 256, it reads the ping only when a poll ends.
fn unanswered_requests(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = Client::connect(&mut capped::command(&sandbox, MESSAGE_MIB, &["mcp"]));
    let started = client.call("run_command", json!({"command": "sleep 600", "wait_ms": 0}));
    let poll = json!({"id": started.id(), "wait_ms": 15_000});

    assert_takes(15, || {
        for _ in 0..255 {
            client.start_call("poll_command", poll.clone());
        }
        assert_takes(0, || client.request("ping", json!({})));

        client.start_call("poll_command", poll);
        client.request("ping", json!({}));
    });
}

fn unread_input(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    let started = start_command(&mut client, "echo 1; sleep 600");

    let input = sandbox.write("input", vec![b'x'; MIB]);
    let mut send = capped::command(&sandbox, FLAT_MIB, &["send", started.id()]);
    send.stdin(File::open(input).unwrap());
    assert_takes(10, || Ran::of(&mut send)).fails_with("bytes");
}

/// After its input has ended, the server waits only briefly for a call that is still unanswered.
fn server_input_ends(options: &Options) {
    let sandbox = options.sandbox();
    let mut client = capped::mcp_server(&sandbox);
    let started = start_command(&mut client, "echo 1; sleep 600");
    let poll = json!({"id": started.id(), "wait_ms": 50_000});
    client.start_call("poll_command", poll);

    // Waiting for a child closes its input.
    assert_takes(1, || wait::for_exit(&mut client.server));
}

/// The gateway holds a response that has no content yet, and then passes its headers on.
fn held_response(options: &Options) {
    let (_sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let gate = Gate::default();
    provider.next(Reply::stream().wait(&gate));

    let request = streamed_turn(&gateway);
    let response = assert_takes(15, || RUNTIME.block_on(receive_headers(request)));
    assert_eq!(response.status(), 200);
}

fn gateway_with_locked_ledger(options: &Options) {
    let (sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let _lock = ledger::lock(&sandbox);

    let answer = assert_takes(8, || Answered::to(streamed_turn(&gateway)));
    assert!(
        answer.status == 503 && answer.text().contains("within 8s"),
        "{answer:?}"
    );
    assert!(provider.take().is_empty(), "{answer:?}");
}

/// After TERM, the gateway waits for a running stream, and then cuts it.
fn gateway_shutdown(options: &Options) {
    let (_sandbox, provider, mut gateway) = capped::gateway(options, GATEWAY_MIB);
    let gate = stall_after_content(&provider);
    let request = RUNTIME.spawn(Answered::receive(streamed_turn(&gateway)));
    gate.until_waiting(1);

    assert_takes(30, || {
        process::signal(gateway.process.id(), Signal::TERM);
        wait::for_exit(&mut gateway.process);
    });
    assert!(RUNTIME.block_on(request).unwrap().is_err());
}

/// The server never answers the TLS handshake, which counts as a part of connecting.
fn connecting(options: &Options) {
    let sandbox = options.sandbox();
    let server = SilentServer::start("https");
    let url = &server.url;

    let gateway = Gateway::spawn(&mut capped::gateway_command(&sandbox, GATEWAY_MIB, url));
    let answer = assert_takes(10, || Answered::to(streamed_turn(&gateway)));
    assert!(
        answer.status == 502 && answer.text().contains(url),
        "{answer:?}"
    );

    let mut wrapper = capped::wrapper(&sandbox, &["wrap", "--url", url]);
    let call = json!({"name": "fetch"});
    let response = assert_takes(10, || wrapper.request("tools/call", call));
    assert!(response["error"].is_object(), "{response}");
}

/// The wrapper waits two seconds for the server's last answers, and one more between TERM and KILL.
fn wrapped_server_that_ignores_term(options: &Options) {
    let sandbox = options.sandbox();
    let arguments = ["wrap", "--", "sh", "-c", "trap '' TERM; sleep 600"];
    assert_takes(3, || capped::run(&sandbox, &arguments));
}
