//! Everything that differs between Linux and macOS.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

pub(crate) use os::{ADOPTS_ORPHANS, birth, has_variable, holds_any, processes, with_short_path};
pub use os::{adopt_orphans, end_with_parent, widen};
use rustix::process::Pid;

/// A process that has not exited.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: Pid,
    pub parent: i32,
    pub session: i32,
}

/// Whether this process was started with a signal ignored, as `nohup` does.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Has the process sent TERM when the thread that spawns it dies, where [`end_with_parent`] can.
pub fn end_with_caller(command: &mut Command) {
    // SAFETY: the function makes one system call at most, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(end_with_parent) };
}

/// The live children of this process, adopted ones too.
pub fn children() -> Vec<Pid> {
    let own = rustix::process::getpid().as_raw_pid();
    processes()
        .into_iter()
        .filter(|process| process.parent == own)
        .map(|process| process.pid)
        .collect()
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::path::PathBuf;
    use std::sync::LazyLock;

    use super::{BorrowedFd, Path, Pid, Process, io};

    /// Whether every process that a command leaves behind becomes its supervisor's child.
    pub const ADOPTS_ORPHANS: bool = true;

    /// Has this process sent TERM when its parent dies.
    pub fn end_with_parent() -> io::Result<()> {
        Ok(rustix::process::set_parent_process_death_signal(Some(
            rustix::process::Signal::TERM,
        ))?)
    }

    pub fn adopt_orphans() -> io::Result<()> {
        Ok(rustix::process::set_child_subreaper(Some(
            rustix::process::getpid(),
        ))?)
    }

    /// Fewer and larger reads from a process that prints fast.
    pub fn widen(pipe: BorrowedFd, bytes: usize) {
        // It is refused once a user's pipes take too much memory, and a narrow pipe works too.
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    }

    /// A socket's address holds about 100 bytes, and a store's path may be longer.
    pub fn with_short_path<T>(
        path: &Path,
        use_it: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else {
            return use_it(path);
        };
        let directory = File::open(directory)?;
        use_it(&PathBuf::from(format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
    }

    pub fn processes() -> Vec<Process> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids =
            entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        pids.filter_map(|pid| {
            let stat = stat(pid)?;
            // A process whose first thread has exited looks like a zombie while the others run.
            let exited = stat[STATE] == "Z" && stat[THREADS] == "1";
            (!exited).then_some(Process {
                pid,
                parent: stat[PARENT].parse().ok()?,
                session: stat[SESSION].parse().ok()?,
            })
        })
        .collect()
    }

    /// Tells a process from any other that has had its id, on any boot and in any namespace.
    pub fn birth(pid: Pid) -> Option<String> {
        static PLACE: LazyLock<String> = LazyLock::new(|| {
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            format!(
                "{} {}",
                boot.trim(),
                fs::read_link("/proc/self/ns/pid")
                    .unwrap_or_default()
                    .display()
            )
        });
        Some(format!("{} {}", *PLACE, stat(pid)?[STARTED]))
    }

    pub fn has_variable(pid: Pid, assignment: &str) -> bool {
        let environment =
            fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
        environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == assignment.as_bytes())
    }

    /// Whether a process has one of these files open, each given by its device and inode.
    pub fn holds_any(pid: Pid, files: &[(u64, u64)]) -> bool {
        use std::os::unix::fs::MetadataExt;
        let descriptors = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid()))
            .into_iter()
            .flatten()
            .flatten();
        descriptors
            .filter_map(|entry| fs::metadata(entry.path()).ok())
            .any(|file| files.contains(&(file.dev(), file.ino())))
    }

    // Fields of `/proc/PID/stat`, counted from the one after the name.
    const STATE: usize = 0;
    const PARENT: usize = 1;
    const SESSION: usize = 3;
    const THREADS: usize = 17;
    const STARTED: usize = 19;

    fn stat(pid: Pid) -> Option<Vec<String>> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        let fields = std::str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = fields
            .split_whitespace()
            .take(STARTED + 1)
            .map(str::to_owned)
            .collect();
        (fields.len() > STARTED).then_some(fields)
    }
}

/// There is no subreaper here, so a process is out of sight once it has left both its session and its parent.
#[cfg(not(target_os = "linux"))]
mod os {
    use super::{BorrowedFd, Path, Pid, Process, io};

    pub const ADOPTS_ORPHANS: bool = false;

    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    pub fn end_with_parent() -> io::Result<()> {
        Ok(())
    }

    pub fn widen(_pipe: BorrowedFd, _bytes: usize) {}

    pub fn with_short_path<T>(
        path: &Path,
        use_it: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        use_it(path)
    }

    pub fn processes() -> Vec<Process> {
        let process = |line: &str| {
            let [pid, parent, state] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let pid = Pid::from_raw(pid.parse().ok()?).filter(|_| !state.starts_with('Z'))?;
            Some(Process {
                pid,
                parent: parent.parse().ok()?,
                session: rustix::process::getsid(Some(pid)).ok()?.as_raw_pid(),
            })
        };
        ps(&["-axo", "pid=,ppid=,state="])
            .lines()
            .filter_map(process)
            .collect()
    }

    pub fn birth(pid: Pid) -> Option<String> {
        Some(ps(&["-o", "lstart=", "-p", &pid.as_raw_pid().to_string()]))
            .filter(|started| !started.is_empty())
    }

    pub fn has_variable(pid: Pid, assignment: &str) -> bool {
        ps(&[
            "-Eww",
            "-o",
            "command=",
            "-p",
            &pid.as_raw_pid().to_string(),
        ])
        .contains(assignment)
    }

    pub fn holds_any(_pid: Pid, _files: &[(u64, u64)]) -> bool {
        false
    }

    fn ps(arguments: &[&str]) -> String {
        let output = std::process::Command::new("/bin/ps")
            .args(arguments)
            .output();
        output.map_or(String::new(), |output| {
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        })
    }
}
