//! Which command a name stands for: `last`, and the start of an id.

use serde_json::json;
use toolspool_testkit::{Sandbox, sandbox};

use crate::{run, start};

fn start_sleeper(sandbox: &Sandbox) -> String {
    sandbox.run(&["run", "--wait", "0", "sleep", "600"]).id()
}

#[test]
fn last_is_not_stopped_or_sent_to_if_another_command_ran_beside_it() {
    let sandbox = sandbox!();
    let mine = start_sleeper(&sandbox);
    let theirs = start_sleeper(&sandbox);
    let assert_refused = || {
        for subcommand in ["stop", "send"] {
            let refused = sandbox.run(&[subcommand, "last"]).fails_with("give the id");
            refused.fails_with(&mine).fails_with(&theirs);
        }
        assert_eq!(sandbox.run(&["poll", "last"]).code, Some(75));
    };
    assert_refused();

    // Whoever started the first may not know that it has ended.
    sandbox.run(&["stop", &mine]).ok();
    assert_refused();
    sandbox.run(&["stop", &theirs]).ok();

    let elsewhere = sandbox
        .script("mkdir sub; cd sub; $TOOLSPOOL run --wait 0 sleep 600")
        .id();
    let alone = start_sleeper(&sandbox);
    assert_eq!(sandbox.run(&["stop", "last"]).ok().id(), alone);
    sandbox.run(&["stop", &elsewhere]).ok();
}

#[test]
fn last_is_not_stopped_if_a_server_started_it() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let theirs = start(&mut client, "echo ready; read");
    sandbox.run(&["stop", "last"]).fails_with(theirs.id());
    sandbox.run(&["stop", theirs.id()]).ok();
}

#[test]
fn every_tool_takes_the_start_of_an_id() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cat = start(&mut client, "echo ready; cat");
    let prefix = &cat.id()[..3];
    for (tool, arguments) in [
        ("poll_command", json!({"id": prefix, "wait_ms": 0})),
        ("send_input", json!({"id": prefix, "wait_ms": 0})),
        ("read_result", json!({"id": prefix})),
        ("stop_command", json!({"id": prefix})),
    ] {
        assert_eq!(client.call(tool, arguments).id(), cat.id());
    }
}

#[test]
fn a_start_that_can_be_guessed_finds_no_result_of_another_agent() {
    let sandbox = sandbox!();
    let secret = run(&mut sandbox.mcp(&[]), "echo secret");
    let mut client = sandbox.mcp(&[]);
    for length in [0, 1, 7] {
        let guess = json!({"id": secret.id()[..length]});
        client.call("read_result", guess).fails_with("unknown id");
    }
    let read = client.call("read_result", json!({"id": secret.id()[..8]}));
    assert_eq!(read.body(), "secret\n");
}
