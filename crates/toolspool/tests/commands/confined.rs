//! Commands where much is forbidden: no sockets, no store, no process table, or no right to kill.

use serde_json::json;
use toolspool_testkit::confine::forbid_sockets;
use toolspool_testkit::{Client, Ran, Sandbox, process, sandbox};

use crate::{Gate, pids, run, start};

const NO_STORE: &str = "/dev/null/store";

/// This command clears its environment, so nothing marks its process as toolspool's.
const SERVER: &str = "echo pid $$; echo ready; exec env -i sleep 600";

fn run_confined(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(forbid_sockets(&mut sandbox.command(arguments)))
}

#[test]
fn without_sockets_a_command_runs_times_out_and_gets_signals() {
    let sandbox = sandbox!();
    for store in ["store", NO_STORE] {
        let run = |arguments: &[&str]| {
            run_confined(&sandbox, &[&["run", "--store", store], arguments].concat())
        };
        assert_eq!(run(&["echo", "hi"]).ok().stdout, "hi\n");
        assert_eq!(run(&["no-such-program"]).code, Some(127));
        assert_eq!(
            run(&["-c", "exec >&- 2>&-; sleep 0.1; exit 3"]).code,
            Some(3)
        );
        assert_eq!(run(&["--timeout", "50ms", "sleep", "600"]).code, Some(124));
        assert!(run(&["seq", "900000"]).stdout.contains("\n900000\n"));

        let interrupt_run = "kill -INT $(ps -o ppid= -p $PPID); exec sleep 600";
        assert_eq!(run(&["-c", interrupt_run]).code, Some(130));
    }
}

#[test]
fn without_sockets_another_process_waits_for_a_command_and_stops_it() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let command = format!("read < gate; {SERVER}");
    let id = run_confined(&sandbox, &["run", "--wait", "0", "-c", &command]).id();

    gate.open();
    let polled = run_confined(&sandbox, &["poll", &id, "--until", "ready\n"]);
    assert!(polled.stdout.contains("matched=true"), "{polled:?}");
    run_confined(&sandbox, &["send", &id, "--eof"]).fails_with("sandbox");

    let stopped = run_confined(&sandbox, &["stop", &id]).ok();
    assert!(stopped.stdout.contains("status=stopped"), "{stopped:?}");
    assert!(!process::is_running(pids(&polled.stdout)[0]));
}

#[test]
fn a_sandbox_gets_no_way_into_a_command_that_runs_outside_it() {
    let sandbox = sandbox!();
    let id = sandbox.run(&["run", "--wait", "0", "bash"]).id();
    let mut send = sandbox.program("bash");
    send.args(["-c", "echo touch escaped | $TOOLSPOOL send last"]);
    Ran::of(forbid_sockets(&mut send)).fails_with("sandbox");

    sandbox.run(&["send", &id, "--eof"]).ok();
    sandbox.run(&["poll", &id, "--wait", "30s"]).ok();
    assert!(!sandbox.root().join("escaped").exists());
}

#[test]
fn without_a_store_another_process_stops_a_command() {
    let sandbox = sandbox!();
    let run = |arguments: &[&str]| sandbox.run(&[&["--store", NO_STORE], arguments].concat());
    let started = run(&["run", "--until", "ready\n", "-c", SERVER]);
    let other = run(&["run", "--until", "ready\n", "-c", SERVER]);
    assert!(started.stdout.contains("can stop it"), "{started:?}");

    let stopped = run(&["stop", &started.id()]).ok();
    assert!(stopped.stdout.contains("status=stopped"), "{stopped:?}");
    assert!(!process::is_running(pids(&started.stdout)[0]));
    assert!(process::is_running(pids(&other.stdout)[0]));

    run(&["stop", &started.id()]).fails_with(NO_STORE);
    run(&["stop", &other.id()]).ok();
}

#[test]
fn a_server_follows_its_own_commands_with_no_socket_and_no_store() {
    let sandbox = sandbox!();
    for store in ["store", NO_STORE] {
        let mut client = Client::connect(forbid_sockets(
            &mut sandbox.command(&["mcp", "--store", store]),
        ));
        let cat = start(&mut client, "echo ready; cat; exit 3");
        let server = start(&mut client, SERVER);

        let echoed = client.call(
            "send_input",
            json!({"id": cat.id(), "text": "one\n", "until": "one\n"}),
        );
        assert!(echoed.body().starts_with("one\n"), "{}", echoed.text);
        let last_input = json!({"id": cat.id(), "text": "two\n", "eof": true, "until": "never"});
        assert_eq!(client.call("send_input", last_input).body(), "two\n");
        let again = client.call("poll_command", json!({"id": cat.id(), "cursor": 0}));
        assert_eq!(again.body(), "ready\none\ntwo\n");
        assert_eq!(again.receipt["exit_code"], 3);

        let poll = client.start_call("poll_command", json!({"id": server.id()}));
        let stopped = client.call("stop_command", json!({"id": server.id()}));
        assert_eq!(stopped.receipt["status"], "stopped");
        assert_eq!(client.finish_call(poll).receipt["status"], "stopped");
        assert!(!process::is_running(pids(&server.text)[0]));
    }
}

#[test]
fn a_server_without_a_store_remembers_its_last_64_commands() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&["--store", NO_STORE]);
    let ended: Vec<_> = (0..65).map(|_| run(&mut client, "echo once")).collect();

    let remembered = client.call("poll_command", json!({"id": ended[1].id(), "cursor": 0}));
    assert_eq!(remembered.body(), "once\n");
    let forgotten = client.call("poll_command", json!({"id": ended[0].id()}));
    forgotten.fails_with(NO_STORE);
}

/// Runs a script in new namespaces, or returns `None` if this machine gives none.
fn in_namespaces(sandbox: &Sandbox, flags: &str, script: &str) -> Option<Ran> {
    if sandbox.script(&format!("unshare {flags} true")).code != Some(0) {
        eprintln!("skipped: this machine does not allow `unshare {flags}`");
        return None;
    }
    let mut unshare = sandbox.program("unshare");
    Some(Ran::of(
        unshare.args(flags.split(' ')).args(["bash", "-c", script]),
    ))
}

#[test]
fn without_a_process_table_a_command_and_its_group_still_get_term() {
    let sandbox = sandbox!();
    // The namespace keeps the `/proc` of its parent, which has other ids for its processes.
    let script = r#"$TOOLSPOOL run --timeout 1s -c '
        (trap "echo child heard; exit" TERM; sleep 600 & wait) &
        trap "wait; exit" TERM; wait'"#;
    let Some(ran) = in_namespaces(&sandbox, "--map-root-user --pid --fork", script) else {
        return;
    };
    assert_eq!(ran.code, Some(124), "{ran:?}");
    assert!(ran.stdout.contains("child heard"), "{ran:?}");
}

#[test]
fn a_stop_fails_and_names_a_process_that_it_may_not_kill() {
    let sandbox = sandbox!();
    // toolspool keeps the right to change its user, as `sudo` has it, and loses the right to kill.
    let script = r#"
        weak() { setpriv --bounding-set=-kill --inh-caps=-kill $TOOLSPOOL "$@"; }
        weak run --until ready -c 'setpriv --reuid 54321 sh -c "echo pid \$\$; echo ready; exec sleep 50" & wait'
        weak stop last; echo "stop exited with $?""#;
    let Some(ran) = in_namespaces(&sandbox, "--pid --fork --mount-proc", script) else {
        return;
    };
    let survivor = pids(&ran.stdout)[0];
    for words in [
        "survivors=1",
        &format!("pid {survivor} was left running"),
        "stop exited with 1",
    ] {
        assert!(ran.stdout.contains(words), "{ran:?}");
    }
}
