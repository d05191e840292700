//! A process that is held up at the worst moment, as on a busy machine.

use crate::check::Options;

/// The supervisor is held up whenever it looks for its parent, so `run` has exited by then.
pub fn late_supervisor(options: &Options) -> String {
    let sandbox = options.sandbox();
    let strace = "strace -Df --seccomp-bpf -o/dev/null -etrace=getppid \
                  -einject=getppid:delay_enter=100ms";
    let run = "$TOOLSPOOL run --wait 0 -c 'read line; echo got $line'";
    sandbox.script(&format!("{strace} {run} > started 2> /dev/null"));

    sandbox.script("echo hello | $TOOLSPOOL send last").ok();
    let polled = sandbox.run(&["poll", "last", "--wait", "30s"]).ok();
    assert!(polled.stdout.contains("got hello"), "{polled:?}");
    "the command outlived the `run` that left it running".into()
}
