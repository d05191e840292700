//! When either side ends, so does the other, and no child is left.

use std::io::Write;

use serde_json::json;
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Client, Sandbox, sandbox};

use crate::pair::{Pair, fails_with};

/// A server that ignores its input and TERM, with a grandchild and an orphan in a session of its own.
fn stubborn(sandbox: &Sandbox, then: &str) -> (Client, Vec<u32>) {
    let script = format!(
        "trap '' TERM; sleep 600 & echo $!; (setsid sh -c 'echo $$; exec sleep 600' &) | head -1; echo $$; {then}"
    );
    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "--", "sh", "-c", &script]));
    let pids = (0..3)
        .map(|_| client.read_line().unwrap().trim().parse().unwrap())
        .collect();
    (client, pids)
}

fn exits_with_nothing_left(mut client: Client, pids: &[u32], code: i32) {
    assert!(process::ends(client.server.id()));
    assert_eq!(client.server.wait().unwrap().code(), Some(code));
    assert!(!pids.iter().any(|&pid| process::is_running(pid)));
}

#[test]
fn the_end_of_input_ends_the_tree() {
    let sandbox = sandbox!();
    let (mut client, pids) = stubborn(&sandbox, "wait");
    client.server.stdin.take();
    exits_with_nothing_left(client, &pids, 0);
}

#[test]
fn so_it_does_behind_input_that_the_server_never_reads() {
    let sandbox = sandbox!();
    let (mut client, pids) = stubborn(&sandbox, "wait");
    client
        .server
        .stdin
        .take()
        .unwrap()
        .write_all(format!("{}\n", "x".repeat(1 << 20)).as_bytes())
        .unwrap();
    exits_with_nothing_left(client, &pids, 0);
}

#[test]
fn a_signal_ends_the_tree() {
    let sandbox = sandbox!();
    let (client, pids) = stubborn(&sandbox, "wait");
    process::signal(client.server.id(), Signal::TERM);
    exits_with_nothing_left(client, &pids, 143);
}

#[test]
fn a_killed_wrapper_leaves_nothing() {
    let sandbox = sandbox!();
    let (client, mut pids) = stubborn(&sandbox, "wait");
    pids.push(process::parent(pids[2]));
    process::signal(client.server.id(), Signal::KILL);
    assert!(pids.into_iter().all(process::ends));
}

#[test]
fn the_servers_death_ends_what_it_started() {
    let sandbox = sandbox!();
    let (mut client, pids) = stubborn(&sandbox, "read call; kill -KILL $$");
    fails_with(
        &client.request("tools/call", json!({"name": "t"})),
        "exit code 137",
    );
    exits_with_nothing_left(client, &pids, 137);
}

#[test]
fn a_server_that_closes_its_output_is_ended() {
    let sandbox = sandbox!();
    let mut client =
        Client::spawn(&mut sandbox.command(&["wrap", "sh", "-c", "read call; exec sleep 600 >&-"]));
    fails_with(&client.request("ping", json!({})), "before it answered");
}

#[test]
fn a_crash_fails_the_calls_in_flight_and_no_others() {
    let mut pair = Pair::new(&[]);
    for id in ["1", r#""two""#, "3"] {
        pair.passes_to_server(&format!(
            r#"{{"id":{id},"method":"tools/call","params":{{"name":"t"}}}}"#
        ));
    }
    pair.passes_to_server(r#"{"method":"notifications/cancelled","params":{"requestId":3}}"#);
    pair.server
        .write(r#"{"id":1,"result":{"content":[{"type":"text","text":"half a mess"#);
    pair.server.output.take();
    fails_with(&pair.client.response(1), "exit code 3");
    fails_with(
        &pair.client.next_where(|message| message["id"] == "two"),
        "exit code 3",
    );
    assert_eq!(
        (pair.client.read_line(), pair.client.unread.len()),
        (None, 0)
    );
    assert_eq!(pair.client.server.wait().unwrap().code(), Some(3));
}

#[test]
fn a_server_may_answer_after_the_input_has_ended() {
    let server = r#"cat >/dev/null; printf '{"id":1,"result":{}}'"#;
    let ran = sandbox!()
        .run_with_input(
            &["wrap", "--", "sh", "-c", server],
            "{\"id\":1,\"method\":\"ping\"}\n",
        )
        .ok();
    assert_eq!(ran.stdout, "{\"id\":1,\"result\":{}}\n");
}

#[test]
fn a_client_that_stops_reading_ends_the_server() {
    let ran = sandbox!()
        .script(r#"mkfifo in; "$TOOLSPOOL" wrap -- yes '{}' <>in | head -1"#)
        .ok();
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("{}\n", ""));
}

#[test]
fn a_server_that_cannot_start_is_named() {
    let ran = sandbox!()
        .run(&["wrap", "--", "no-such-server"])
        .fails_with("cannot start the server \"no-such-server\"");
    assert_eq!(ran.code, Some(127));
}
