use serde_json::json;
use toolspool_testkit::sandbox;

use crate::{run, start};

#[test]
fn input_is_answered_like_a_poll_and_can_be_closed() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cat = start(&mut client, "echo ready; cat; echo closed");
    assert_eq!(
        client
            .call("send_input", json!({"id": cat.id(), "text": "one\n"}))
            .body(),
        "one\n"
    );
    let closed = client.call(
        "send_input",
        json!({"id": cat.id(), "text": "two\n", "eof": true, "until": "never"}),
    );
    assert_eq!(
        (closed.body(), &closed.receipt["status"]),
        ("two\nclosed\n", &json!("exited"))
    );
    client
        .call("send_input", json!({"id": cat.id(), "text": "late"}))
        .fails_with("has ended");

    let shut = client.call("run_command", json!({"command": "sleep 600", "wait_ms": 0}));
    client
        .call("send_input", json!({"id": shut.id(), "text": "x"}))
        .fails_with("stdin or pty");
}

#[test]
fn a_terminal_is_200_by_50_and_refuses_a_line_that_it_would_cut() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let started = client.call(
        "run_command",
        json!({"command": "stty size < /dev/tty; wc -c", "pty": true, "until": "\n"}),
    );
    assert_eq!(started.body().trim_end(), "50 200");
    client
        .call(
            "send_input",
            json!({"id": started.id(), "text": "x".repeat(4096) + "\n"}),
        )
        .fails_with("cuts lines");
    let text = "x".repeat(4095) + "\nend";
    let counted = client.call(
        "send_input",
        json!({"id": started.id(), "text": text, "eof": true, "until": "never"}),
    );
    assert!(
        counted.body().trim_end().ends_with("4099") && counted.receipt["status"] == "exited",
        "{}",
        counted.text
    );
    assert_eq!(run(&mut client, "test -t 1").receipt["exit_code"], 1);
}

#[test]
fn until_passes_over_echoed_input() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    // The first line is typed ahead, so both the terminal and the line editor echo it.
    let shell = json!({"command": "sleep 0.2; exec bash --norc", "pty": true, "wait_ms": 0, "env": {"PS1": "$ ", "TERM": "xterm"}});
    let shell = client.call("run_command", shell);
    for _ in 0..2 {
        let sent = client.call(
            "send_input",
            json!({"id": shell.id(), "text": "true DONE\n", "until": "DONE", "wait_ms": 700}),
        );
        assert!(
            sent.receipt["matched"] == false && sent.body().contains("true DONE"),
            "{}",
            sent.text
        );
    }
    let sent = client.call(
        "send_input",
        json!({"id": shell.id(), "text": "echo DONE\n", "until": "DONE"}),
    );
    assert!(
        sent.body().lines().any(|line| line == "DONE"),
        "{}",
        sent.text
    );

    let cat = client.call(
        "run_command",
        json!({"command": "cat", "pty": true, "wait_ms": 0}),
    );
    let sent = client.call(
        "send_input",
        json!({"id": cat.id(), "text": "same\n", "until": "same\\s+"}),
    );
    assert_eq!(sent.body().matches("same").count(), 2);
}

#[test]
fn the_command_line_sends_polls_and_stops() {
    let sandbox = sandbox!();
    let started = sandbox.run(&["run", "--wait", "0", "-c", "sort; exec sleep 600"]);
    assert_eq!(started.code, Some(75));
    sandbox.run_with_input(&["send", "last"], "b\n").ok();
    sandbox
        .run_with_input(&["send", &started.id()[..6], "--eof"], "a\n")
        .ok();
    assert!(
        sandbox
            .run(&["poll", "last", "--until", "b\n"])
            .stdout
            .ends_with("\na\nb\n")
    );
    assert!(
        sandbox
            .run(&["stop", "last"])
            .ok()
            .stdout
            .contains("status=stopped signal=15")
    );
}

#[test]
fn run_passes_its_own_input_on() {
    let sandbox = sandbox!();
    assert_eq!(
        sandbox
            .run_with_input(&["run", "sort"], "b\na\n")
            .ok()
            .stdout,
        "a\nb\n"
    );
    assert_eq!(
        sandbox
            .run_with_input(&["run", "--wait", "30s", "sort"], "b\na\n")
            .ok()
            .stdout,
        "a\nb\n"
    );
    assert!(
        sandbox
            .run_with_input(&["run", "--pty", "sort"], "b\na\n")
            .ok()
            .stdout
            .ends_with("a\r\nb\r\n")
    );
    assert_eq!(
        sandbox
            .script("yes | $TOOLSPOOL run -- head -n 1")
            .ok()
            .stdout,
        "y\n"
    );
}

#[test]
fn input_that_ends_its_command_was_still_taken() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cats: Vec<_> = (0..24)
        .map(|_| start(&mut client, "echo ready; exec cat"))
        .collect();
    let send = |id| json!({"id": id, "text": "last\n", "eof": true, "until": "never"});
    let sends: Vec<_> = cats
        .iter()
        .map(|cat| client.start_call("send_input", send(cat.id())))
        .collect();
    sends
        .into_iter()
        .for_each(|send| assert_eq!(client.finish_call(send).body(), "last\n"));
}
