//! The process that makes a view, as the stand-in sees it and as it sees the stand-in.
//!
//! The viewer reads the output file on standard input. It may be started while the command runs,
//! so it learns the exit code later, from the socket that is its standard output. It answers there
//! with the view or with nothing. If the socket ends without a code, no view is wanted.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::output::OutputFile;
use super::process;

/// The hidden subcommand of the viewer. Its arguments are the output's path and the shell's line.
pub const VIEW_SUBCOMMAND: &str = "claude-view";

/// A view of gigabytes takes seconds. One that takes longer than this is waiting for something.
const VIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// A running viewer.
pub(super) struct Viewer {
    child: Child,
    socket: UnixStream,
}

impl Viewer {
    pub fn start(program: &Path, line: &str, output: &OutputFile) -> io::Result<Self> {
        let (socket, viewers_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(VIEW_TIMEOUT))?;
        let child = Command::new(program)
            .arg(VIEW_SUBCOMMAND)
            .arg(output.path())
            .arg(line)
            .stdin(output.reader()?)
            .stdout(OwnedFd::from(viewers_end))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, socket })
    }

    /// Asks for the view of a command that has ended. It is empty if the output must stay as it is.
    pub fn view(mut self, exit_code: u8) -> io::Result<Vec<u8>> {
        self.socket.write_all(&[exit_code])?;
        self.read_answer()
    }

    /// Waits until the viewer has removed what it has stored.
    pub fn dismiss(self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Write)?;
        self.read_answer()?;
        Ok(())
    }

    fn read_answer(mut self) -> io::Result<Vec<u8>> {
        process::forward_signals_to(&self.child);
        let mut view = Vec::new();
        if let Err(error) = self.socket.read_to_end(&mut view) {
            self.child.kill()?;
            return Err(error);
        }
        if !process::wait(self.child).success() {
            return Err(io::Error::other("the viewer failed"));
        }
        Ok(view)
    }
}

/// A viewer's connection to the stand-in that started it.
pub struct StandInLink(UnixStream);

impl StandInLink {
    /// The link of this process, which must be a viewer.
    pub fn of_this_process() -> io::Result<Self> {
        Ok(Self(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    /// Waits for the command's exit code. There is none if no view is wanted.
    pub fn exit_code(mut self) -> Option<i32> {
        let mut exit_code = [0];
        self.0.read_exact(&mut exit_code).ok()?;
        Some(exit_code[0].into())
    }

    /// Whether the stand-in has sent word, or sends it within `timeout`.
    pub fn has_word(&self, timeout: Duration) -> bool {
        let mut waited_for = [PollFd::new(&self.0, PollFlags::IN)];
        let timeout = Timespec::try_from(timeout).unwrap_or_default();
        poll(&mut waited_for, Some(&timeout)) != Ok(0)
    }
}
