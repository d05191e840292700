//! Starting a command's first process, in a session of its own.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Pid;
use toolspool_records::ResultId;
use toolspool_view::Stream;

use super::tree::{ID_VARIABLE, Tree};
use crate::protocol::Launch;
use crate::{Input, platform};

/// Wide enough that tools do not wrap or cut their lines.
const PTY_COLUMNS: u16 = 200;
const PTY_ROWS: u16 = 50;

// The exit codes that a shell gives.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// The supervisor's ends of a command. None of them blocks.
pub(super) struct Spawned {
    pub tree: Tree,
    pub outputs: Vec<(Stream, File)>,
    pub input: Option<File>,
}

pub(super) struct Failure {
    pub exit_code: i32,
    pub problem: String,
}

pub(super) fn spawn(launch: &Launch, id: &ResultId) -> Result<Spawned, Failure> {
    if let Some(cwd) = launch.cwd.as_ref().map(Path::new) {
        // A failed spawn does not say whether it was the directory or the program.
        let problem = |cause| format!("cannot run in the directory {}: {cause}", cwd.display());
        std::fs::metadata(cwd.join(".")).map_err(|cause| Failure {
            exit_code: CANNOT_EXECUTE,
            problem: problem(cause),
        })?;
    }
    try_spawn(launch, id).map_err(|cause| {
        let program = launch.argv[0].display();
        match cause.kind() {
            ErrorKind::NotFound => Failure {
                exit_code: NOT_FOUND,
                problem: format!("{program}: command not found"),
            },
            _ => Failure {
                exit_code: CANNOT_EXECUTE,
                problem: format!("cannot run {program}: {cause}"),
            },
        }
    })
}

fn try_spawn(launch: &Launch, id: &ResultId) -> io::Result<Spawned> {
    let mut command = Command::new(&launch.argv[0]);
    command
        .args(&launch.argv[1..])
        .envs(launch.env.iter().cloned())
        .env(ID_VARIABLE, id.as_str());
    if let Some(cwd) = &launch.cwd {
        command.current_dir(cwd);
    }
    let (ends, theirs) = if launch.pty {
        terminal()?
    } else {
        pipes(launch.input)?
    };
    for end in ends.outputs.iter().map(|(_, end)| end).chain(&ends.input) {
        rustix::io::ioctl_fionbio(end, true)?;
    }
    let streams = [&theirs.stdout, &theirs.stderr]
        .map(|end| end.metadata().map(|file| (file.dev(), file.ino())));
    let streams = streams.into_iter().collect::<io::Result<_>>()?;
    command
        .stdin(theirs.stdin)
        .stdout(theirs.stdout)
        .stderr(theirs.stderr);

    let pty = launch.pty;
    let enter_session = move || {
        rustix::process::setsid()?;
        if pty {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    let child = unsafe { command.pre_exec(enter_session) }.spawn()?;
    Ok(Spawned {
        tree: Tree::new(Pid::from_child(&child), streams),
        outputs: ends.outputs,
        input: ends.input,
    })
}

struct OurEnds {
    outputs: Vec<(Stream, File)>,
    input: Option<File>,
}

struct TheirEnds {
    stdin: Stdio,
    stdout: File,
    stderr: File,
}

fn pipes(input: Input) -> io::Result<(OurEnds, TheirEnds)> {
    let pipe = || {
        io::pipe().map(|(reader, writer)| {
            (
                File::from(OwnedFd::from(reader)),
                File::from(OwnedFd::from(writer)),
            )
        })
    };
    let ((our_stdout, stdout), (our_stderr, stderr)) = (pipe()?, pipe()?);
    platform::widen(stdout.as_fd(), super::READ_BYTES);
    let (stdin, input) = match input {
        Input::Closed => (Stdio::null(), None),
        Input::Inherited => (Stdio::inherit(), None),
        Input::Open | Input::InheritedOrOpen => {
            pipe().map(|(theirs, ours)| (theirs.into(), Some(ours)))?
        }
    };
    let outputs = vec![(Stream::Stdout, our_stdout), (Stream::Stderr, our_stderr)];
    Ok((
        OurEnds { outputs, input },
        TheirEnds {
            stdin,
            stdout,
            stderr,
        },
    ))
}

fn terminal() -> io::Result<(OurEnds, TheirEnds)> {
    let (ours, theirs) = pty_process::blocking::open().map_err(io::Error::other)?;
    ours.resize(pty_process::Size::new(PTY_ROWS, PTY_COLUMNS))
        .map_err(io::Error::other)?;
    let ours = || ours.as_fd().try_clone_to_owned().map(File::from);
    let theirs = || theirs.as_fd().try_clone_to_owned().map(File::from);
    Ok((
        OurEnds {
            outputs: vec![(Stream::Stdout, ours()?)],
            input: Some(ours()?),
        },
        TheirEnds {
            stdin: theirs()?.into(),
            stdout: theirs()?,
            stderr: theirs()?,
        },
    ))
}
