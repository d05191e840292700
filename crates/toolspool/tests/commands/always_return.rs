//! Commands always return, and leave nothing behind that they should not.

use serde_json::json;
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Client, sandbox, wait};

use crate::{Gate, pids, run, start};

/// Runs a program in a session of its own. macOS has no `setsid`.
const SETSID: &str = if cfg!(target_os = "linux") {
    "setsid"
} else {
    "perl -MPOSIX -e 'setsid; exec @ARGV'"
};

/// A shell with a plain child, one that has left the session, one that ignores TERM, and an orphan.
fn stubborn_tree() -> String {
    format!(
        r#"
    echo pid $$; sleep 600 & echo pid $!
    read away < <({SETSID} sh -c 'echo $$; exec sleep 600' 2>/dev/null); echo pid $away
    read deaf < <(sh -c 'trap "" TERM; echo $$; exec sleep 600'); echo pid $deaf
    (sleep 600 & echo pid $!)
    echo ready; wait"#
    )
}

#[test]
fn a_reader_of_standard_input_sees_its_end_and_not_the_protocol() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let cat = client.start_call("run_command", json!({"command": "cat; echo end"}));
    assert_eq!(run(&mut client, "echo next").body(), "next\n");
    assert_eq!(client.finish_call(cat).body(), "end\n");
}

#[test]
fn pagers_editors_and_prompts_are_off() {
    let sandbox = sandbox!();
    let mut server = sandbox.command(&["mcp"]);
    server.envs([("PAGER", "less"), ("EDITOR", "vi")]);
    let mut client = Client::connect(&mut server);

    let prompt = run(&mut client, "read password < /dev/tty");
    assert!(prompt.body().contains("/dev/tty"), "{}", prompt.text);
    assert_eq!(prompt.receipt["exit_code"], 1);

    let git =
        "git init -q . && git -c user.name=a -c user.email=a@example.com commit --allow-empty";
    assert!(run(&mut client, git).body().contains("editor"));

    let variables = "echo $PAGER $GIT_TERMINAL_PROMPT $PYTHONUNBUFFERED";
    assert_eq!(run(&mut client, variables).body(), "cat 0 1\n");
}

#[test]
fn a_background_child_does_not_hold_the_answer_and_can_be_polled() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let mut gate = Gate::new(&sandbox);
    let now = run(&mut client, "(read < gate; echo later) & echo now");
    assert_eq!(now.receipt["status"], "exited");
    assert_eq!(now.receipt["exit_code"], 0);
    assert!(now.body().starts_with("now\n["), "{}", now.text);
    assert!(now.body().contains("still runs"), "{}", now.text);

    gate.open();
    let later = client.call("poll_command", json!({"id": now.id()}));
    assert_eq!(later.body(), "later\n");
    assert_eq!(later.receipt["exit_code"], 0);
}

#[test]
fn stopping_ends_the_background_and_keeps_the_exit_status() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let command = "sleep 600 >/dev/null 2>&1 & echo pid $!; exit 3";
    let started = run(&mut client, command);

    let stopped = client.call("stop_command", json!({"id": started.id()}));
    assert_eq!(stopped.receipt["status"], "exited");
    assert_eq!(stopped.receipt["exit_code"], 3);
    assert!(!process::is_running(pids(&started.text)[0]));
}

#[test]
fn stop_and_timeout_end_the_whole_tree() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let arguments = json!({"command": stubborn_tree(), "timeout_ms": 1500});
    let call_with_timeout = client.start_call("run_command", arguments);
    let started = start(&mut client, &stubborn_tree());

    let stopped = client.call("stop_command", json!({"id": started.id()}));
    assert_eq!(stopped.receipt["status"], "stopped");
    let timed_out = client.finish_call(call_with_timeout);
    assert_eq!(timed_out.receipt["status"], "timed_out");

    for tree in [pids(&started.text), pids(&timed_out.text)] {
        let running: Vec<bool> = tree.into_iter().map(process::is_running).collect();
        assert_eq!(running, [false; 5]);
    }
}

#[test]
fn output_is_still_drained_during_the_grace_period() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let command = "trap 'seq 100000; exit 7' TERM; echo ready; read";
    let started = start(&mut client, command);

    let stopped = client.call("stop_command", json!({"id": started.id()}));
    assert_eq!(stopped.receipt["status"], "stopped");
    assert_eq!(stopped.receipt["exit_code"], 7);
    assert!(sandbox.original(started.id()).ends_with(b"\n100000\n"));
}

#[test]
fn a_daemon_is_released() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let built = run(
        &mut client,
        &format!(
            "read pid < <({SETSID} sh -c 'echo $$; exec sleep 600 >/dev/null 2>&1'); echo pid $pid"
        ),
    );
    let daemon = pids(&built.text)[0];
    assert!(!built.text.contains("still runs"), "{}", built.text);

    // The daemon must outlive both a later command and the server.
    let later = start(&mut client, "echo pid $PPID; echo ready; read");
    client.call("stop_command", json!({"id": built.id()}));
    drop(client);
    assert!(process::ends(pids(&later.text)[0]));
    assert!(process::is_running(daemon));
    process::signal(daemon, Signal::KILL);
}

#[test]
fn input_that_is_not_read_times_out_while_other_calls_go_on() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let sleeper = start(&mut client, "echo ready; sleep 600");
    let arguments = json!({"id": sleeper.id(), "text": "x".repeat(1 << 20), "wait_ms": 3000});
    let send = client.start_call("send_input", arguments);

    let polled = client.call("poll_command", json!({"id": sleeper.id(), "wait_ms": 0}));
    assert_eq!(polled.receipt["status"], "running");
    assert_eq!(run(&mut client, "echo other").body(), "other\n");
    assert!(client.unread.is_empty());

    client.finish_call(send).fails_with("not reading");
}

#[test]
fn commands_end_with_the_server_and_stay_readable() {
    for signal in [
        None,
        Some(Signal::INT),
        Some(Signal::TERM),
        Some(Signal::KILL),
    ] {
        let sandbox = sandbox!();
        let mut client = sandbox.mcp(&[]);
        let command = format!("echo pid $PPID; {SETSID} sleep 600 & echo pid $!; echo ready; wait");
        let started = start(&mut client, &command);
        client.start_call("poll_command", json!({"id": started.id()}));

        match signal {
            Some(signal) => process::signal(client.server.id(), signal),
            None => client.server.stdin = None,
        }
        assert!(process::ends(client.server.id()), "{signal:?}");
        for pid in pids(&started.text) {
            assert!(process::ends(pid), "{signal:?}");
        }

        let read = sandbox.run(&["read", started.id()]).ok();
        assert!(read.stdout.contains("status=stopped"), "{read:?}");
        assert!(read.stdout.ends_with("ready\n"), "{read:?}");
    }
}

#[test]
fn a_killed_supervisor_leaves_a_lost_command_for_the_next_process_to_end() {
    let sandbox = sandbox!();
    let command = format!("echo pid $PPID; {}", stubborn_tree());
    let id = sandbox.run(&["run", "--wait", "0", "-c", &command]).id();
    let polled = sandbox.run(&["poll", &id, "--cursor", "0", "--until", "ready"]);
    let mut tree = pids(&polled.stdout);
    let supervisor = tree.remove(0);

    process::signal(supervisor, Signal::KILL);
    assert!(process::ends(supervisor));
    assert!(tree.iter().all(|&pid| process::is_running(pid)));

    assert!(sandbox.run(&["list"]).stdout.contains("status=lost"));
    assert!(tree.iter().all(|&pid| process::ends(pid)));
    assert!(sandbox.original(&id).ends_with(b"ready\n"));
    sandbox.run(&["verify"]).ok();
}

#[test]
fn a_wait_ends_when_the_supervisor_is_killed() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let lost = run(
        &mut client,
        "echo pid $$; read < <(sleep 0.2); kill -KILL $PPID; exec env -i sleep 600",
    );
    assert_eq!(lost.receipt["status"], "lost");
    assert!(process::ends(pids(&lost.text)[0]));
    assert_eq!(run(&mut client, "echo again").body(), "again\n");
}

#[test]
fn recovery_spares_a_stranger_that_has_the_recorded_process_id() {
    let sandbox = sandbox!();
    let id = sandbox.run(&["run", "--json", "true"]).id();
    let mut stranger = sandbox
        .program("sh")
        .args(["-c", &format!("exec {SETSID} sleep 600")])
        .spawn()
        .unwrap();
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();
    let reopen =
        "UPDATE results SET open = 1, run = replace(run, 'exited', 'running'), leader = ?1";
    ledger
        .execute(reopen, [format!("{} an earlier birth", stranger.id())])
        .unwrap();

    assert!(sandbox.run(&["poll", &id]).stdout.contains("status=lost"));
    assert!(process::is_running(stranger.id()));
    stranger.kill().unwrap();
    wait::for_exit(&mut stranger);
}

#[test]
fn a_server_that_left_64_commands_running_is_refused_another_and_nobody_else_is() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let sleep = json!({"argv": ["sleep", "600"], "wait_ms": 0});
    let running: Vec<_> = (0..64)
        .map(|_| client.call("run_command", sleep.clone()))
        .collect();

    let refused = run(&mut client, "touch ran").fails_with("64 commands");
    for command in &running {
        assert!(refused.text.contains(command.id()));
    }
    assert!(refused.text.len() < 10_000);
    assert!(!sandbox.root().join("ran").exists());

    assert_eq!(sandbox.run(&["run", "echo", "free"]).ok().stdout, "free\n");
    assert_eq!(run(&mut sandbox.mcp(&[]), "echo free").body(), "free\n");

    let brief = client.call("run_command", json!({"command": "true", "budget": 1024}));
    assert!(brief.text.len() <= 1024);

    client.call("stop_command", json!({"id": running[0].id()}));
    assert_eq!(run(&mut client, "echo room").body(), "room\n");
}
