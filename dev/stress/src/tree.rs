//! Watches the processes that this one started.
//!
//! This process adopts their orphans, so if it has no children then none of its descendants is left.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::process::{WaitOptions, wait};
use toolspool_testkit::process::{Process, TIMEOUT};

/// No event announces that an orphan was adopted or that a record was closed, so [`eventually`] polls.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

#[cfg(target_os = "linux")]
pub fn adopt_orphans() {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
}

#[cfg(not(target_os = "linux"))]
pub fn adopt_orphans() {
    panic!("stress runs only on Linux");
}

pub fn children(parent: u32) -> Vec<u32> {
    let mut children = Vec::new();
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        let Ok(pid) = entry.file_name().to_string_lossy().parse() else {
            continue;
        };
        if parent_of(pid) == Some(parent) {
            children.push(pid);
        }
    }
    children
}

fn parent_of(pid: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name is in parentheses and may contain spaces. The state and the parent follow it.
    let (_, after_name) = stat.rsplit_once(") ")?;
    let parent = after_name.split(' ').nth(1)?;
    parent.parse().ok()
}

/// Returns the total processor time of the children that have been reaped.
pub fn children_cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let total = usage.user_time() + usage.system_time();
    Duration::from_micros(total.num_microseconds().cast_unsigned())
}

pub fn open_descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

/// Returns whether `condition` becomes true within [`TIMEOUT`].
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

/// Asserts that every descendant ends. This reaps all children, so the caller must not wait for one afterwards.
#[track_caller]
pub fn assert_no_descendants() {
    if eventually(reap_all) {
        return;
    }
    let left: Vec<String> = children(std::process::id())
        .into_iter()
        .map(command_line)
        .collect();
    panic!("left: {left:?}");
}

fn command_line(pid: u32) -> String {
    let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    arguments.replace('\0', " ")
}

/// Kills children until there are none. The orphans of each killed child become children in their turn.
pub fn kill_descendants() {
    eventually(|| {
        for pid in children(std::process::id()) {
            if let Some(child) = Process::open(pid) {
                child.kill();
            }
        }
        reap_all()
    });
}

/// Reaps the children that have ended, and returns whether no child remains.
fn reap_all() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_reaped)) => {}
            Ok(None) => return false,
            // The call fails when there is no child to wait for.
            Err(_) => return true,
        }
    }
}
