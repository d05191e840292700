//! Sending input to a command, through a pipe or a terminal.

use serde_json::json;
use toolspool_testkit::sandbox;

use crate::{run, start};

#[test]
fn input_is_answered_like_a_poll_and_can_be_closed() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cat = start(&mut client, "echo ready; cat; echo closed");
    let echoed = client.call("send_input", json!({"id": cat.id(), "text": "one\n"}));
    assert_eq!(echoed.body(), "one\n");

    let arguments = json!({"id": cat.id(), "text": "two\n", "eof": true, "until": "never"});
    let closed = client.call("send_input", arguments);
    assert_eq!(closed.body(), "two\nclosed\n");
    assert_eq!(closed.receipt["status"], "exited");
    client
        .call("send_input", json!({"id": cat.id(), "text": "late"}))
        .fails_with("has ended");

    let no_input = client.call("run_command", json!({"command": "sleep 600", "wait_ms": 0}));
    client
        .call("send_input", json!({"id": no_input.id(), "text": "x"}))
        .fails_with("stdin or pty");
}

#[test]
fn a_terminal_is_200_by_50_and_refuses_a_line_that_it_would_cut() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let arguments = json!({"command": "stty size < /dev/tty; wc -c", "pty": true, "until": "\n"});
    let started = client.call("run_command", arguments);
    assert_eq!(started.body().trim_end(), "50 200");

    let max_line = if cfg!(target_os = "linux") {
        4095
    } else {
        1023
    };
    let too_long = "x".repeat(max_line + 1) + "\n";
    client
        .call("send_input", json!({"id": started.id(), "text": too_long}))
        .fails_with("cuts lines");

    let fitting = "x".repeat(max_line) + "\nend";
    let arguments = json!({"id": started.id(), "text": fitting, "eof": true, "until": "never"});
    let counted = client.call("send_input", arguments);
    let total = (max_line + "\nend".len()).to_string();
    assert!(counted.body().trim_end().ends_with(&total), "{counted:?}");
    assert_eq!(counted.receipt["status"], "exited", "{counted:?}");

    assert_eq!(run(&mut client, "test -t 1").receipt["exit_code"], 1);
}

#[test]
fn until_passes_over_echoed_input() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    // The first line is typed ahead, so both the terminal and the line editor echo it.
    let arguments = json!({
        "command": "sleep 0.2; exec bash --norc",
        "pty": true,
        "wait_ms": 0,
        "env": {"PS1": "$ ", "TERM": "xterm"},
    });
    let shell = client.call("run_command", arguments);
    for _ in 0..2 {
        let silent =
            json!({"id": shell.id(), "text": "true DONE\n", "until": "DONE", "wait_ms": 700});
        let sent = client.call("send_input", silent);
        assert_eq!(sent.receipt["matched"], false, "{}", sent.text);
        assert!(sent.body().contains("true DONE"), "{}", sent.text);
    }

    let printing = json!({"id": shell.id(), "text": "echo DONE\n", "until": "DONE"});
    let sent = client.call("send_input", printing);
    assert!(sent.body().lines().any(|line| line == "DONE"), "{sent:?}");

    let arguments = json!({"command": "cat", "pty": true, "wait_ms": 0});
    let cat = client.call("run_command", arguments);
    let arguments = json!({"id": cat.id(), "text": "same\n", "until": "same\\s+"});
    let sent = client.call("send_input", arguments);
    assert_eq!(sent.body().matches("same").count(), 2);
}

#[test]
fn the_command_line_sends_polls_and_stops() {
    let sandbox = sandbox!();
    let started = sandbox.run(&["run", "--wait", "0", "-c", "sort; exec sleep 600"]);
    assert_eq!(started.code, Some(75));

    let id_prefix = &started.id()[..6];
    sandbox.run_with_input(&["send", "last"], "b\n").ok();
    sandbox
        .run_with_input(&["send", id_prefix, "--eof"], "a\n")
        .ok();
    let polled = sandbox.run(&["poll", "last", "--until", "b\n"]);
    assert!(polled.stdout.ends_with("\na\nb\n"));

    let stopped = sandbox.run(&["stop", "last"]).ok();
    assert!(stopped.stdout.contains("status=stopped signal=15"));
}

#[test]
fn run_passes_its_own_input_on() {
    let sandbox = sandbox!();
    let output = |arguments: &[&str]| sandbox.run_with_input(arguments, "b\na\n").ok().stdout;
    assert_eq!(output(&["run", "sort"]), "a\nb\n");
    assert_eq!(output(&["run", "--wait", "30s", "sort"]), "a\nb\n");
    assert!(output(&["run", "--pty", "sort"]).ends_with("a\r\nb\r\n"));

    let endless = sandbox.script("yes | $TOOLSPOOL run -- head -n 1").ok();
    assert_eq!(endless.stdout, "y\n");
}

#[test]
fn input_that_ends_its_command_was_still_taken() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cats: Vec<_> = (0..24)
        .map(|_| start(&mut client, "echo ready; exec cat"))
        .collect();

    let mut sends = Vec::new();
    for cat in &cats {
        let arguments = json!({"id": cat.id(), "text": "last\n", "eof": true, "until": "never"});
        sends.push(client.start_call("send_input", arguments));
    }
    for send in sends {
        assert_eq!(client.finish_call(send).body(), "last\n");
    }
}
