//! Starting a command's first process, in a session of its own.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::io::ioctl_fionbio;
use rustix::process::Pid;
use toolspool_records::ResultId;
use toolspool_view::Stream;

use crate::platform::{self, Arrivals, FileId};
use crate::protocol::Launch;
use crate::tree::{ID_VARIABLE, NAME_VARIABLE, Tree};
use crate::{Input, exit_code};

/// The terminal is wide enough that tools do not wrap or cut their lines.
const PTY_COLUMNS: u16 = 200;
const PTY_ROWS: u16 = 50;

/// A command that has started, with the supervisor's ends of its streams. None of them blocks.
pub(super) struct Spawned {
    pub tree: Tree,
    pub outputs: Vec<(Stream, File)>,
    /// This watches stdout and stderr, in that order, if the command has both.
    pub arrivals: Option<Arrivals>,
    pub input: Option<File>,
    /// The file that the command reads that input from.
    pub input_file: Option<FileId>,
}

/// Why a command did not start.
pub(super) struct Failure {
    pub exit_code: u8,
    pub problem: String,
}

/// Both ends of a command's standard streams.
struct Streams {
    our_outputs: Vec<(Stream, File)>,
    our_input: Option<File>,
    their_stdin: Stdio,
    their_stdout: File,
    their_stderr: File,
}

pub(super) fn spawn(launch: &Launch, id: &ResultId) -> Result<Spawned, Failure> {
    // A failed spawn does not say whether the directory or the program was at fault.
    if let Some(cwd) = &launch.cwd {
        check_directory(Path::new(cwd))?;
    }

    try_spawn(launch, id).map_err(|cause| {
        let program = launch.argv[0].display();
        let problem = match cause.kind() {
            ErrorKind::NotFound if names_existing_file(launch) => format!(
                "cannot run {program}: its interpreter was not found. Check its #! line, which \
                 must not end in CRLF"
            ),
            ErrorKind::NotFound => format!("{program}: command not found"),
            ErrorKind::ArgumentListTooLong => format!(
                "cannot run {program}: an argument or a variable is too long for the system. Put \
                 the text in a file, or send it on standard input"
            ),
            _ => format!("cannot run {program}: {cause}"),
        };
        Failure {
            exit_code: exit_code::from_spawn_error(&cause),
            problem,
        }
    })
}

/// Whether the program is given as a path, and a file is there.
fn names_existing_file(launch: &Launch) -> bool {
    let program = &launch.argv[0];
    let directory = Path::new(launch.cwd.as_deref().unwrap_or_default());
    program.as_encoded_bytes().contains(&b'/') && directory.join(program).is_file()
}

fn check_directory(cwd: &Path) -> Result<(), Failure> {
    // Looking up `.` inside the path succeeds only for a directory that may be entered.
    match fs::metadata(cwd.join(".")) {
        Ok(_) => Ok(()),
        Err(cause) => Err(Failure {
            exit_code: exit_code::CANNOT_EXECUTE,
            problem: format!("cannot run in the directory {}: {cause}", cwd.display()),
        }),
    }
}

fn try_spawn(launch: &Launch, id: &ResultId) -> io::Result<Spawned> {
    let streams = if launch.pty {
        open_terminal()?
    } else {
        open_pipes(launch)?
    };
    for (_, output) in &streams.our_outputs {
        ioctl_fionbio(output, true)?;
    }
    if let Some(input) = &streams.our_input {
        ioctl_fionbio(input, true)?;
    }
    let output_files = vec![
        FileId::of(&streams.their_stdout.metadata()?),
        FileId::of(&streams.their_stderr.metadata()?),
    ];

    let arrivals = match streams.our_outputs.as_slice() {
        [(_, stdout), (_, stderr)] => Some(Arrivals::new([stdout.as_fd(), stderr.as_fd()])?),
        _ => None,
    };

    // A terminal is both the input and the output. The two ends of a pipe are one file.
    let input_file = match &streams.our_input {
        Some(_) if launch.pty => Some(output_files[0]),
        Some(pipe) => Some(FileId::of(&pipe.metadata()?)),
        None => None,
    };

    let mut command = Command::new(&launch.argv[0]);
    command
        .args(&launch.argv[1..])
        .envs(launch.env.iter().cloned())
        .env(ID_VARIABLE, id.as_str())
        .env_remove(NAME_VARIABLE)
        .stdin(streams.their_stdin)
        .stdout(streams.their_stdout)
        .stderr(streams.their_stderr);
    if let Some(cwd) = &launch.cwd {
        command.current_dir(cwd);
    }
    let has_terminal = launch.pty;
    // SAFETY: the function makes two system calls at most, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || enter_new_session(has_terminal)) };
    let child = command.spawn()?;

    Ok(Spawned {
        tree: Tree::of_command(Pid::from_child(&child), id.clone(), output_files),
        outputs: streams.our_outputs,
        arrivals,
        input: streams.our_input,
        input_file,
    })
}

/// Runs in the child, between `fork` and `exec`.
fn enter_new_session(has_terminal: bool) -> io::Result<()> {
    rustix::process::setsid()?;
    if has_terminal {
        rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    }
    Ok(())
}

fn open_pipes(launch: &Launch) -> io::Result<Streams> {
    let (our_stdout, their_stdout) = pipe()?;
    platform::widen(their_stdout.as_fd(), super::READ_BYTES);
    let mut our_outputs = vec![(Stream::Stdout, our_stdout)];

    let their_stderr = if launch.merge_streams {
        duplicate(&their_stdout)?
    } else {
        let (reader, writer) = pipe()?;
        our_outputs.push((Stream::Stderr, reader));
        writer
    };

    let mut our_input = None;
    let their_stdin = match launch.input {
        Input::Closed => Stdio::null(),
        Input::Inherited => Stdio::inherit(),
        Input::Open | Input::InheritedOrOpen => {
            let (reader, writer) = pipe()?;
            our_input = Some(writer);
            reader.into()
        }
    };

    Ok(Streams {
        our_outputs,
        our_input,
        their_stdin,
        their_stdout,
        their_stderr,
    })
}

/// A terminal merges the command's two output streams, so all of its output counts as stdout.
fn open_terminal() -> io::Result<Streams> {
    let (ours, theirs) = pty_process::blocking::open().map_err(io::Error::other)?;
    let size = pty_process::Size::new(PTY_ROWS, PTY_COLUMNS);
    ours.resize(size).map_err(io::Error::other)?;

    Ok(Streams {
        our_outputs: vec![(Stream::Stdout, duplicate(&ours)?)],
        our_input: Some(duplicate(&ours)?),
        their_stdin: duplicate(&theirs)?.into(),
        their_stdout: duplicate(&theirs)?,
        their_stderr: duplicate(&theirs)?,
    })
}

/// Returns the reading end and the writing end of a new pipe.
fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

fn duplicate(descriptor: impl AsFd) -> io::Result<File> {
    descriptor.as_fd().try_clone_to_owned().map(File::from)
}
