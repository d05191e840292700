//! The macOS half of [`super`].
//!
//! Processes are read through libproc and sysctl. `/bin/ps` is setuid, so it cannot run in an
//! agent's sandbox, and each run of it would wake the supervisor with a SIGCHLD.

use std::ffi::{CStr, c_int};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::{io, ptr};

use rustix::process::{Pid, getegid, geteuid, getgid, getuid};

use super::{FileId, Process};

pub const ADOPTS_ORPHANS: bool = false;

/// A list may grow by this many entries between the call that sizes it and the call that fills it.
const SPARE_ENTRIES: usize = 256;

/// The flavour of `proc_pidfdinfo` that fills in a [`VnodeDescriptor`].
const PROC_PIDFDVNODEINFO: c_int = 1;

/// This is `struct vnode_fdinfo` of `sys/proc_info.h`, which the libc crate lacks.
#[repr(C)]
struct VnodeDescriptor {
    /// A `struct proc_fileinfo`.
    _file_info: [u64; 3],
    vnode: libc::vnode_info,
}

/// macOS can start a program only by its path.
pub fn own_program(started_from: &Path) -> &Path {
    started_from
}

/// Does nothing, because the process has its name from its path.
pub fn set_name(_name: &CStr) {}

pub fn rights() -> String {
    format!("{:?}", (getuid(), geteuid(), getgid(), getegid()))
}

/// Waits until nobody can write to `input` any more, and reads none of it.
///
/// `poll` cannot do this here. It sets a filter that fires once, and unread data uses that up.
pub fn await_hang_up(input: BorrowedFd) -> io::Result<()> {
    let queue = watch_for_changes(&[input])?;
    loop {
        match take_events(&queue, None) {
            Ok(events) if events.iter().any(|event| event.flags & libc::EV_EOF != 0) => {
                return Ok(());
            }
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

pub struct Arrivals(OwnedFd);

impl Arrivals {
    pub fn new(sources: [BorrowedFd; 2]) -> io::Result<Self> {
        watch_for_changes(&sources).map(Self)
    }

    pub fn take_first(&self) -> Option<usize> {
        let no_time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        let events = take_events(&self.0, Some(&no_time)).ok()?;
        Some(events.first()?.udata as usize)
    }
}

/// Makes a queue that gets an event whenever one of `sources` gets data or ends. Each event has its
/// source's index as its `udata`.
fn watch_for_changes(sources: &[BorrowedFd]) -> io::Result<OwnedFd> {
    // SAFETY: the call has no arguments.
    let raw = unsafe { libc::kqueue() };
    if raw < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    let queue = unsafe { OwnedFd::from_raw_fd(raw) };

    for (index, source) in sources.iter().enumerate() {
        // With `EV_CLEAR`, the filter fires on each change, and not for as long as data is unread.
        let filter = libc::kevent {
            ident: source.as_raw_fd() as usize,
            filter: libc::EVFILT_READ,
            flags: libc::EV_ADD | libc::EV_CLEAR,
            fflags: 0,
            data: 0,
            udata: ptr::without_provenance_mut(index),
        };
        // SAFETY: the call reads one event from `filter`, and writes none.
        let added = unsafe { libc::kevent(raw, &filter, 1, ptr::null_mut(), 0, ptr::null()) };
        if added < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(queue)
}

/// Takes up to two events, oldest first. Without a `timeout`, this waits until there is one.
fn take_events(queue: &OwnedFd, timeout: Option<&libc::timespec>) -> io::Result<Vec<libc::kevent>> {
    // SAFETY: all zeroes is a valid `kevent`.
    let mut events: [libc::kevent; 2] = unsafe { mem::zeroed() };
    let buffer = events.as_mut_ptr();
    let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the call reads no event, and writes at most two to `buffer`.
    let count = unsafe { libc::kevent(queue.as_raw_fd(), ptr::null(), 0, buffer, 2, timeout) };
    if count < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(events[..count as usize].to_vec())
}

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

/// macOS has no alias for a path, so a store with a very long one gets no sockets.
pub fn with_short_path<T>(
    path: &Path,
    action: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    action(path)
}

pub fn peer_pid(socket: impl AsFd) -> Option<Pid> {
    let mut pid: libc::pid_t = 0;
    let mut size = size_of::<libc::pid_t>() as libc::socklen_t;
    // SAFETY: the descriptor is open, and the call writes at most `size` bytes to `pid`.
    let outcome = unsafe {
        libc::getsockopt(
            socket.as_fd().as_raw_fd(),
            libc::SOL_LOCAL,
            libc::LOCAL_PEERPID,
            (&raw mut pid).cast(),
            &mut size,
        )
    };
    if outcome != 0 {
        return None;
    }
    Pid::from_raw(pid)
}

pub fn processes() -> Vec<Process> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut pids: Vec<libc::pid_t> = vec![0; count.max(0) as usize + SPARE_ENTRIES];
    let bytes = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the call writes at most `bytes` bytes to `pids`.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
    pids.truncate(count.max(0) as usize);
    pids.into_iter().filter_map(live_process).collect()
}

fn live_process(pid: libc::pid_t) -> Option<Process> {
    let pid = Pid::from_raw(pid)?;
    // Unlike the full form, the short one is also given for another user's process.
    // SAFETY: this flavour fills in this type.
    let info: libc::proc_bsdshortinfo = unsafe { info_of(pid, libc::PROC_PIDT_SHORTBSDINFO)? };
    if info.pbsi_status == libc::SZOMB {
        return None;
    }
    // SAFETY: the call takes no pointer. It returns -1 if the session is hidden.
    let session = unsafe { libc::getsid(pid.as_raw_pid()) };
    Some(Process {
        pid,
        parent: info.pbsi_ppid as i32,
        group: info.pbsi_pgid as i32,
        session: session.max(0),
    })
}

pub fn start_stamp(pid: Pid) -> Option<String> {
    // SAFETY: this flavour fills in this type.
    let info: libc::proc_bsdinfo = unsafe { info_of(pid, libc::PROC_PIDTBSDINFO)? };
    Some(format!(
        "{}.{:06}",
        info.pbi_start_tvsec, info.pbi_start_tvusec
    ))
}

/// Reads one structure about a process.
///
/// # Safety
///
/// `T` must be the type that `flavor` fills in.
unsafe fn info_of<T>(pid: Pid, flavor: c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::uninit();
    let size = size_of::<T>() as c_int;
    // SAFETY: the call writes at most `size` bytes to `info`.
    let written =
        unsafe { libc::proc_pidinfo(pid.as_raw_pid(), flavor, 0, info.as_mut_ptr().cast(), size) };
    if written != size {
        return None;
    }
    // SAFETY: the kernel has written a whole `T`.
    Some(unsafe { info.assume_init() })
}

pub fn has_variable(pid: Pid, assignment: &str) -> bool {
    let Some(block) = start_block(pid) else {
        return false;
    };
    let Some((count, strings)) = block.split_first_chunk() else {
        return false;
    };
    let argument_count = c_int::from_ne_bytes(*count) as usize;

    // The program's path comes first, then padding, then the arguments, and then the variables.
    strings
        .split(|&byte| byte == 0)
        .skip(1)
        .skip_while(|string| string.is_empty())
        .skip(argument_count)
        .any(|variable| variable == assignment.as_bytes())
}

/// The number of a process's arguments, followed by the strings that it started with.
fn start_block(pid: Pid) -> Option<Vec<u8>> {
    let read = |buffer: *mut u8, mut size: usize| {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
        // SAFETY: both calls below pass the true size of the buffer, and no more is written.
        let outcome = unsafe {
            libc::sysctl(
                name.as_mut_ptr(),
                3,
                buffer.cast(),
                &mut size,
                ptr::null_mut(),
                0,
            )
        };
        if outcome == 0 { Some(size) } else { None }
    };

    // A buffer that is too small gets the end of the block, and no error. So this one has room to
    // spare for the longest path.
    let size = read(ptr::null_mut(), 0)? + libc::PATH_MAX as usize;
    let mut block = vec![0; size];
    let written = read(block.as_mut_ptr(), size)?;
    block.truncate(written);
    Some(block)
}

/// This sees files and terminals. libproc gives a pipe no identity that `fstat` shares.
pub fn holds_any(pid: Pid, files: &[FileId]) -> bool {
    descriptors(pid)
        .iter()
        .filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32)
        .filter_map(|descriptor| file_behind(pid, descriptor.proc_fd))
        .any(|file| files.contains(&file))
}

fn descriptors(pid: Pid) -> Vec<libc::proc_fdinfo> {
    const ENTRY_BYTES: usize = size_of::<libc::proc_fdinfo>();
    let pid = pid.as_raw_pid();

    // SAFETY: with no buffer, the call only returns the size that it needs.
    let bytes = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, ptr::null_mut(), 0) };
    // SAFETY: all zeroes is a valid `proc_fdinfo`.
    let empty: libc::proc_fdinfo = unsafe { mem::zeroed() };
    let mut entries = vec![empty; bytes.max(0) as usize / ENTRY_BYTES + SPARE_ENTRIES];

    let buffer = entries.as_mut_ptr().cast();
    let size = (entries.len() * ENTRY_BYTES) as c_int;
    // SAFETY: the call writes at most `size` bytes to `buffer`.
    let bytes = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, size) };
    entries.truncate(bytes.max(0) as usize / ENTRY_BYTES);
    entries
}

fn file_behind(pid: Pid, descriptor: i32) -> Option<FileId> {
    // SAFETY: the type holds only numbers, so all zeroes is valid.
    let mut info: VnodeDescriptor = unsafe { mem::zeroed() };
    let buffer = (&raw mut info).cast();
    let size = size_of::<VnodeDescriptor>() as c_int;
    // SAFETY: the call writes at most `size` bytes to `buffer`.
    let written = unsafe {
        libc::proc_pidfdinfo(
            pid.as_raw_pid(),
            descriptor,
            PROC_PIDFDVNODEINFO,
            buffer,
            size,
        )
    };
    if written != size {
        return None;
    }
    Some(FileId {
        // `fstat` gives the device as a signed number, which the standard library widens.
        device: info.vnode.vi_stat.vst_dev as i32 as u64,
        inode: info.vnode.vi_stat.vst_ino,
    })
}

/// macOS does not say which system call a process is in.
pub fn is_reading(_pid: Pid, _file: FileId) -> bool {
    false
}
