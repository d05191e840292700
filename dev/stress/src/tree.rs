//! The processes that this one started. It adopts their orphans, so "no children" proves that nothing is left.

use std::fs;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitOptions, getpid, pidfd_open, pidfd_send_signal, wait,
};
use toolspool_testkit::process::TIMEOUT;

/// Nothing tells that an orphan was adopted or that a record was closed.
const LOOK_EVERY: Duration = Duration::from_millis(2);

/// A handle that stays with its process when the id is reused.
pub struct Process(OwnedFd);

impl Process {
    pub fn of(pid: u32) -> Option<Self> {
        pidfd_open(Pid::from_raw(pid.cast_signed())?, PidfdFlags::empty())
            .ok()
            .map(Self)
    }

    /// Says whether it was still there to be killed.
    pub fn kill(&self) -> bool {
        !self.ends_within(Duration::ZERO) && pidfd_send_signal(&self.0, Signal::KILL).is_ok()
    }

    pub fn ends_within(&self, limit: Duration) -> bool {
        let limit = Timespec::try_from(limit).unwrap();
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&limit)))
            .unwrap()
            > 0
    }
}

pub fn adopt_orphans() {
    rustix::process::set_child_subreaper(Some(getpid())).unwrap();
}

pub fn children(parent: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| parent_of(pid) == Some(parent)).collect()
}

/// The processor time of the children that have been waited for.
pub fn children_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    Duration::from_micros(
        (usage.user_time() + usage.system_time())
            .num_microseconds()
            .cast_unsigned(),
    )
}

fn parent_of(pid: u32) -> Option<u32> {
    fs::read_to_string(format!("/proc/{pid}/stat"))
        .ok()?
        .rsplit_once(") ")?
        .1
        .split(' ')
        .nth(1)?
        .parse()
        .ok()
}

pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Whether `holds` comes true within [`TIMEOUT`].
pub fn soon(mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(LOOK_EVERY);
    }
    true
}

/// Every child that the caller holds must have been waited for.
#[track_caller]
pub fn assert_nothing_is_left() {
    let line = |pid| {
        fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .unwrap_or_default()
            .replace('\0', " ")
    };
    assert!(
        soon(is_childless),
        "left: {:?}",
        Vec::from_iter(children(std::process::id()).into_iter().map(line))
    );
}

pub fn kill_descendants() {
    soon(|| {
        children(std::process::id())
            .into_iter()
            .filter_map(Process::of)
            .for_each(|child| _ = child.kill());
        is_childless()
    });
}

fn is_childless() -> bool {
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            return false;
        }
    }
    true
}
