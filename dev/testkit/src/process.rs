//! Watching and signalling processes that a test started. Linux only.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use rustix::process::Signal;
use rustix::process::{Pid, PidfdFlags, kill_process, pidfd_open};

/// Far longer than anything should take, even on a loaded machine.
pub const TIMEOUT: Duration = Duration::from_secs(30);

pub fn signal(pid: u32, signal: Signal) {
    kill_process(as_pid(pid), signal).unwrap();
}

/// Whether the process ends within [`TIMEOUT`].
pub fn ends(pid: u32) -> bool {
    ends_within(pid, TIMEOUT)
}

pub fn is_running(pid: u32) -> bool {
    !ends_within(pid, Duration::ZERO)
}

fn ends_within(pid: u32, limit: Duration) -> bool {
    let Ok(process) = pidfd_open(as_pid(pid), PidfdFlags::empty()) else {
        return true;
    };
    let limit = Timespec::try_from(limit).unwrap();
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&limit)))
        .unwrap()
        > 0
}

/// The most memory that a live process has held.
pub fn peak_bytes(pid: u32) -> u64 {
    try_peak_bytes(pid).unwrap()
}

pub fn try_peak_bytes(pid: u32) -> Option<u64> {
    Some(try_status(pid, "VmHWM:")? << 10)
}

pub fn parent(pid: u32) -> u32 {
    status(pid, "PPid:") as u32
}

/// The number in one field of a live process's status.
pub fn status(pid: u32, field: &str) -> u64 {
    try_status(pid, field).unwrap()
}

fn try_status(pid: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

fn as_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.cast_signed()).unwrap()
}
