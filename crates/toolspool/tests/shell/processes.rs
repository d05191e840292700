//! The stand-in as a process: its environment, its input, its signals and its end.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::wait;

use crate::claude::{Claude, shells};

/// Prints the shell's process group. macOS has no `/proc`, and a small Linux has no `ps`.
const PRINT_GROUP: &str = if cfg!(target_os = "linux") {
    "cut -d' ' -f5 /proc/$$/stat"
} else {
    "ps -o pgid= -p $$ | tr -d ' '"
};

/// Starts `command` after `prelude`, and returns once the real shell has said what its id is.
fn start(claude: &Claude, prelude: &str, command: &str) -> (Child, u32) {
    claude.sandbox.script("mkfifo ready never").ok();
    let mut call = claude.call(&format!("{prelude}; echo $$ > ready; {command}"));
    let child = call.spawn().unwrap();
    let ready = claude.sandbox.root().join("ready");
    let pid = wait::for_call("the shell's id", || fs::read_to_string(ready).unwrap());
    (child, pid.trim().parse().unwrap())
}

#[test]
fn the_real_shell_gets_the_input_the_environment_and_the_process_group() {
    for shell in shells() {
        let claude = Claude::with_shell(shell);
        let input = File::open(claude.sandbox.write("input", "typed\n")).unwrap();
        let script = format!("cat; echo $0 $SHELL $OWN; {PRINT_GROUP}");
        let mut call = claude.call(&script);
        call.stdin(input).env("OWN", "own").process_group(0);
        let mut child = call.spawn().unwrap();
        wait::for_exit(&mut child);
        let expected = format!("typed\n{shell} {shell} own\n{}\n", child.id());
        assert_eq!(claude.text(), expected);
    }
}

#[test]
fn an_exit_code_or_a_death_by_signal_is_the_shells() {
    for shell in shells() {
        let claude = Claude::with_shell(shell);
        assert_eq!(
            claude.status(&mut claude.call("exit 255")).code(),
            Some(255)
        );
        for (name, number) in [("TERM", 15), ("KILL", 9), ("SEGV", 11)] {
            let status = claude.status(&mut claude.call(&format!("kill -{name} $$")));
            assert_eq!(status.signal(), Some(number), "{shell} {name}");
        }
    }
}

#[test]
fn a_signal_for_the_stand_in_reaches_the_shell() {
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::HUP, "HUP")] {
        let claude = Claude::with_bash();
        let trap = format!("trap 'echo caught; exit 7' {name}");
        let (mut child, _) = start(&claude, &trap, "while :; do sleep 0.01; done");
        process::signal(child.id(), signal);
        assert_eq!(wait::for_exit(&mut child).code(), Some(7));
        assert_eq!(claude.text(), "caught\n");
    }
}

#[test]
fn killing_the_stand_in_kills_the_shell_and_leaves_the_output() {
    let claude = Claude::with_bash();
    let (mut child, shell) = start(&claude, "echo so far", "read -r < never");
    process::kill(&mut child);
    assert!(process::ends(shell));
    assert_eq!(claude.text(), "so far\n");
}

#[test]
fn a_real_shell_that_is_gone_gives_way_to_the_systems() {
    let claude = Claude::with_bash();
    let relink = "ln -sfn /gone/bash .claude/hooks/toolspool/shell";
    claude.sandbox.script(relink).ok();
    assert_eq!(claude.run("echo $0"), "/bin/bash\n");
}
