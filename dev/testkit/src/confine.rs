//! Confines a child as an agent's sandbox does.

use std::process::Command;

/// Makes the child of `command` unable to bind, connect, configure or send on a socket, as in the sandbox of Codex.
#[cfg(target_os = "linux")]
pub fn forbid_sockets(command: &mut Command) -> &mut Command {
    use std::io;
    use std::os::unix::process::CommandExt;

    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

    const FORBIDDEN: [libc::c_long; 13] = [
        libc::SYS_accept,
        libc::SYS_accept4,
        libc::SYS_bind,
        libc::SYS_connect,
        libc::SYS_getpeername,
        libc::SYS_getsockname,
        libc::SYS_getsockopt,
        libc::SYS_listen,
        libc::SYS_recvmmsg,
        libc::SYS_sendmmsg,
        libc::SYS_sendto,
        libc::SYS_setsockopt,
        libc::SYS_shutdown,
    ];
    let instruction = |code: u32, skip_if_false: u8, value: u32| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_if_false,
        k: value,
    };

    // The number of the system call is the first field of what a filter sees.
    let mut filter = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for call in FORBIDDEN {
        let refusal = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
        filter.push(instruction(BPF_JMP | BPF_JEQ | BPF_K, 1, call as u32));
        filter.push(instruction(BPF_RET | BPF_K, 0, refusal));
    }
    filter.push(instruction(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW));

    let install = move || {
        let program = libc::sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        // SAFETY: the kernel only reads `program` and `filter`, which outlive the calls.
        let is_installed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
        };
        if !is_installed {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    };
    // SAFETY: the function makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(install) }
}

/// Makes the child of `command` unable to bind or connect a socket, as in the sandbox of Codex.
#[cfg(target_os = "macos")]
pub fn forbid_sockets(command: &mut Command) -> &mut Command {
    let mut confined = crate::process::command("/usr/bin/sandbox-exec");
    confined
        .args(["-p", "(version 1) (allow default) (deny network*)"])
        .arg(command.get_program())
        .args(command.get_args())
        .stdin(std::process::Stdio::null())
        .env_clear();
    for (name, value) in command.get_envs() {
        confined.env(name, value.unwrap_or_default());
    }
    if let Some(directory) = command.get_current_dir() {
        confined.current_dir(directory);
    }
    *command = confined;
    command
}
