//! Whether a file is held open for writing. Its holder's later writes would go to the inode that a rename displaces.

use std::fs::File;

/// Asked many times during one call.
#[derive(Default)]
pub(crate) struct Writers {
    /// The device and inode of every file that a visible process has open for writing.
    #[cfg(target_os = "linux")]
    listed: std::sync::OnceLock<std::collections::HashSet<(u64, u64)>>,
}

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub fn hold(&self, _file: &File) -> bool {
        false
    }

    pub fn have_come_for(&self, _file: &File) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashSet;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;
    use std::time::Duration;
    use std::{fs, io, thread};

    use super::{File, Writers};

    /// The same on every architecture that Rust supports, but not in `libc` for all of them.
    const F_SETSIG: libc::c_int = 10;

    /// A writer that is just closing, or a child between its fork and its exec, lets go within this many pauses.
    const PAUSES: usize = 10;
    const PAUSE: Duration = Duration::from_millis(3);

    impl Writers {
        /// After a no, a writer that comes waits in its `open` until `file` is closed, where leases are to be had.
        pub fn hold(&self, file: &File) -> bool {
            for _ in 0..PAUSES {
                match lease(file) {
                    Ok(()) => return false,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(PAUSE),
                    // Only a file's owner gets a lease, and not on every file system.
                    Err(_) => break,
                }
            }
            // A network file system refuses a lease that its server has not delegated, so a refusal is checked too.
            let listed = self.listed.get_or_init(open_for_writing);
            file.metadata()
                .is_ok_and(|file| listed.contains(&(file.dev(), file.ino())))
                || self.have_come_for(file)
        }

        /// Answers at once, and also for writers that `/proc` does not show: those that wait in their `open`, other
        /// users' processes, and those in other containers.
        pub fn have_come_for(&self, file: &File) -> bool {
            const NETWORK: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42]; // NFS, CIFS, SMB2
            let local = rustix::fs::fstatfs(file)
                .is_ok_and(|system| !NETWORK.contains(&(system.f_type as u32)));
            local && lease(file).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        }
    }

    /// Takes a read lease until `file` is closed. The kernel grants one only while nobody has it open for writing.
    fn lease(file: &File) -> io::Result<()> {
        // A writer that comes makes the kernel send a signal. The usual one is fatal; SIGURG is ignored.
        let requests = [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, libc::F_RDLCK)];
        requests.into_iter().try_for_each(|(command, argument)| {
            // SAFETY: the descriptor is open, and these commands take an integer and touch no memory.
            let outcome = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
            if outcome == -1 {
                Err(io::Error::last_os_error())
            } else {
                Ok(())
            }
        })
    }

    /// A descriptor's link in `/proc` is writable if the descriptor is.
    fn open_for_writing() -> HashSet<(u64, u64)> {
        let entries = |directory| fs::read_dir(directory).into_iter().flatten().flatten();
        let links = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
        let writable =
            links.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
        writable
            .filter_map(|link| fs::metadata(link.path()).ok())
            .map(|file| (file.dev(), file.ino()))
            .collect()
    }
}
