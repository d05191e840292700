//! Many commands at once: in the foreground, and under a server that has neither sockets nor a store.

use serde_json::json;
use toolspool_testkit::Client;
use toolspool_testkit::confine::forbid_sockets;

use crate::check::Options;
use crate::ledger::assert_verifies;
use crate::tree;

/// The server may leave this many commands running.
const MAX_LEFT_RUNNING: usize = 64;

/// Runs many `run`s, none of which ends before all have started.
pub fn awaited(options: &Options) -> String {
    let sandbox = options.sandbox();
    let count = options.short_or_full(80, 300);
    let script = format!(
        "mkfifo arrived gate; exec 3<>arrived 4<>gate
        for i in $(seq {count}); do $TOOLSPOOL run -c 'echo >&3; read <&4; echo ran' 2>/dev/null & done
        for i in $(seq {count}); do read <&3; done
        for i in $(seq {count}); do echo >&4; done
        wait"
    );
    assert_eq!(sandbox.script(&script).ok().stdout, "ran\n".repeat(count));

    tree::assert_no_descendants();
    assert_verifies(&sandbox);
    format!("{count} commands ran at once in the foreground")
}

/// Fills a server with commands, and then ends half of them by their input and stops the rest, all at once.
pub fn confined(options: &Options) -> String {
    let sandbox = options.sandbox();
    let rounds = options.short_or_full(1, 10);
    for store in ["store", "/dev/null/store"] {
        let mut client = Client::connect(forbid_sockets(
            &mut sandbox.command(&["mcp", "--store", store]),
        ));
        for _ in 0..rounds {
            fill_and_empty(&mut client);
        }
    }

    tree::assert_no_descendants();
    assert_verifies(&sandbox);
    let count = rounds * MAX_LEFT_RUNNING;
    format!(
        "{count} commands were fed or stopped with no sockets, and as many with no store either"
    )
}

fn fill_and_empty(client: &mut Client) {
    let cat = json!({"argv": ["cat"], "stdin": true, "wait_ms": 0});
    let cats: Vec<_> = (0..MAX_LEFT_RUNNING)
        .map(|_| client.call("run_command", cat.clone()))
        .collect();
    let refusal = client.call("run_command", cat).fails_with("64 commands");
    assert!(refusal.text.contains(cats[0].id()));

    let mut calls = Vec::new();
    for pair in cats.chunks(2) {
        let input =
            json!({"id": pair[0].id(), "text": pair[0].id(), "eof": true, "until": "never"});
        let send = client.start_call("send_input", input);
        let stop = client.start_call("stop_command", json!({"id": pair[1].id()}));
        calls.push((send, stop));
    }
    for (send, stop) in calls {
        let fed = client.finish_call(send);
        assert!(fed.body().starts_with(fed.id()), "{}", fed.text);
        let stopped = client.finish_call(stop);
        assert_eq!(stopped.receipt["status"], "stopped", "{}", stopped.text);
    }
}
