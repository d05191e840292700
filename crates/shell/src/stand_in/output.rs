//! The file that Claude Code gives a command for its standard output and standard error.
//!
//! The file may be rewritten only when nothing is left that could write to it. To know that, the
//! command gets an open file description of its own, with a lock on it. Every process that the
//! command starts inherits that description, and the lock lasts until the last one has closed it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::{FdFlags, fcntl_setfd};

/// The lock covers one byte far past any output, because `make -O` locks the first byte.
const LOCKED_OFFSET: libc::off_t = 1 << 62;

/// How long a process that still has the file open may take to end, and how often that is tried.
const WRITER_GRACE: Duration = Duration::from_millis(200);
const WRITER_PAUSE: Duration = Duration::from_millis(2);

const STDOUT_LINK: &str = "/proc/self/fd/1";

pub(super) struct OutputFile {
    /// The description that Claude Code passed. It can only be written.
    inherited: File,
    path: PathBuf,
}

impl OutputFile {
    /// Fails unless both streams of this process go to the output file of one of Claude's tasks.
    pub fn of_this_process() -> io::Result<Self> {
        let inherited = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stdout = fstat(&inherited)?;
        let stderr = fstat(io::stderr())?;
        let is_shared = stdout.st_dev == stderr.st_dev && stdout.st_ino == stderr.st_ino;
        let path = path_of(&inherited)?;
        let is_task_output = path.extension() == Some("output".as_ref());
        if !is_shared || !is_task_output || !inherited.metadata()?.is_file() {
            return Err(ErrorKind::Unsupported.into());
        }
        Ok(Self { inherited, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.inherited.metadata()?.len())
    }

    pub fn reader(&self) -> io::Result<File> {
        File::open(self.path_to_reopen())
    }

    /// Gives `command` the locked description. The lock can end only after `command` is dropped.
    pub fn attach(&self, command: &mut Command) -> io::Result<()> {
        if let Ok(writer) = File::options().append(true).open(self.path_to_reopen()) {
            lock(&writer, libc::F_WRLCK as _)?;
            command.stdout(writer.try_clone()?).stderr(writer);
            return Ok(());
        }

        // A sandbox may refuse to open the file for writing. The command then keeps its streams,
        // and inherits the lock on one more descriptor.
        let reader = self.reader()?;
        lock(&reader, libc::F_RDLCK as _)?;
        let leave_open = move || Ok(fcntl_setfd(&reader, FdFlags::empty())?);
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(leave_open) };
        Ok(())
    }

    /// Whether a process that the command started keeps the file open. One that is about to end,
    /// such as a server that the command has just killed, is given a moment.
    pub fn has_writer(&self) -> io::Result<bool> {
        for _ in 0..WRITER_GRACE.as_millis() / WRITER_PAUSE.as_millis() {
            match lock(&self.inherited, libc::F_WRLCK as _) {
                Ok(()) => return Ok(false),
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(WRITER_PAUSE),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Replaces the output with `view`, which was made when the output had `viewed_length` bytes.
    pub fn replace(&self, viewed_length: u64, view: &[u8]) -> io::Result<()> {
        // A process that opened the file by name holds no lock, and is noticed only by its writes.
        if self.length()? != viewed_length {
            return Ok(());
        }

        // The view overwrites blocks that the file has already, so it needs no room on the disk.
        let flags = fcntl_getfl(&self.inherited)?;
        fcntl_setfl(&self.inherited, flags - OFlags::APPEND)?;
        let written = self.inherited.write_all_at(view, 0);
        fcntl_setfl(&self.inherited, flags)?;
        written?;
        self.inherited.set_len(view.len() as u64)
    }

    /// On Linux, this is the path by which any command opens its own output, as `/dev/stdout`.
    fn path_to_reopen(&self) -> &Path {
        if cfg!(target_os = "linux") {
            Path::new(STDOUT_LINK)
        } else {
            &self.path
        }
    }
}

#[cfg(not(target_vendor = "apple"))]
fn path_of(_stdout: &File) -> io::Result<PathBuf> {
    std::fs::read_link(STDOUT_LINK)
}

#[cfg(target_vendor = "apple")]
fn path_of(stdout: &File) -> io::Result<PathBuf> {
    use std::os::unix::ffi::OsStringExt;

    let bytes = rustix::fs::getpath(stdout)?.into_bytes();
    Ok(std::ffi::OsString::from_vec(bytes).into())
}

/// Takes a lock that belongs to the open file description, without waiting.
fn lock(file: &File, kind: libc::c_short) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `flock`.
    let mut request: libc::flock = unsafe { std::mem::zeroed() };
    request.l_type = kind;
    request.l_whence = libc::SEEK_SET as _;
    request.l_start = LOCKED_OFFSET;
    request.l_len = 1;
    // SAFETY: the descriptor is open, and the call only reads `request`.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &request) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
