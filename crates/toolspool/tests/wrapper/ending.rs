//! When either side ends, so does the other, and no child is left.

use std::io::Write;

use serde_json::json;
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Client, Sandbox, Timed, sandbox, wait};

use crate::pair::{Pair, fails_with};

/// Wraps a server that ignores TERM, starts a child and an orphan in a new session, and runs `then`.
/// The process ids are those of the child, the orphan and the server, in that order.
fn wrap_stubborn_server(sandbox: &Sandbox, then: &str) -> (Client, Vec<u32>) {
    let script = format!(
        "trap '' TERM; sleep 600 & echo $!; (setsid sh -c 'echo $$; exec sleep 600' &) | head -1; echo $$; {then}"
    );
    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "--", "sh", "-c", &script]));
    let pids = (0..3)
        .map(|_| client.read_line().unwrap().trim().parse().unwrap())
        .collect();
    (client, pids)
}

fn assert_exits_with_nothing_left(mut client: Client, pids: &[u32], code: i32) {
    assert!(process::ends(client.server.id()));
    assert_eq!(wait::for_exit(&mut client.server).code(), Some(code));
    assert!(!pids.iter().any(|&pid| process::is_running(pid)));
}

#[test]
fn the_end_of_input_ends_the_tree() {
    let sandbox = sandbox!();
    let (mut client, pids) = wrap_stubborn_server(&sandbox, "wait");
    client.server.stdin = None;
    assert_exits_with_nothing_left(client, &pids, 0);
}

#[test]
fn the_end_of_input_is_noticed_behind_input_that_the_server_never_reads() {
    let sandbox = sandbox!();
    let (mut client, pids) = wrap_stubborn_server(&sandbox, "wait");
    let line = "x".repeat(1 << 20) + "\n";
    let mut input = Timed::new("the wrapper's input", client.server.stdin.take().unwrap());
    input.write_all(line.as_bytes()).unwrap();
    drop(input);
    assert_exits_with_nothing_left(client, &pids, 0);
}

#[test]
fn a_signal_ends_the_tree() {
    let sandbox = sandbox!();
    let (client, pids) = wrap_stubborn_server(&sandbox, "wait");
    process::signal(client.server.id(), Signal::TERM);
    assert_exits_with_nothing_left(client, &pids, 143);
}

#[test]
fn a_killed_wrapper_leaves_nothing() {
    let sandbox = sandbox!();
    let (client, mut pids) = wrap_stubborn_server(&sandbox, "wait");
    let parent_of_server = process::parent(pids[2]);
    pids.push(parent_of_server);
    process::signal(client.server.id(), Signal::KILL);
    assert!(pids.into_iter().all(process::ends));
}

#[test]
fn the_servers_death_ends_what_it_started() {
    let sandbox = sandbox!();
    let (mut client, pids) = wrap_stubborn_server(&sandbox, "read call; kill -KILL $$");
    let response = client.request("tools/call", json!({"name": "t"}));
    fails_with(&response, "exit code 137");
    assert_exits_with_nothing_left(client, &pids, 137);
}

#[test]
fn a_server_that_closes_its_output_is_ended() {
    let sandbox = sandbox!();
    let server = "read call; exec sleep 600 >&-";
    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "sh", "-c", server]));
    fails_with(&client.request("ping", json!({})), "before it answered");
}

#[test]
fn a_crash_fails_the_calls_in_flight_and_no_others() {
    let mut pair = Pair::new(&[]);
    for id in ["1", r#""two""#, "3"] {
        let call = format!(r#"{{"id":{id},"method":"tools/call","params":{{"name":"t"}}}}"#);
        pair.passes_to_server(&call);
    }
    pair.passes_to_server(r#"{"method":"notifications/cancelled","params":{"requestId":3}}"#);

    let unfinished = r#"{"id":1,"result":{"content":[{"type":"text","text":"half a mess"#;
    pair.server.write(unfinished);
    pair.server.output = None;

    fails_with(&pair.client.response(1), "exit code 3");
    let second = pair.client.next_where(|message| message["id"] == "two");
    fails_with(&second, "exit code 3");
    assert_eq!(pair.client.read_line(), None);
    assert!(pair.client.unread.is_empty());
    assert_eq!(wait::for_exit(&mut pair.client.server).code(), Some(3));
}

#[test]
fn a_server_may_answer_after_the_input_has_ended() {
    let server = r#"cat >/dev/null; printf '{"id":1,"result":{}}'"#;
    let ping = "{\"id\":1,\"method\":\"ping\"}\n";
    let ran = sandbox!()
        .run_with_input(&["wrap", "--", "sh", "-c", server], ping)
        .ok();
    assert_eq!(ran.stdout, "{\"id\":1,\"result\":{}}\n");
}

#[test]
fn a_client_that_stops_reading_ends_the_server() {
    let ran = sandbox!()
        .script(r#"mkfifo in; "$TOOLSPOOL" wrap -- yes '{}' <>in | head -1"#)
        .ok();
    assert_eq!(ran.stdout, "{}\n");
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_server_that_cannot_start_is_named() {
    let ran = sandbox!()
        .run(&["wrap", "--", "no-such-server"])
        .fails_with("cannot start the server \"no-such-server\"");
    assert_eq!(ran.code, Some(127));
}
