//! The Linux half of [`super`].

use std::ffi::{CStr, c_long};
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::LazyLock;

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

use super::{FileId, Process};

/// Whether [`adopt_orphans`] has any effect on this system.
pub const ADOPTS_ORPHANS: bool = true;

// These index the fields of `/proc/PID/stat`, counted from the one after the process's name.
const STATE: usize = 0;
const PARENT: usize = 1;
const GROUP: usize = 2;
const SESSION: usize = 3;
const THREADS: usize = 17;
const START_TIME: usize = 19;

/// The lines of `/proc/PID/status` that a child inherits, and that a process can change.
const INHERITED_STATUS: [&str; 9] = [
    "Umask:",
    "Uid:",
    "Gid:",
    "Groups:",
    "CapPrm:",
    "CapBnd:",
    "NoNewPrivs:",
    "Seccomp_filters:",
    "Cpus_allowed:",
];

/// A path that starts this process's program, given the path that it was started from. It works
/// even after an upgrade has deleted or replaced that file.
pub fn own_program(_started_from: &Path) -> &Path {
    Path::new("/proc/self/exe")
}

/// Sets the name that `ps` and `pgrep` know this process by. After a start through
/// [`own_program`], it would be `exe`.
pub fn set_name(name: &CStr) {
    // SAFETY: the call only reads `name`, which ends in a NUL.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// A text that changes when the rights that this thread would hand to a child change.
pub fn rights() -> String {
    // The file has no size to go by, and with this much room it takes one read.
    let mut status = String::with_capacity(4 << 10);
    if let Ok(mut file) = File::open("/proc/thread-self/status") {
        let _ = file.read_to_string(&mut status);
    }
    let is_inherited = |line: &&str| INHERITED_STATUS.iter().any(|name| line.starts_with(name));
    status.lines().filter(is_inherited).collect()
}

/// Waits until nobody can write to `input` any more, and reads none of it.
pub fn await_hang_up(input: BorrowedFd) -> io::Result<()> {
    // A pipe reports HUP, and a socket whose other end has only stopped writing reports RDHUP.
    let events = PollFlags::HUP | PollFlags::RDHUP;
    retry_on_intr(|| poll(&mut [PollFd::new(&input, events)], None))?;
    Ok(())
}

/// Remembers which of two descriptors got data first. `poll` says only that both have some.
pub struct Arrivals(OwnedFd);

impl Arrivals {
    pub fn new(sources: [BorrowedFd; 2]) -> io::Result<Self> {
        let queue = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for (index, source) in sources.into_iter().enumerate() {
            let key = epoll::EventData::new_u64(index as u64);
            epoll::add(
                &queue,
                source,
                key,
                epoll::EventFlags::IN | epoll::EventFlags::ET,
            )?;
        }
        Ok(Self(queue))
    }

    /// The index of the first source that got data since the last call. The call does not block.
    pub fn take_first(&self) -> Option<usize> {
        let mut space = [MaybeUninit::uninit(); 2];
        let (events, _) = epoll::wait(&self.0, &mut space, Some(&Timespec::default())).ok()?;
        let key = events.first()?.data;
        Some(key.u64() as usize)
    }
}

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

/// Every visible process that has not exited. There are none if the process table is hidden.
pub fn processes() -> Vec<Process> {
    // A sandbox may leave the `/proc` of another PID namespace in place, whose ids name other
    // processes than they do here.
    let own_entry = fs::read_link("/proc/self").unwrap_or_default();
    if own_entry != Path::new(&getpid().as_raw_pid().to_string()) {
        return Vec::new();
    }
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

/// Whether a process is known to be blocked in a read from `file`.
pub fn is_reading(pid: Pid, file: FileId) -> bool {
    let Some(descriptor) = descriptor_being_read(pid) else {
        return false;
    };
    let path = format!("/proc/{}/fd/{descriptor}", pid.as_raw_pid());
    fs::metadata(path).is_ok_and(|metadata| FileId::of(&metadata) == file)
}

fn descriptor_being_read(pid: Pid) -> Option<u32> {
    // The file holds the number of the system call, and then its arguments in hex.
    let call = fs::read_to_string(format!("/proc/{}/syscall", pid.as_raw_pid())).ok()?;
    let mut words = call.split(' ');
    let number: c_long = words.next()?.parse().ok()?;
    if number != libc::SYS_read {
        return None;
    }
    let first_argument = words.next()?.strip_prefix("0x")?;
    u32::from_str_radix(first_argument, 16).ok()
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
