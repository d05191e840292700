//! Everything that differs between Linux and macOS.

pub(super) use os::*;

#[cfg(target_os = "linux")]
mod os {
    use std::io;
    use std::os::fd::BorrowedFd;
    use std::process::Command;

    use rustix::process::{Pid, Signal, getpid, set_child_subreaper, set_parent_process_death_signal};

    /// From now on this process adopts the server's orphans, and each of the two gets TERM when its parent dies.
    pub fn become_keeper(server: &mut Command) -> io::Result<()> {
        toolspool_exec::end_with_caller(server);
        set_child_subreaper(Some(getpid()))?;
        Ok(set_parent_process_death_signal(Some(Signal::TERM))?)
    }

    pub fn children() -> Vec<Pid> {
        let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
    }

    /// A server can then write a large result without waiting for each part to be taken.
    pub fn widen(pipe: BorrowedFd) {
        // It is refused once a user's pipes take too much memory, and a narrow pipe works too.
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, crate::lines::READ_BYTES);
    }
}

/// There is no subreaper here, so a process is out of reach once it has left the server's group.
#[cfg(not(target_os = "linux"))]
mod os {
    pub fn become_keeper(_server: &mut std::process::Command) -> std::io::Result<()> {
        Ok(())
    }

    pub fn children() -> Vec<rustix::process::Pid> {
        Vec::new()
    }

    pub fn widen(_pipe: std::os::fd::BorrowedFd) {}
}
