//! This test changes how its whole process handles signals, so it has a binary to itself.

// Only Linux shows a process's signal masks in a file.
#![cfg(target_os = "linux")]

use std::{mem, ptr};

use toolspool_testkit::Sandbox;

/// glibc uses signals 32 and 33 itself, and its `posix_spawn` may leave them ignored.
const GLIBC_SIGNALS: u64 = 0b11 << 31;

#[test]
fn a_child_inherits_no_ignored_or_blocked_signal() {
    // SAFETY: `sigemptyset` initialises the set before it is used.
    unsafe {
        let mut blocked: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut blocked);
        libc::sigaddset(&mut blocked, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
    }
    assert_child_has_default_signals();

    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    assert_child_has_default_signals();
}

#[track_caller]
fn assert_child_has_default_signals() {
    let sandbox = Sandbox::new("cat");
    let ran = sandbox.run(&["/proc/self/status"]).ok();
    for field in ["SigIgn:", "SigBlk:"] {
        let mut lines = ran.stdout.lines();
        let digits = lines.find_map(|line| line.strip_prefix(field)).unwrap();
        let signals = u64::from_str_radix(digits.trim(), 16).unwrap();
        assert_eq!(signals & !GLIBC_SIGNALS, 0, "{field}{digits}");
    }
}
