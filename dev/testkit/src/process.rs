//! Starts, watches and signals the processes of a test.

use std::ffi::OsStr;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::platform::{self, ExitWatch};
use crate::{signals, wait};

/// The timeout for an event that should happen at once. It is generous, so that a loaded machine does not fail a test.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Does what [`Command::new`] does, but the child inherits no ignored or blocked signals.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    signals::reset_in_child(&mut command);
    command
}

/// Kills and reaps a child. It never panics, so a destructor may call it.
pub fn kill(child: &mut Child) {
    if child.kill().is_ok() {
        let _ = wait::wait_until(child, Instant::now() + TIMEOUT);
    }
}

pub fn signal(pid: u32, signal: Signal) {
    let pid = Pid::from_raw(pid.cast_signed()).unwrap();
    kill_process(pid, signal).unwrap();
}

/// Returns whether the process ends within [`TIMEOUT`].
pub fn ends(pid: u32) -> bool {
    ends_within(pid, TIMEOUT)
}

pub fn is_running(pid: u32) -> bool {
    !ends_within(pid, Duration::ZERO)
}

pub(crate) fn ends_within(pid: u32, timeout: Duration) -> bool {
    match Process::open(pid) {
        Some(process) => process.ends_within(timeout),
        None => true,
    }
}

/// A handle that refers to the same process even after its id has been reused.
pub struct Process(ExitWatch);

impl Process {
    /// Returns `None` if no process has this id.
    pub fn open(pid: u32) -> Option<Self> {
        let pid = Pid::from_raw(pid.cast_signed())?;
        ExitWatch::open(pid).map(Self)
    }

    /// Sends SIGKILL, and returns whether the process was still running.
    pub fn kill(&self) -> bool {
        !self.has_ended() && self.0.kill()
    }

    pub fn has_ended(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    pub fn ends_within(&self, timeout: Duration) -> bool {
        let timeout = Timespec::try_from(timeout).unwrap();
        let mut polled = [PollFd::new(&self.0.descriptor, PollFlags::IN)];
        let ready = retry_on_intr(|| poll(&mut polled, Some(&timeout))).unwrap();
        ready > 0
    }
}

/// Returns the peak resident memory of a running process.
pub fn peak_bytes(pid: u32) -> u64 {
    try_peak_bytes(pid).unwrap()
}

/// Returns the peak resident memory of a process, or `None` if the process has ended.
pub fn try_peak_bytes(pid: u32) -> Option<u64> {
    platform::peak_bytes(pid)
}

pub fn parent(pid: u32) -> u32 {
    platform::parent(pid).unwrap()
}

/// Returns the number in one field of `/proc/PID/status`, such as `"RssAnon:"`. Only Linux has that file.
pub fn status(pid: u32, field: &str) -> u64 {
    try_status(pid, field).unwrap()
}

pub(crate) fn try_status(pid: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    let number = value.split_whitespace().next()?;
    number.parse().ok()
}
