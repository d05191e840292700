//! Running a child so that whoever started this process cannot tell the two apart.
//!
//! The child stays in this process group. Signals are passed on to it, and its end is copied.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use libc::c_int;
use rustix::process::{Resource, Rlimit, setrlimit};

const FORWARDED_SIGNALS: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

/// The id of the running child, or 0 if there is none.
static CHILD: AtomicI32 = AtomicI32::new(0);
static WAS_SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Starts `command`, and passes signals on to it until [`wait`] returns.
pub(super) fn spawn(mut command: Command) -> io::Result<Child> {
    // A signal that arrives before the child's id is known waits until then.
    let old_mask = set_mask(libc::SIG_BLOCK, &set_of(&FORWARDED_SIGNALS));
    let prepare = move || {
        set_mask(libc::SIG_SETMASK, &old_mask);
        die_with_parent();
        Ok(())
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };

    let spawned = command.spawn();
    if let Ok(child) = &spawned {
        forward_signals_to(child);
        // The handlers are set after the child has inherited any signal that is ignored.
        for signal in FORWARDED_SIGNALS {
            // SAFETY: the handler uses only atomics and `kill`, which is async-signal-safe.
            unsafe { libc::signal(signal, forward as *const () as libc::sighandler_t) };
        }
    }
    set_mask(libc::SIG_SETMASK, &old_mask);
    spawned
}

/// Passes signals on to `child` from now until [`wait`] returns.
pub(super) fn forward_signals_to(child: &Child) {
    CHILD.store(child.id() as i32, Ordering::SeqCst);
}

/// Waits for `child` for at most `timeout`, and returns whether it has ended.
pub(super) fn ends_within(child: &mut Child, timeout: Duration) -> bool {
    extern "C" fn interrupt(_: c_int) {}

    // The signal of the child's end is held back until `pselect`, so that it cannot be missed.
    let old_mask = set_mask(libc::SIG_BLOCK, &set_of(&[libc::SIGCHLD]));
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGCHLD, interrupt as *const () as libc::sighandler_t) };
    if matches!(child.try_wait(), Ok(None)) {
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        let no_files = ptr::null_mut();
        // SAFETY: the call only reads the timeout and the mask, which are initialised.
        unsafe { libc::pselect(0, no_files, no_files, no_files, &timeout, &set_of(&[])) };
    }
    set_mask(libc::SIG_SETMASK, &old_mask);
    !matches!(child.try_wait(), Ok(None))
}

/// Waits for `child`. If its status cannot be learnt, the status is that of a failure.
pub(super) fn wait(mut child: Child) -> ExitStatus {
    let status = child.wait();
    CHILD.store(0, Ordering::SeqCst);
    status.unwrap_or(ExitStatus::from_raw(1 << 8))
}

/// Whether any signal has been passed on.
pub(super) fn was_signalled() -> bool {
    WAS_SIGNALLED.load(Ordering::SeqCst)
}

/// Ends this process with the exit code, or by the signal, of `status`.
pub(super) fn exit_as(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else {
        std::process::exit(status.code().unwrap_or(1));
    };

    // A core dump of this process would overwrite the shell's.
    let no_core = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, no_core);
    set_mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
    // SAFETY: restoring a default action and raising a signal have no preconditions.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal);
}

extern "C" fn forward(signal: c_int) {
    WAS_SIGNALLED.store(true, Ordering::SeqCst);
    let child = CHILD.load(Ordering::SeqCst);
    if child != 0 {
        // SAFETY: `kill` has no preconditions.
        unsafe { libc::kill(child, signal) };
    }
}

/// KILL cannot be passed on, so Linux is asked to send it. On macOS the child gets a KILL only
/// when that is sent to the group or the tree.
fn die_with_parent() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: `sigemptyset` initialises the set, and `sigaddset` only changes it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Changes the signal mask, and returns the old one.
fn set_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut old = set_of(&[]);
    // SAFETY: both sets are initialised, and the call writes only to `old`.
    unsafe { libc::sigprocmask(how, ptr::from_ref(set), &mut old) };
    old
}
