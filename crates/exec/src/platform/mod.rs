//! The system calls that differ between Linux and macOS, or that have no safe wrapper.
//!
//! `linux` and `macos` have the same functions, and `linux` says what each is for.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod os;

use std::os::unix::process::CommandExt;
use std::process::Command;

pub(crate) use os::{
    ADOPTS_ORPHANS, Arrivals, has_variable, holds_any, is_reading, own_program, peer_pid,
    processes, rights, set_name, start_stamp, with_short_path,
};
pub use os::{adopt_orphans, await_hang_up, end_with_parent, widen};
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

/// Lets every signal reach this thread. A process inherits the blocked signals of the thread that
/// spawned it, and many runtimes block them in their worker threads.
pub(crate) fn unblock_signals() {
    // SAFETY: `sigemptyset` initialises the set before `pthread_sigmask` reads it.
    unsafe {
        let mut none: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::pthread_sigmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// On Linux, makes the command's process get TERM when the thread that spawns it dies.
pub fn end_with_caller(command: &mut Command) {
    // SAFETY: the function makes one system call at most, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(end_with_parent) };
}

#[cfg(test)]
mod tests {
    use std::io::{self, BufRead, BufReader, Write};
    use std::net::Shutdown;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::process::Stdio;

    use rustix::process::getpid;

    use super::*;

    #[test]
    fn a_child_is_seen_with_its_parent_its_variables_and_its_files() {
        let file = tempfile::tempfile().unwrap();
        let mut child = Command::new("sh")
            .args(["-c", "echo started; read line"])
            .env("MARK", "a b")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(file.try_clone().unwrap())
            .spawn()
            .unwrap();
        let pid = Pid::from_child(&child);
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();

        let table = processes();
        let process = table.iter().find(|process| process.pid == pid).unwrap();
        assert_eq!(process.parent, getpid().as_raw_pid());
        assert!(start_stamp(pid).is_some());
        assert!(has_variable(pid, "MARK=a b"));
        assert!(!has_variable(pid, "MARK=a"));
        assert!(holds_any(pid, &[FileId::of(&file.metadata().unwrap())]));

        child.kill().unwrap();
        child.wait().unwrap();
        assert!(processes().iter().all(|process| process.pid != pid));
    }

    #[test]
    fn a_hang_up_is_seen_behind_unread_data() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"unread").unwrap();
        drop(writer);
        await_hang_up(reader.as_fd()).unwrap();

        let (reader, mut writer) = UnixStream::pair().unwrap();
        writer.write_all(b"unread").unwrap();
        writer.shutdown(Shutdown::Write).unwrap();
        await_hang_up(reader.as_fd()).unwrap();
    }
}
