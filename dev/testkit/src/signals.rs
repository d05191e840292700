//! Gives child processes default signal dispositions and an empty signal mask.
//!
//! Ignored and blocked signals are inherited across `exec`. Under `nohup cargo test &`, every child would ignore
//! SIGHUP, SIGINT and SIGQUIT, so a test that sends one of them would fail or hang.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, mem, ptr};

use crate::platform::last_signal;

/// Makes the child of `command` start with no signal ignored or blocked.
pub(crate) fn reset_in_child(command: &mut Command) {
    // Rust programs always ignore SIGPIPE, and `Command` already restores it in the child.
    let ignored: Vec<c_int> = (1..=last_signal())
        .filter(|&signal| signal != libc::SIGPIPE && is_ignored(signal))
        .collect();

    // A `pre_exec` hook makes `Command` use `fork` instead of the faster `posix_spawn`, which would skew benchmarks.
    if ignored.is_empty() && !is_any_blocked() {
        return;
    }

    // SAFETY: `reset` allocates nothing and makes only async-signal-safe calls.
    unsafe { command.pre_exec(move || reset(&ignored)) };
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let succeeded = libc::sigaction(signal, ptr::null(), &mut action) == 0;
        succeeded && action.sa_sigaction == libc::SIG_IGN
    }
}

fn is_any_blocked() -> bool {
    // SAFETY: all zeroes is a valid `sigset_t`, and without a new mask the call only fills it in.
    unsafe {
        let mut mask: libc::sigset_t = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        (1..=last_signal()).any(|signal| libc::sigismember(&mask, signal) == 1)
    }
}

/// Runs in the child, between `fork` and `exec`.
fn reset(ignored: &[c_int]) -> io::Result<()> {
    for &signal in ignored {
        // SAFETY: the default disposition installs no handler.
        if unsafe { libc::signal(signal, libc::SIG_DFL) } == libc::SIG_ERR {
            return Err(io::Error::last_os_error());
        }
    }

    // SAFETY: `sigemptyset` initialises the set before `sigprocmask` reads it.
    let result = unsafe {
        let mut empty: libc::sigset_t = mem::zeroed();
        libc::sigemptyset(&mut empty);
        libc::sigprocmask(libc::SIG_SETMASK, &empty, ptr::null_mut())
    };
    if result != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
