use serde_json::json;
use toolspool_testkit::sandbox;

use crate::{BUDGET, Gate, run, start};

#[test]
fn a_poll_goes_on_from_the_last_answer_in_any_process_and_a_cursor_repeats() {
    let sandbox = sandbox!();
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let started = start(
        &mut client,
        "echo ready; read < gate; echo second; read < gate; echo third; exit 4",
    );
    assert!(
        started.receipt["time_left_ms"]
            .as_u64()
            .is_some_and(|left| left > 500_000 && left <= 600_000)
    );
    gate.open();
    let second = sandbox.run(&["poll", started.id(), "--until", "second\n", "--wait", "30s"]);
    assert!(
        second.code == Some(75)
            && second
                .stdout
                .ends_with("from=6 cursor=13 matched=true\nsecond\n"),
        "{second:?}"
    );
    gate.open();
    assert_eq!(
        client
            .call("poll_command", json!({"id": started.id()}))
            .body(),
        "third\n"
    );
    assert_eq!(
        client
            .call("poll_command", json!({"id": started.id()}))
            .body(),
        ""
    );
    for _ in 0..2 {
        assert_eq!(
            client
                .call("poll_command", json!({"id": started.id(), "cursor": 6}))
                .body(),
            "second\nthird\n"
        );
    }
    assert_eq!(sandbox.run(&["poll", started.id()]).code, Some(4));
    client
        .call("poll_command", json!({"id": started.id(), "cursor": 99}))
        .fails_with("past the end");
}

#[test]
fn polls_at_the_same_time_do_not_repeat_each_other() {
    let sandbox = sandbox!();
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let started = start(&mut client, "echo ready; read < gate; echo once");
    let polls: Vec<_> = (0..4)
        .map(|_| client.start_call("poll_command", json!({"id": started.id()})))
        .collect();
    gate.open();
    assert_eq!(
        polls
            .into_iter()
            .map(|poll| client.finish_call(poll).body().to_owned())
            .collect::<String>(),
        "once\n"
    );
}

#[test]
fn a_cancelled_call_leaves_the_command_and_the_cursor() {
    let sandbox = sandbox!();
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let arguments = json!({"command": "echo unseen; read < gate; echo end"});
    let call = client.send(
        "tools/call",
        json!({"name": "run_command", "arguments": arguments, "_meta": {"progressToken": "p"}}),
    );
    let progress = client.next_where(|message| message["method"] == "notifications/progress");
    assert_eq!(progress["params"]["progressToken"], "p");
    client.notify("notifications/cancelled", json!({"requestId": call}));

    let listed = client.call("read_result", json!({}));
    assert!(listed.body().contains("status=running"), "{}", listed.text);
    gate.open();
    let polled = client.call("poll_command", json!({"id": &listed.body()[3..19]}));
    assert_eq!(
        (polled.body(), &polled.receipt["status"]),
        ("unseen\nend\n", &json!("exited"))
    );
    assert!(client.unread.iter().all(|message| message["id"] != call));
}

#[test]
fn a_long_stretch_is_a_view_with_the_originals_line_numbers() {
    let sandbox = sandbox!();
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let started = start(
        &mut client,
        "seq 499; echo ready; read < gate; seq 501 90000",
    );
    gate.open();
    let polled = client.call("poll_command", json!({"id": started.id()}));
    assert!(
        polled.text.len() <= BUDGET
            && polled.body().starts_with("501\n")
            && polled.receipt["elided"] == true
    );
    let lines: Vec<_> = polled.body().lines().collect();
    let gap = lines.iter().position(|line| line.starts_with('[')).unwrap();
    let (before, after): (u64, u64) = (
        lines[gap - 1].parse().unwrap(),
        lines[gap + 1].parse().unwrap(),
    );
    assert!(
        lines[gap].contains(&format!("{}-{}", before + 1, after - 1)),
        "{}",
        lines[gap]
    );
}

#[test]
fn until_sees_cleaned_text_and_an_unfinished_line_after_the_cursor() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let command = r"printf '10%%\r\033[K\033[1mPass\033[0mword: '; sleep 600";
    let prompt = client.call(
        "run_command",
        json!({"command": command, "until": "^Password: $"}),
    );
    assert_eq!(
        (&prompt.receipt["matched"], &prompt.receipt["status"]),
        (&json!(true), &json!("running"))
    );
    let again = client.call(
        "poll_command",
        json!({"id": prompt.id(), "until": "Password", "wait_ms": 50}),
    );
    assert_eq!(again.receipt["matched"], false);
    client
        .call("run_command", json!({"command": "touch ran", "until": "("}))
        .fails_with("regular expression");
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn a_cursor_stops_short_of_an_unfinished_character_or_escape() {
    for (start_of_it, rest, shown) in [
        (r"\342\202", r"\254\n", "€\n"),
        (r"\033[3", r"1mred\n", "red\n"),
    ] {
        let sandbox = sandbox!();
        let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
        let started = start(
            &mut client,
            &format!(r"env printf 'ready\n{start_of_it}'; read < gate; printf '{rest}'"),
        );
        assert_eq!(
            (started.body(), &started.receipt["cursor"]),
            ("ready\n", &json!(6))
        );
        gate.open();
        let polled = client.call("poll_command", json!({"id": started.id()}));
        assert_eq!(
            (polled.body(), &polled.receipt["lossy"]),
            (shown, &json!(false))
        );
    }
}

#[test]
fn streams_keep_their_order_and_can_be_read_alone() {
    let sandbox = sandbox!();
    let (mut client, mut gate) = (sandbox.mcp(&[]), Gate::new(&sandbox));
    let started = start(
        &mut client,
        "echo ready >&2; read < gate; echo out; read < gate; echo err >&2",
    );
    gate.open();
    client.call("poll_command", json!({"id": started.id(), "until": "out"}));
    gate.open();
    let ended = client.call("poll_command", json!({"id": started.id(), "cursor": 0}));
    assert_eq!(
        (ended.body(), &ended.receipt["stderr_bytes"]),
        ("ready\nout\nerr\n", &json!(10))
    );
    for (stream, text) in [("stdout", "out\n"), ("stderr", "ready\nerr\n")] {
        assert_eq!(
            client
                .call("read_result", json!({"id": started.id(), "stream": stream}))
                .body(),
            text
        );
    }
}

#[test]
fn one_stream_does_not_tear_the_others_line() {
    let sandbox = sandbox!();
    let torn = run(
        &mut sandbox.mcp(&[]),
        "for i in {1..300}; do printf 'out '; echo err >&2; echo $i; done",
    );
    assert!(torn.body().lines().all(|line| {
        line == "err"
            || line
                .strip_prefix("out ")
                .is_some_and(|n| n.parse::<u32>().is_ok())
    }));
    assert_eq!(torn.body().lines().count(), 600);
}
