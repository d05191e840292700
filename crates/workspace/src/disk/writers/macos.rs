//! macOS has no leases, but lists the open files of the user's processes through libproc.

use std::collections::HashSet;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::ptr;

use super::Writers;

/// The flavour of `proc_pidfdinfo` that fills in a [`VnodeDescriptor`].
const PROC_PIDFDVNODEINFO: c_int = 1;

/// The kernel's flag for a descriptor that may be written to.
const FWRITE: u32 = 2;

/// A list may grow by this many entries between the call that sizes it and the call that fills it.
const SPARE_ENTRIES: usize = 256;

/// This is `struct vnode_fdinfo` of `sys/proc_info.h`, which the libc crate lacks.
#[repr(C)]
struct VnodeDescriptor {
    open_flags: u32,
    /// The other fields of a `struct proc_fileinfo`.
    _file_info: [u32; 5],
    vnode: libc::vnode_info,
}

impl Writers {
    /// Whether a process of this user holds `file` open for writing.
    pub fn hold_open(&self, file: &File) -> bool {
        self.is_listed(file)
    }

    /// Always false, since there are no leases.
    pub fn block_lease(&self, _file: &File) -> bool {
        false
    }
}

pub fn files_open_for_writing() -> HashSet<(u64, u64)> {
    let mut files = HashSet::new();
    for pid in process_ids() {
        for descriptor in descriptors_of(pid) {
            if descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32
                && let Some(open_file) = describe(pid, descriptor.proc_fd)
                && open_file.open_flags & FWRITE != 0
            {
                // The standard library widens a device's number as a signed one.
                let stat = open_file.vnode.vi_stat;
                files.insert((stat.vst_dev.cast_signed() as u64, stat.vst_ino));
            }
        }
    }
    files
}

fn process_ids() -> Vec<libc::pid_t> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut pids = vec![0; count.max(0) as usize + SPARE_ENTRIES];
    let bytes = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the call writes at most `bytes` bytes to `pids`.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
    pids.truncate(count.max(0) as usize);
    pids
}

/// The descriptors of a process. There are none if it has ended or is another user's.
fn descriptors_of(pid: libc::pid_t) -> Vec<libc::proc_fdinfo> {
    let list = |buffer: *mut c_void, bytes: usize| {
        // SAFETY: both calls below pass the true size of the buffer, and no more is written.
        let filled =
            unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, bytes as c_int) };
        filled.max(0) as usize / size_of::<libc::proc_fdinfo>()
    };
    let unused = libc::proc_fdinfo {
        proc_fd: 0,
        proc_fdtype: 0,
    };
    let mut descriptors = vec![unused; list(ptr::null_mut(), 0) + SPARE_ENTRIES];
    let bytes = size_of_val(descriptors.as_slice());
    let count = list(descriptors.as_mut_ptr().cast(), bytes);
    descriptors.truncate(count);
    descriptors
}

fn describe(pid: libc::pid_t, descriptor: c_int) -> Option<VnodeDescriptor> {
    let mut info = MaybeUninit::<VnodeDescriptor>::uninit();
    let buffer = info.as_mut_ptr().cast();
    let size = size_of::<VnodeDescriptor>() as c_int;
    // SAFETY: the call writes at most `size` bytes to `info`.
    let written =
        unsafe { libc::proc_pidfdinfo(pid, descriptor, PROC_PIDFDVNODEINFO, buffer, size) };
    if written != size {
        return None;
    }
    // SAFETY: the kernel has written a whole `VnodeDescriptor`.
    Some(unsafe { info.assume_init() })
}
