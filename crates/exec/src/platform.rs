//! The system calls that differ between Linux and macOS, or that have no safe wrapper.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub(crate) use os::{
    ADOPTS_ORPHANS, has_variable, holds_any, peer_pid, processes, start_stamp, with_short_path,
};
pub use os::{adopt_orphans, end_with_parent, widen};
use rustix::process::Pid;

/// A process that has not exited. A parent, group or session that the system hides is 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    pub pid: Pid,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
}

/// Identifies an open file, such as a pipe, across processes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;

        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// Whether this process ignores a signal, as it ignores HUP when `nohup` has started it.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let outcome = libc::sigaction(signal, std::ptr::null(), &mut action);
        outcome == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// On Linux, makes the command's process get TERM when the thread that spawns it dies.
pub fn end_with_caller(command: &mut Command) {
    // SAFETY: the function makes one system call at most, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(end_with_parent) };
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::sync::LazyLock;

    use rustix::process::{Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

    use super::{AsFd, BorrowedFd, FileId, Path, Pid, Process, io};

    /// Whether [`adopt_orphans`] has any effect on this system.
    pub const ADOPTS_ORPHANS: bool = true;

    // These index the fields of `/proc/PID/stat`, counted from the one after the process's name.
    const STATE: usize = 0;
    const PARENT: usize = 1;
    const GROUP: usize = 2;
    const SESSION: usize = 3;
    const THREADS: usize = 17;
    const START_TIME: usize = 19;

    /// Makes this process get TERM when its parent dies.
    pub fn end_with_parent() -> io::Result<()> {
        Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
    }

    /// Makes every descendant that loses its parent a child of this process.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    /// Enlarges a pipe, so that the output of a fast writer takes fewer reads.
    pub fn widen(pipe: BorrowedFd, bytes: usize) {
        // The kernel refuses once a user's pipes take too much memory. A narrow pipe works too.
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    }

    /// Calls `action` with a short alias of `path`. A socket's address holds about 100 bytes, and
    /// a store's path may be longer.
    pub fn with_short_path<T>(
        path: &Path,
        action: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else {
            return action(path);
        };
        let directory = File::open(directory)?;
        let alias = format!("/proc/self/fd/{}", directory.as_raw_fd());
        action(&Path::new(&alias).join(name))
    }

    /// The process at the other end of a Unix socket, if it is visible from this PID namespace.
    pub fn peer_pid(socket: impl AsFd) -> Option<Pid> {
        // Rustix has a wrapper, but its result cannot hold the 0 that stands for a hidden process.
        let mut peer = libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        };
        let mut size = size_of::<libc::ucred>() as libc::socklen_t;
        // SAFETY: the descriptor is open, and the call writes at most `size` bytes to `peer`.
        let outcome = unsafe {
            libc::getsockopt(
                socket.as_fd().as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                (&raw mut peer).cast(),
                &mut size,
            )
        };
        if outcome != 0 {
            return None;
        }
        Pid::from_raw(peer.pid)
    }

    /// Every visible process that has not exited.
    pub fn processes() -> Vec<Process> {
        let Ok(entries) = fs::read_dir("/proc") else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter_map(|entry| live_process(entry.file_name().to_str()?))
            .collect()
    }

    /// Reads the process that has this name in `/proc`. Not every entry there is a process.
    fn live_process(name: &str) -> Option<Process> {
        let pid = Pid::from_raw(name.parse().ok()?)?;
        let stat = stat_fields(pid)?;
        // A process whose first thread has exited looks like a zombie while its other threads run.
        if stat[STATE] == "Z" && stat[THREADS] == "1" {
            return None;
        }
        Some(Process {
            pid,
            parent: stat[PARENT].parse().ok()?,
            group: stat[GROUP].parse().ok()?,
            session: stat[SESSION].parse().ok()?,
        })
    }

    /// A text that distinguishes a process from any other that has had the same id, on any boot
    /// and in any namespace.
    pub fn start_stamp(pid: Pid) -> Option<String> {
        static BOOT_AND_NAMESPACE: LazyLock<String> = LazyLock::new(|| {
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
            format!("{} {}", boot.trim(), namespace.display())
        });
        let stat = stat_fields(pid)?;
        Some(format!("{} {}", *BOOT_AND_NAMESPACE, stat[START_TIME]))
    }

    /// Whether a process started with `assignment`, as `NAME=value`, in its environment.
    pub fn has_variable(pid: Pid, assignment: &str) -> bool {
        let path = format!("/proc/{}/environ", pid.as_raw_pid());
        let environment = fs::read(path).unwrap_or_default();
        environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == assignment.as_bytes())
    }

    /// Whether a process has one of these files open.
    pub fn holds_any(pid: Pid, files: &[FileId]) -> bool {
        let Ok(descriptors) = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())) else {
            return false;
        };
        descriptors
            .flatten()
            .filter_map(|descriptor| fs::metadata(descriptor.path()).ok())
            .any(|metadata| files.contains(&FileId::of(&metadata)))
    }

    /// The fields of `/proc/PID/stat` from [`STATE`] to [`START_TIME`].
    fn stat_fields(pid: Pid) -> Option<Vec<String>> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The name is in parentheses and may hold any byte, so the fields follow the last `)`.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let after_name = std::str::from_utf8(after_name).ok()?;

        let fields: Vec<_> = after_name
            .split_whitespace()
            .take(START_TIME + 1)
            .map(str::to_owned)
            .collect();
        if fields.len() <= START_TIME {
            return None;
        }
        Some(fields)
    }
}

/// These systems have no subreaper, so a process is out of sight once it has left both its session
/// and its parent. The Linux module says what each function is for.
#[cfg(not(target_os = "linux"))]
mod os {
    use super::{AsFd, BorrowedFd, Command, FileId, Path, Pid, Process, io};

    pub const ADOPTS_ORPHANS: bool = false;

    /// Does nothing, because only Linux can signal a process when its parent dies.
    pub fn end_with_parent() -> io::Result<()> {
        Ok(())
    }

    /// Does nothing, because only Linux lets a process adopt its orphaned descendants.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    /// Does nothing, because only Linux can enlarge a pipe.
    pub fn widen(_pipe: BorrowedFd, _bytes: usize) {}

    pub fn with_short_path<T>(
        path: &Path,
        action: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        action(path)
    }

    pub fn peer_pid(_socket: impl AsFd) -> Option<Pid> {
        None
    }

    pub fn processes() -> Vec<Process> {
        let table = ps(&["-axo", "pid=,ppid=,pgid=,state="]);
        table.lines().filter_map(live_process).collect()
    }

    fn live_process(row: &str) -> Option<Process> {
        let columns: Vec<_> = row.split_whitespace().collect();
        let [pid, parent, group, state] = columns[..] else {
            return None;
        };
        if state.starts_with('Z') {
            return None;
        }
        let pid = Pid::from_raw(pid.parse().ok()?)?;
        Some(Process {
            pid,
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            session: rustix::process::getsid(Some(pid)).ok()?.as_raw_pid(),
        })
    }

    pub fn start_stamp(pid: Pid) -> Option<String> {
        let pid = pid.as_raw_pid().to_string();
        let started = ps(&["-o", "lstart=", "-p", &pid]);
        if started.is_empty() {
            return None;
        }
        Some(started)
    }

    pub fn has_variable(pid: Pid, assignment: &str) -> bool {
        let pid = pid.as_raw_pid().to_string();
        ps(&["-Eww", "-o", "command=", "-p", &pid]).contains(assignment)
    }

    pub fn holds_any(_pid: Pid, _files: &[FileId]) -> bool {
        false
    }

    fn ps(arguments: &[&str]) -> String {
        match Command::new("/bin/ps").args(arguments).output() {
            Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
            Err(_) => String::new(),
        }
    }
}
