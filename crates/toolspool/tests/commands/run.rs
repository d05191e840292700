//! `toolspool run`: its output, its exit code, its signals, and a store that fails it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, WaitOptions, waitpid};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Ran, Sandbox, sandbox, wait};

use crate::{BUDGET, Gate, pids};

#[test]
fn output_that_fits_passes_byte_for_byte() {
    let sandbox = sandbox!();
    let command = r"printf 'a\r\n\033[1mb\377'; printf err >&2; exit 3";
    let ran = sandbox.run(&["run", "-c", command]);
    assert_eq!(ran.bytes, b"a\r\n\x1b[1mb\xff");
    assert_eq!(ran.stderr, "err");
    assert_eq!(ran.code, Some(3));

    let mut command = sandbox.command(&["run", "--budget", "1k", "--"]);
    let full = Ran::of(command.args(["head", "-c", "1024", "/dev/zero"])).ok();
    assert_eq!(full.bytes, [0; 1024]);
    assert_eq!(full.stderr, "");

    let empty = sandbox.run(&["run", "true"]).ok();
    assert_eq!(empty.stdout, "");
    assert_eq!(empty.stderr, "");
}

#[test]
fn longer_output_is_a_view_with_a_warning_and_a_call_that_works() {
    let sandbox = sandbox!();
    for (budget, max_bytes) in [("1KiB", 1024), ("24KiB", BUDGET)] {
        let mut command = sandbox.command(&["run", "--store", "it's here", "--budget", budget]);
        let ran = Ran::of(command.args(["seq", "100000"])).ok();
        let both_streams = ran.stdout.clone() + &ran.stderr;
        assert!(both_streams.len() <= max_bytes);
        assert!(both_streams.lines().count() < 2000);
        assert!(ran.stdout.contains("stdout_bytes=588895"));
        assert!(ran.stdout.contains("\n100000\n"));
        assert_eq!(ran.stderr.lines().count(), 1);

        let (_, end_of_note) = ran.stdout.rsplit_once("toolspool read").unwrap();
        let arguments = end_of_note.trim_end().trim_end_matches(']');
        let page = sandbox.script(&format!("$TOOLSPOOL read {arguments}")).ok();
        assert!(page.stdout.contains("next_offset="));
    }
}

#[test]
fn it_exits_as_a_shell_would() {
    let sandbox = sandbox!();
    assert_eq!(sandbox.run(&["run", "-c", "kill -SEGV $$"]).code, Some(139));

    sandbox.write("plain", "");
    let not_executable = sandbox.run(&["run", "./plain"]);
    assert_eq!(not_executable.code, Some(126));
    not_executable.fails_with("Permission denied");

    let missing = sandbox.run(&["run", "no-such-program"]);
    assert_eq!(missing.code, Some(127));
    missing.fails_with("not found");

    sandbox.write("crlf", "#!/bin/sh\r\necho hi\r\n");
    let crlf = sandbox.script("chmod +x crlf; $TOOLSPOOL run ./crlf");
    assert_eq!(crlf.code, Some(127));
    crlf.fails_with("its interpreter was not found");

    let late = sandbox.run(&["run", "--json", "--timeout", "100ms", "sleep", "600"]);
    assert_eq!(late.code, Some(124));
    assert_eq!(late.json()["receipt"]["status"], "timed_out");

    assert_eq!(sandbox.run(&["run"]).fails_with("required").code, Some(2));
}

/// Starts `run`, and waits until its command reaches the placeholder `READY`, which prints `ready`.
fn foreground(sandbox: &Sandbox, command: &str) -> Child {
    sandbox.script("mkfifo started").ok();
    let command = command.replace("READY", "echo ready; echo > started");
    let mut run = sandbox.command(&["run", "-c", &command]);
    run.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = run.spawn().unwrap();

    let started = sandbox.root().join("started");
    wait::for_call("starting the command", || std::fs::read(started)).unwrap();
    child
}

#[test]
fn a_signal_is_passed_on_and_brings_the_view_so_far() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let sandbox = sandbox!();
        let child = foreground(&sandbox, "seq 50000; READY; exec sleep 600");
        process::signal(child.id(), signal);
        let ran = Ran::from(wait::for_output(child));
        assert_eq!(ran.code, Some(code), "{ran:?}");
        assert!(ran.stdout.contains("50000\nready\n"), "{ran:?}");
    }
}

#[test]
fn a_command_that_outlasts_a_signal_is_shown_at_once_and_awaited() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let mut child = foreground(
        &sandbox,
        "trap '' TERM; READY; read < gate; echo cleaned up; exit 5",
    );
    process::signal(child.id(), Signal::TERM);
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let rest = wait::for_call("reading the output", move || {
        assert!(stdout.by_ref().lines().any(|line| line.unwrap() == "ready"));
        gate.open();
        std::io::read_to_string(stdout).unwrap()
    });
    assert!(rest.ends_with("\ncleaned up\n"));
    assert_eq!(wait::for_exit(&mut child).code(), Some(5));
}

#[test]
fn a_long_command_announces_its_id_and_ends_with_a_killed_run() {
    let sandbox = sandbox!();
    let mut child = foreground(&sandbox, "echo pid $$; READY; exec sleep 600");
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let announcement = wait::for_call("reading the id", move || log.next().unwrap().unwrap());
    let (_, id) = announcement.split_once("id=").unwrap();
    let original = String::from_utf8(sandbox.original(id)).unwrap();

    child.kill().unwrap();
    wait::for_exit(&mut child);
    assert!(process::ends(pids(&original)[0]));
}

#[test]
fn a_background_child_outlives_run_and_is_announced() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let command = "(read < gate; echo later) & echo now";
    let ran = sandbox.run(&["run", "-c", command]).ok();
    assert_eq!(ran.stdout, "now\n", "{ran:?}");
    assert!(ran.stderr.contains("still runs"), "{ran:?}");

    gate.open();
    let polled = sandbox.run(&["poll", "last", "--wait", "30s"]).ok();
    assert!(polled.stdout.ends_with("cursor=10\nlater\n"));
}

#[test]
fn without_a_store_the_command_still_runs() {
    let sandbox = sandbox!();
    sandbox.write("file", "");
    let run =
        |arguments: &[&str]| sandbox.run(&[&["run", "--store", "file/store"], arguments].concat());
    assert_eq!(run(&["echo", "hi"]).ok().stdout, "hi\n");
    assert_eq!(run(&["--json", "true"]).json()["receipt"]["kept"], false);

    let long = run(&["-c", "seq 900000; exit 3"]);
    assert_eq!(long.code, Some(3));
    assert!(long.stdout.contains("stdout_bytes=6188895"));
    assert!(long.stdout.contains("\n900000\n"));
    assert!(long.stdout.contains("not kept"), "{long:?}");
    assert!(long.stdout.contains("Not a directory"), "{long:?}");

    let viewed = sandbox.script("seq 99999 | $TOOLSPOOL view --store file/store");
    assert!(viewed.ok().stdout.contains("not kept"));
    sandbox
        .run(&["list", "--store", "file/store"])
        .fails_with("Not a directory");
}

#[test]
fn a_disk_that_fills_costs_neither_the_command_nor_its_end() {
    let sandbox = sandbox!();
    let script = "ulimit -f 1024; $TOOLSPOOL run -c 'seq 900000; echo the end'";
    let ran = sandbox.script(script).ok();
    for words in [
        "stdout_bytes=6188903",
        "\nthe end\n",
        "not kept",
        "File too large",
    ] {
        assert!(ran.stdout.contains(words), "{}", ran.stdout);
    }

    let page = sandbox.run(&["read", &ran.id(), "--lines", "7-7"]).ok();
    assert!(page.stdout.contains("unkept_bytes="));
    let raw = sandbox.run(&["read", &ran.id(), "--raw"]);
    assert_eq!(raw.bytes.len(), 1 << 20);
    raw.fails_with("only the first");
    sandbox.run(&["verify"]).ok();

    let viewed = sandbox.script("ulimit -f 1024; seq 900000 | $TOOLSPOOL view");
    assert!(viewed.ok().stdout.contains("File too large"));
}

#[test]
fn a_really_full_disk_keeps_the_outcome_and_can_be_freed() {
    let sandbox = sandbox!();
    if sandbox.script("unshare --map-root-user --mount true").code != Some(0) {
        eprintln!("skipped: this machine gives no mount namespace for a small disk");
        return;
    }

    let script = r#"
        mkdir store && mount -t tmpfs -o size=8m tmpfs store || exit
        $TOOLSPOOL run -c 'seq 2000000; echo the end; exit 3' > first; echo $?
        $TOOLSPOOL poll last > second; echo $?
        $TOOLSPOOL purge --all; $TOOLSPOOL run --json seq 100000 > third"#;
    let mut unshare = sandbox.program("unshare");
    let ran = Ran::of(unshare.args(["--map-root-user", "--mount", "bash", "-c", script]));
    assert!(ran.stdout.starts_with("3\n3\nremoved 1 results"), "{ran:?}");

    let read = |name| std::fs::read_to_string(sandbox.root().join(name)).unwrap();
    let first = read("first");
    assert!(first.contains("stdout_bytes=14888904"), "{first}");
    assert!(first.contains("\nthe end\n"), "{first}");
    assert!(first.contains("the disk is full"), "{first}");

    let second = read("second");
    assert!(second.contains("from=14888904"), "{second}");
    assert!(second.contains("the disk is full"), "{second}");

    let third = read("third");
    assert!(!third.contains("not kept"), "{third}");
}

#[test]
fn a_view_that_a_signal_brings_forward_shares_the_budget_with_the_last() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let command = "trap '' TERM; seq 90000; READY; read < gate; seq 90000";
    let mut child = foreground(&sandbox, command);
    process::signal(child.id(), Signal::TERM);

    // The first byte shows that the early view has been made.
    let mut stdout = child.stdout.take().unwrap();
    child.stdout = wait::for_call("reading the first view", move || {
        stdout.read_exact(&mut [0]).unwrap();
        Some(stdout)
    });
    gate.open();

    let ran = Ran::from(wait::for_output(child));
    assert_eq!(ran.stdout.matches("\n90000\n").count(), 2);
    let both_streams = ran.stdout + &ran.stderr;
    assert!(both_streams.lines().count() < 2000);
}

#[test]
fn suspending_run_suspends_the_command() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let child = foreground(&sandbox, "READY; read < gate");
    process::signal(child.id(), Signal::TSTP);
    let run = Pid::from_child(&child);
    let wait_until_suspended = move || waitpid(Some(run), WaitOptions::UNTRACED);
    wait::for_call("suspending `run`", wait_until_suspended).unwrap();

    // A command that was not suspended would now end.
    gate.open();
    let polled = sandbox.run(&["poll", "last", "--wait", "200ms"]);
    assert!(polled.stdout.contains("status=running"));

    process::signal(child.id(), Signal::CONT);
    Ran::from(wait::for_output(child)).ok();
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = sandbox!();
    sandbox.run(&["run", "seq", "900000"]).ok();
    let ran = sandbox
        .script("set -o pipefail; $TOOLSPOOL read last --raw | head -n 1")
        .ok();
    assert_eq!(ran.stdout, "1\n");
    assert_eq!(ran.stderr, "");
}

#[test]
fn help_says_where_run_goes_and_shells_get_completions() {
    let sandbox = sandbox!();
    let help = sandbox.run(&["run", "--help"]).ok();
    assert!(help.stdout.contains("never inside one"));

    let script = "source <($TOOLSPOOL completions bash) && complete -p toolspool";
    assert!(sandbox.script(script).ok().stdout.contains("_toolspool"));
}

#[test]
fn streams_that_go_to_one_place_keep_their_order() {
    let sandbox = sandbox!();
    let count = "for n in $(seq 200); do echo $n; echo -$n >&2; done";
    let expected: String = (1..=200).map(|n| format!("{n}\n-{n}\n")).collect();
    let merged = sandbox.script(&format!("$TOOLSPOOL run -c '{count}' 2>&1"));
    assert_eq!(merged.ok().stdout, expected);

    let stderr = sandbox.run(&["read", "last", "--stream", "stderr"]);
    assert!(stderr.stdout.contains("counts as stdout"), "{stderr:?}");
}

#[test]
fn json_keeps_the_streams_apart_wherever_it_goes() {
    let sandbox = sandbox!();
    let script = "$TOOLSPOOL run --json -c 'echo one; echo two >&2' 2>&1";
    sandbox.script(script).ok();

    let stderr = sandbox.run(&["read", "last", "--raw", "--stream", "stderr"]);
    assert_eq!(stderr.stdout, "two\n");
}

#[test]
fn stop_last_does_not_succeed_while_an_earlier_command_runs_on() {
    let sandbox = sandbox!();
    let id = sandbox.run(&["run", "--wait", "0", "sleep", "600"]).id();
    sandbox.run(&["run", "true"]).ok();

    let refused = sandbox.run(&["stop", "last"]);
    sandbox.run(&["stop", &id]).ok();
    refused.fails_with(&format!("id={id} status=running"));
    sandbox.run(&["stop", "last"]).ok();
}

#[test]
fn until_returns_at_a_match_and_leaves_the_command_running() {
    let sandbox = sandbox!();
    let server = "echo starting; echo Listening; exec sleep 600";
    let started = sandbox.run(&["run", "--until", "^Listening\n", "-c", server]);
    assert_eq!(started.code, Some(75));
    let ending = "matched=true\nstarting\nListening\n";
    assert!(started.stdout.ends_with(ending), "{started:?}");
    sandbox.run(&["stop", "last"]).ok();

    let late = sandbox.run(&["run", "--until", "never", "--wait", "50ms", "sleep", "600"]);
    assert!(late.stdout.contains("matched=false"), "{late:?}");
    sandbox.run(&["stop", &late.id()]).ok();

    let ended = sandbox.run(&["run", "--until", "never", "-c", "echo over; exit 3"]);
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(3), "over\n"));
}

#[test]
fn blocked_and_ignored_signals_of_the_caller_do_no_harm() {
    let sandbox = sandbox!();
    let with_hostile_signals = |arguments: &[&str]| {
        let mut command = sandbox.command(arguments);
        let inherit = || {
            // SAFETY: both calls are async-signal-safe, and `sigfillset` initialises the set.
            unsafe {
                let mut all = std::mem::zeroed();
                libc::sigfillset(&mut all);
                libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
            }
            Ok(())
        };
        // SAFETY: the function neither allocates nor takes a lock.
        Ran::of(unsafe { command.pre_exec(inherit) })
    };

    // With its streams closed, only SIGCHLD tells of this command's end.
    let silent = with_hostile_signals(&["run", "-c", "exec >&- 2>&-; sleep 0.1; exit 3"]);
    assert_eq!(silent.code, Some(3));
    let late = with_hostile_signals(&["run", "--timeout", "50ms", "sleep", "600"]);
    assert!(late.stdout.contains("signal=15"), "{late:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn an_answer_that_cannot_be_printed_moves_no_cursor() {
    let sandbox = sandbox!();
    for subcommand in [
        "run --until news -c 'echo news; exec sleep 600'",
        "poll last",
        "stop last",
        "list",
    ] {
        let script = format!("$TOOLSPOOL {subcommand} > /dev/full");
        sandbox.script(&script).fails_with("No space left");
    }
    let polled = sandbox.run(&["poll", "last"]);
    assert!(polled.stdout.ends_with("\nnews\n"), "{polled:?}");
}

#[test]
fn a_hundred_commands_that_are_awaited_run_at_once() {
    let sandbox = sandbox!();
    // No command ends before all have started.
    let script = r#"mkfifo arrived gate; exec 3<>arrived 4<>gate
        for i in {1..100}; do $TOOLSPOOL run -c 'echo >&3; read <&4; echo ran' 2>/dev/null & done
        for i in {1..100}; do read <&3; done
        for i in {1..100}; do echo >&4; done
        wait"#;
    assert_eq!(sandbox.script(script).ok().stdout, "ran\n".repeat(100));
}
