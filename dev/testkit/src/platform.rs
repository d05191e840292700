//! What Linux and macOS tell about a process, each in its own way.

pub(crate) use system::{ExitWatch, last_signal, parent, peak_bytes};

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::OwnedFd;

    use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

    use crate::process::try_status;

    pub struct ExitWatch {
        /// This becomes readable when the process ends, and stays so.
        pub descriptor: OwnedFd,
    }

    impl ExitWatch {
        pub fn open(pid: Pid) -> Option<Self> {
            let descriptor = pidfd_open(pid, PidfdFlags::empty()).ok()?;
            Some(Self { descriptor })
        }

        pub fn kill(&self) -> bool {
            pidfd_send_signal(&self.descriptor, Signal::KILL).is_ok()
        }
    }

    pub fn peak_bytes(pid: u32) -> Option<u64> {
        let kibibytes = try_status(pid, "VmHWM:")?;
        Some(kibibytes << 10)
    }

    pub fn parent(pid: u32) -> Option<u32> {
        Some(try_status(pid, "PPid:")? as u32)
    }

    pub fn last_signal() -> libc::c_int {
        libc::SIGRTMAX()
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::{mem, ptr};

    use rustix::event::kqueue::kqueue;
    use rustix::process::{Pid, Signal, kill_process};

    pub struct ExitWatch {
        /// A queue that becomes readable when the process ends. It stays so, because its event is never taken.
        pub descriptor: OwnedFd,
        pid: Pid,
    }

    impl ExitWatch {
        pub fn open(pid: Pid) -> Option<Self> {
            let descriptor = kqueue().unwrap();
            let exit = libc::kevent {
                ident: pid.as_raw_pid() as usize,
                filter: libc::EVFILT_PROC,
                flags: libc::EV_ADD,
                fflags: libc::NOTE_EXIT,
                data: 0,
                udata: ptr::null_mut(),
            };
            let queue = descriptor.as_raw_fd();
            // SAFETY: the call reads one event, and is asked to return none.
            let result = unsafe { libc::kevent(queue, &exit, 1, ptr::null_mut(), 0, ptr::null()) };
            if result != 0 {
                return None;
            }
            Some(Self { descriptor, pid })
        }

        pub fn kill(&self) -> bool {
            kill_process(self.pid, Signal::KILL).is_ok()
        }
    }

    pub fn peak_bytes(pid: u32) -> Option<u64> {
        // SAFETY: all zeroes is a valid `rusage_info_v4`, and that is the version which the call fills in.
        unsafe {
            let mut usage: libc::rusage_info_v4 = mem::zeroed();
            let buffer = (&raw mut usage).cast();
            if libc::proc_pid_rusage(pid.cast_signed(), libc::RUSAGE_INFO_V4, buffer) != 0 {
                return None;
            }
            Some(usage.ri_lifetime_max_phys_footprint)
        }
    }

    pub fn parent(pid: u32) -> Option<u32> {
        let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
        // SAFETY: all zeroes is a valid `proc_bsdinfo`, and the call is given its size.
        unsafe {
            let mut info: libc::proc_bsdinfo = mem::zeroed();
            let buffer = (&raw mut info).cast();
            if libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 0, buffer, size)
                != size
            {
                return None;
            }
            Some(info.pbi_ppid)
        }
    }

    pub fn last_signal() -> libc::c_int {
        libc::SIGUSR2
    }
}
