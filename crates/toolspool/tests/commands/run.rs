use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Ran, Sandbox, sandbox, wait};

use crate::{BUDGET, Gate, pids};

#[test]
fn output_that_fits_passes_byte_for_byte() {
    let sandbox = sandbox!();
    let ran = sandbox.run(&[
        "run",
        "-c",
        r"printf 'a\r\n\033[1mb\377'; printf err >&2; exit 3",
    ]);
    assert_eq!(
        (&ran.bytes[..], &*ran.stderr, ran.code),
        (&b"a\r\n\x1b[1mb\xff"[..], "err", Some(3))
    );
    let full = sandbox
        .run(&[
            "run",
            "--budget",
            "1k",
            "--",
            "head",
            "-c",
            "1024",
            "/dev/zero",
        ])
        .ok();
    assert_eq!((full.bytes, &*full.stderr), (vec![0; 1024], ""));
    let empty = sandbox.run(&["run", "true"]).ok();
    assert_eq!((&*empty.stdout, &*empty.stderr), ("", ""));
}

#[test]
fn longer_output_is_a_view_with_a_warning_and_a_call_that_works() {
    let sandbox = sandbox!();
    for (budget, bytes) in [("1KiB", 1024), ("24KiB", BUDGET)] {
        let ran = sandbox
            .run(&[
                "run",
                "--store",
                "it's here",
                "--budget",
                budget,
                "seq",
                "100000",
            ])
            .ok();
        assert!(
            ran.stdout.len() + ran.stderr.len() <= bytes
                && (ran.stdout.clone() + &ran.stderr).lines().count() < 2000
        );
        assert!(ran.stdout.contains("stdout_bytes=588895") && ran.stdout.contains("\n100000\n"));
        assert_eq!(ran.stderr.lines().count(), 1);
        let call = ran
            .stdout
            .rsplit_once("toolspool read")
            .unwrap()
            .1
            .trim_end()
            .trim_end_matches(']');
        assert!(
            sandbox
                .script(&format!("$TOOLSPOOL read {call}"))
                .ok()
                .stdout
                .contains("next_offset=")
        );
    }
}

#[test]
fn it_exits_as_a_shell_would() {
    let sandbox = sandbox!();
    sandbox.write("plain", "");
    assert_eq!(sandbox.run(&["run", "-c", "kill -SEGV $$"]).code, Some(139));
    assert_eq!(
        sandbox
            .run(&["run", "./plain"])
            .fails_with("Permission denied")
            .code,
        Some(126)
    );
    assert_eq!(
        sandbox
            .run(&["run", "no-such-program"])
            .fails_with("not found")
            .code,
        Some(127)
    );
    let late = sandbox.run(&["run", "--json", "--timeout", "100ms", "sleep", "600"]);
    assert_eq!(
        (late.code, &late.json()["receipt"]["status"]),
        (Some(124), &"timed_out".into())
    );
    assert_eq!(sandbox.run(&["run"]).fails_with("required").code, Some(2));
}

/// Starts `run`, and waits until its command has printed `ready`.
fn foreground(sandbox: &Sandbox, command: &str) -> Child {
    sandbox.script("mkfifo started").ok();
    let mut run = sandbox.command(&[
        "run",
        "-c",
        &command.replace("READY", "echo ready; echo > started"),
    ]);
    let child = run
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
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
        assert!(
            ran.code == Some(code) && ran.stdout.contains("50000\nready\n"),
            "{ran:?}"
        );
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
    let line = wait::for_call("reading the id", move || log.next().unwrap().unwrap());
    let original = String::from_utf8(sandbox.original(line.split_once("id=").unwrap().1)).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(process::ends(pids(&original)[0]));
}

#[test]
fn a_background_child_outlives_run_and_is_announced() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let ran = sandbox
        .run(&["run", "-c", "(read < gate; echo later) & echo now"])
        .ok();
    assert!(
        ran.stdout == "now\n" && ran.stderr.contains("still runs"),
        "{ran:?}"
    );
    gate.open();
    assert!(
        sandbox
            .run(&["poll", "last", "--wait", "30s"])
            .ok()
            .stdout
            .ends_with("cursor=10\nlater\n")
    );
}

#[test]
fn without_a_store_the_command_still_runs() {
    let sandbox = sandbox!();
    sandbox.write("file", "");
    assert_eq!(
        sandbox
            .run(&["run", "--store", "file/store", "echo", "hi"])
            .ok()
            .stdout,
        "hi\n"
    );
    assert_eq!(
        sandbox
            .run(&["run", "--store", "file/store", "--json", "true"])
            .json()["receipt"]["kept"],
        false
    );
    let ran = sandbox.run(&["run", "--store", "file/store", "-c", "seq 900000; exit 3"]);
    assert!(
        ran.code == Some(3)
            && ran.stdout.contains("stdout_bytes=6188895")
            && ran.stdout.contains("\n900000\n")
    );
    assert!(
        ran.stdout.contains("not kept") && ran.stdout.contains("Not a directory"),
        "{}",
        ran.stdout
    );
    assert!(
        sandbox
            .script("seq 99999 | $TOOLSPOOL view --store file/store")
            .ok()
            .stdout
            .contains("not kept")
    );
    sandbox
        .run(&["list", "--store", "file/store"])
        .fails_with("Not a directory");
}

#[test]
fn a_disk_that_fills_costs_neither_the_command_nor_its_end() {
    let sandbox = sandbox!();
    let ran = sandbox
        .script("ulimit -f 1024; $TOOLSPOOL run -c 'seq 900000; echo the end'")
        .ok();
    assert!(
        ran.stdout.contains("stdout_bytes=6188903") && ran.stdout.contains("\nthe end\n"),
        "{}",
        ran.stdout
    );
    assert!(
        ran.stdout.contains("not kept") && ran.stdout.contains("File too large"),
        "{}",
        ran.stdout
    );
    assert!(
        sandbox
            .run(&["read", &ran.id(), "--lines", "7-7"])
            .ok()
            .stdout
            .contains("unkept_bytes=")
    );
    assert_eq!(
        sandbox
            .run(&["read", &ran.id(), "--raw"])
            .fails_with("only the first")
            .bytes
            .len(),
        1 << 20
    );
    sandbox.run(&["verify"]).ok();
    assert!(
        sandbox
            .script("ulimit -f 1024; seq 900000 | $TOOLSPOOL view")
            .ok()
            .stdout
            .contains("File too large")
    );
    sandbox
        .script("$TOOLSPOOL list > /dev/full")
        .fails_with("No space left");
}

#[test]
fn a_really_full_disk_keeps_the_outcome_and_can_be_freed() {
    let sandbox = sandbox!();
    if sandbox.script("unshare --map-root-user --mount true").code != Some(0) {
        return eprintln!("skipped: this machine gives no mount namespace for a small disk");
    }
    let script = r#"
        mkdir store && mount -t tmpfs -o size=8m tmpfs store || exit
        $TOOLSPOOL run -c 'seq 2000000; echo the end; exit 3' > first; echo $?
        $TOOLSPOOL poll last > second; echo $?
        $TOOLSPOOL purge --all; $TOOLSPOOL run --json seq 100000 > third"#;
    let mut unshare = sandbox.program("unshare");
    let ran = Ran::of(unshare.args(["--map-root-user", "--mount", "bash", "-c", script]));
    assert!(ran.stdout.starts_with("3\n3\nremoved 1 results"), "{ran:?}");
    let [first, second, third] = ["first", "second", "third"]
        .map(|name| std::fs::read_to_string(sandbox.root().join(name)).unwrap());
    assert!(
        first.contains("stdout_bytes=14888904")
            && first.contains("\nthe end\n")
            && first.contains("No space left"),
        "{first}"
    );
    assert!(
        second.contains("from=14888904") && second.contains("No space left"),
        "{second}"
    );
    assert!(!third.contains("not kept"), "{third}");
}

#[test]
fn a_view_that_a_signal_brings_forward_shares_the_budget_with_the_last() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let mut child = foreground(
        &sandbox,
        "trap '' TERM; seq 90000; READY; read < gate; seq 90000",
    );
    process::signal(child.id(), Signal::TERM);
    let mut stdout = child.stdout.take().unwrap();
    child.stdout = wait::for_call("reading the first view", move || {
        stdout.read_exact(&mut [0]).unwrap();
        Some(stdout)
    });
    gate.open();
    let ran = Ran::from(wait::for_output(child));
    assert!(
        ran.stdout.matches("\n90000\n").count() == 2
            && (ran.stdout + &ran.stderr).lines().count() < 2000
    );
}

#[test]
fn suspending_run_suspends_the_command() {
    let sandbox = sandbox!();
    let mut gate = Gate::new(&sandbox);
    let child = foreground(&sandbox, "READY; read < gate");
    process::signal(child.id(), Signal::TSTP);
    let run = rustix::process::Pid::from_child(&child);
    wait::for_call("suspending `run`", move || {
        rustix::process::waitpid(Some(run), rustix::process::WaitOptions::UNTRACED).unwrap();
    });
    gate.open();
    assert!(
        sandbox
            .run(&["poll", "last", "--wait", "200ms"])
            .stdout
            .contains("status=running")
    );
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
    assert_eq!((&*ran.stdout, &*ran.stderr), ("1\n", ""));
}

#[test]
fn help_says_where_run_goes_and_shells_get_completions() {
    let sandbox = sandbox!();
    assert!(
        sandbox
            .run(&["run", "--help"])
            .ok()
            .stdout
            .contains("never inside one")
    );
    assert!(
        sandbox
            .script("source <($TOOLSPOOL completions bash) && complete -p toolspool")
            .ok()
            .stdout
            .contains("_toolspool")
    );
}
