//! Linux refuses a lease on a file that has a writer, and lists open files in `/proc`.

use std::collections::HashSet;
use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use super::Writers;

/// This value is the same on every architecture that Rust supports, but `libc` does not define
/// it for all of them.
const F_SETSIG: libc::c_int = 10;

/// A writer that is just closing its file, or a child between its fork and its exec, lets go
/// of the file within this many attempts.
const MAX_LEASE_ATTEMPTS: usize = 10;
const PAUSE_BETWEEN_ATTEMPTS: Duration = Duration::from_millis(3);

/// The numbers by which `statfs` reports NFS, CIFS and SMB2.
const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

const OWNER_MAY_WRITE: u32 = 0o200;

impl Writers {
    /// Whether any process holds `file` open for writing.
    ///
    /// If none does, `file` gets a lease where the system grants one. A new writer then waits
    /// in its `open` until `file` is closed.
    pub fn hold_open(&self, file: &File) -> bool {
        for _ in 0..MAX_LEASE_ATTEMPTS {
            match take_lease(file) {
                Ok(()) => return false,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    thread::sleep(PAUSE_BETWEEN_ATTEMPTS);
                }
                // Only a file's owner gets a lease, and not on every file system.
                Err(_) => break,
            }
        }

        // A network file system also refuses a lease that its server has not delegated. So a
        // refusal alone does not prove that there is a writer.
        self.is_listed(file) || self.block_lease(file)
    }

    /// Whether a writer prevents a lease on `file`, which must be on a local file system.
    ///
    /// This never waits. It also finds the writers that `/proc` does not show: those that are
    /// waiting in their `open`, other users' processes, and those in other containers.
    pub fn block_lease(&self, file: &File) -> bool {
        let is_local = rustix::fs::fstatfs(file)
            .is_ok_and(|system| !NETWORK_FILE_SYSTEMS.contains(&(system.f_type as u32)));
        is_local && take_lease(file).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

/// Takes a read lease that lasts until `file` is closed. The kernel grants one only while
/// nobody has the file open for writing.
fn take_lease(file: &File) -> io::Result<()> {
    // The kernel sends a signal when a writer opens a leased file. The default signal would end
    // this process, while SIGURG is ignored.
    let requests = [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, libc::F_RDLCK)];
    for (command, argument) in requests {
        // SAFETY: the descriptor is open, and these commands take an integer and touch no
        // memory.
        let status = unsafe { libc::fcntl(file.as_raw_fd(), command, argument) };
        if status == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

pub fn files_open_for_writing() -> HashSet<(u64, u64)> {
    let mut files = HashSet::new();
    for process in readable_entries("/proc".into()) {
        for link in readable_entries(process.path().join("fd")) {
            // A descriptor's link in `/proc` is writable if the descriptor is.
            let is_writable = link
                .metadata()
                .is_ok_and(|metadata| metadata.mode() & OWNER_MAY_WRITE != 0);
            if is_writable && let Ok(file) = fs::metadata(link.path()) {
                files.insert((file.dev(), file.ino()));
            }
        }
    }
    files
}

/// Lists a directory and ignores all errors, since a process may end or belong to another user.
fn readable_entries(directory: PathBuf) -> impl Iterator<Item = DirEntry> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.filter_map(Result::ok)
}
