//! Polling a command: cursors, `until`, and the order of its two streams.

use serde_json::json;
use toolspool_testkit::sandbox;

use crate::{BUDGET, Gate, run, start};

#[test]
fn a_poll_goes_on_from_the_last_answer_in_any_process_and_a_cursor_repeats() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let command = "echo ready; read < gate; echo second; read < gate; echo third; exit 4";
    let started = start(&mut client, command);
    let id = started.id();
    let time_left_ms = started.receipt["time_left_ms"].as_u64().unwrap();
    assert!((500_001..=600_000).contains(&time_left_ms));

    gate.open();
    let second = sandbox.run(&["poll", id, "--until", "second\n", "--wait", "30s"]);
    assert_eq!(second.code, Some(75), "{second:?}");
    let ending = "from=6 cursor=13 matched=true\nsecond\n";
    assert!(second.stdout.ends_with(ending), "{second:?}");

    gate.open();
    let third = client.call("poll_command", json!({"id": id}));
    assert_eq!(third.body(), "third\n");
    let nothing_new = client.call("poll_command", json!({"id": id}));
    assert_eq!(nothing_new.body(), "");

    for _ in 0..2 {
        let repeated = client.call("poll_command", json!({"id": id, "cursor": 6}));
        assert_eq!(repeated.body(), "second\nthird\n");
    }
    assert_eq!(sandbox.run(&["poll", id]).code, Some(4));
    client
        .call("poll_command", json!({"id": id, "cursor": 99}))
        .fails_with("past the end");
}

#[test]
fn polls_at_the_same_time_do_not_repeat_each_other() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let started = start(&mut client, "echo ready; read < gate; echo once");
    let polls: Vec<_> = (0..4)
        .map(|_| client.start_call("poll_command", json!({"id": started.id()})))
        .collect();

    gate.open();
    let mut output = String::new();
    for poll in polls {
        output += client.finish_call(poll).body();
    }
    assert_eq!(output, "once\n");
}

#[test]
fn a_cancelled_call_leaves_the_command_and_the_cursor() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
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
    // The listing starts with `id=` and the command's id.
    let id = &listed.body()[3..19];

    gate.open();
    let polled = client.call("poll_command", json!({"id": id}));
    assert_eq!(polled.body(), "unseen\nend\n");
    assert_eq!(polled.receipt["status"], "exited");
    assert!(client.unread.iter().all(|message| message["id"] != call));
}

#[test]
fn a_long_stretch_is_a_view_with_the_originals_line_numbers() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let command = "seq 499; echo ready; read < gate; seq 501 90000";
    let started = start(&mut client, command);

    gate.open();
    let polled = client.call("poll_command", json!({"id": started.id()}));
    assert!(polled.text.len() <= BUDGET);
    assert!(polled.body().starts_with("501\n"));
    assert_eq!(polled.receipt["elided"], true);

    // Each line holds its own number, so the lines around a note show what the note must say.
    let lines: Vec<_> = polled.body().lines().collect();
    let note = lines.iter().position(|line| line.starts_with('[')).unwrap();
    let before: u64 = lines[note - 1].parse().unwrap();
    let after: u64 = lines[note + 1].parse().unwrap();
    let left_out = format!("{}-{}", before + 1, after - 1);
    assert!(lines[note].contains(&left_out), "{}", lines[note]);
}

#[test]
fn until_waits_for_a_child_in_the_background() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    // The child prints only once the command's own end is on record.
    let server = "(while $TOOLSPOOL poll $TOOLSPOOL_COMMAND_ID --cursor 0 > /dev/null; [ $? = 75 ]; do :; done
        echo Listening; exec sleep 600) &";

    let arguments = json!({"command": server, "until": "Listening"});
    let started = client.call("run_command", arguments);
    assert_eq!(started.receipt["status"], "exited", "{}", started.text);
    assert_eq!(started.receipt["matched"], true, "{}", started.text);

    let ran = sandbox.run(&["run", "--json", "--until", "Listening", "-c", server]);
    let receipt = &ran.json()["receipt"];
    sandbox.run(&["stop", receipt["id"].as_str().unwrap()]).ok();
    assert_eq!(receipt["matched"], true, "{ran:?}");

    // The wait ends with the last child, even if nothing matched.
    let arguments = json!({"command": "(sleep 0.3; echo over) &", "until": "never"});
    let ended = client.call("run_command", arguments);
    assert!(ended.text.ends_with("matched=false\nover\n"), "{ended:?}");
}

#[test]
fn a_whole_number_may_be_written_as_a_float() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let arguments = json!({"command": "echo abc", "wait_ms": 55_000.0, "budget": 2048.0});
    let ran = client.call("run_command", arguments);
    assert_eq!(ran.receipt["exit_code"], 0, "{}", ran.text);

    let polled = client.call("poll_command", json!({"id": ran.id(), "cursor": 2.0}));
    assert_eq!(polled.receipt["from"], 2, "{}", polled.text);
    for cursor in [1.5, -1.0] {
        let refused = client.call("poll_command", json!({"id": ran.id(), "cursor": cursor}));
        assert!(
            refused.text.contains("bad arguments: cursor"),
            "{refused:?}"
        );
    }
}

#[test]
fn until_sees_cleaned_text_and_an_unfinished_line_after_the_cursor() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let command = r"printf '10%%\r\033[K\033[1mPass\033[0mword: '; sleep 600";
    let arguments = json!({"command": command, "until": "^Password: $"});
    let prompt = client.call("run_command", arguments);
    assert_eq!(prompt.receipt["matched"], true);
    assert_eq!(prompt.receipt["status"], "running");

    let arguments = json!({"id": prompt.id(), "until": "Password", "wait_ms": 50});
    let again = client.call("poll_command", arguments);
    assert_eq!(again.receipt["matched"], false);

    client
        .call("run_command", json!({"command": "touch ran", "until": "("}))
        .fails_with("regular expression");
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn a_cursor_stops_short_of_an_unfinished_character_or_escape() {
    for (first_bytes, rest, shown) in [
        (r"\342\202", r"\254\n", "€\n"),
        (r"\033[3", r"1mred\n", "red\n"),
    ] {
        let sandbox = sandbox!();
        let mut client = sandbox.mcp(&[]);
        let mut gate = Gate::new(&sandbox);
        let command = format!(r"env printf 'ready\n{first_bytes}'; read < gate; printf '{rest}'");
        let started = start(&mut client, &command);
        assert_eq!(started.body(), "ready\n");
        assert_eq!(started.receipt["cursor"], 6);

        gate.open();
        let polled = client.call("poll_command", json!({"id": started.id()}));
        assert_eq!(polled.body(), shown);
        assert_eq!(polled.receipt["lossy"], false);
    }
}

#[test]
fn streams_keep_their_order_and_can_be_read_alone() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let command = "echo ready >&2; read < gate; echo out; read < gate; echo err >&2";
    let started = start(&mut client, command);
    gate.open();
    client.call("poll_command", json!({"id": started.id(), "until": "out"}));
    gate.open();

    let ended = client.call("poll_command", json!({"id": started.id(), "cursor": 0}));
    assert_eq!(ended.body(), "ready\nout\nerr\n");
    assert_eq!(ended.receipt["stderr_bytes"], 10);

    for (stream, text) in [("stdout", "out\n"), ("stderr", "ready\nerr\n")] {
        let page = client.call("read_result", json!({"id": started.id(), "stream": stream}));
        assert_eq!(page.body(), text);
    }
}

#[test]
fn one_stream_does_not_tear_the_others_line() {
    let sandbox = sandbox!();
    let command = "for i in {1..300}; do printf 'out '; echo err >&2; echo $i; done";
    let mixed = run(&mut sandbox.mcp(&[]), command);

    for line in mixed.body().lines() {
        match line.strip_prefix("out ") {
            Some(number) => assert!(number.parse::<u32>().is_ok(), "{line}"),
            None => assert_eq!(line, "err"),
        }
    }
    assert_eq!(mixed.body().lines().count(), 600);
}

#[test]
fn of_two_streams_that_wait_to_be_read_the_earlier_comes_first() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    for writes in ["echo one >&2; echo two", "echo one; echo two >&2"] {
        let unobserved = format!("kill -STOP $PPID; {writes}; kill -CONT $PPID");
        assert_eq!(run(&mut client, &unobserved).body(), "one\ntwo\n");
    }
}
