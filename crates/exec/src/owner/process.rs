//! A supervisor process as its owner sees it.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use toolspool_records::ResultId;

use super::Inheritance;
use crate::link::Link;
use crate::protocol::{Reply, Request, Start, State, frame};
use crate::tree::NAME_VARIABLE;
use crate::{Error, Result, Setup, readiness};

/// A supervisor answers its first request without touching the store, in milliseconds. A program
/// that is silent for this long is no supervisor.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// A supervisor's link closes as the process exits, so its exit status follows within moments.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(1);

/// A supervisor process. Dropping this closes the link, which makes the process end its command.
#[doc(hidden)]
pub struct Supervisor {
    pub(crate) link: Link,
    process: Child,
    inheritance: Inheritance,
    /// Whether the program is known to be a supervisor.
    is_proven: bool,
}

impl Supervisor {
    /// Starts a supervisor. With `inherit_input` it gets this process's standard input, which a
    /// job with inherited input needs.
    pub fn spawn(setup: &Setup, inherit_input: bool) -> Result<Self> {
        Self::try_spawn(setup, inherit_input).map_err(|cause| {
            let message = format!("{}: {cause}", setup.supervisor.display());
            Error::Supervisor(io::Error::new(cause.kind(), message))
        })
    }

    /// Skips the check that the program is a supervisor, for a caller that is that program.
    #[must_use]
    pub fn trusted(self) -> Self {
        Self {
            is_proven: true,
            ..self
        }
    }

    fn try_spawn(setup: &Setup, inherit_input: bool) -> io::Result<Self> {
        let (our_end, their_end) = UnixStream::pair()?;
        let stdin = if inherit_input {
            Stdio::inherit()
        } else {
            Stdio::null()
        };
        let inheritance = Inheritance::now();
        // The supervisor gets neither of this process's output streams. If it did, whoever reads
        // them would see no end of file until the supervisor exits.
        let process = setup
            .supervisor_command()
            .env(NAME_VARIABLE, ResultId::random().as_str())
            .stdin(stdin)
            .stdout(OwnedFd::from(their_end))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            link: Link::new(our_end)?,
            process,
            inheritance,
            is_proven: false,
        })
    }

    /// Starts a command, and returns the supervisor with the command's first state.
    pub(crate) fn start(mut self, start: Start, setup: &Setup) -> Result<(Self, State)> {
        if !self.is_proven {
            if let Err(cause) = self.link.ask_within(&Request::State, GREETING_TIMEOUT) {
                // No command has started, so nothing is lost. A program that is no supervisor
                // would not notice that its link has closed.
                if cause.kind() != ErrorKind::UnexpectedEof {
                    let _ = self.process.kill();
                }
                return Err(self.into_start_error(cause, setup));
            }
            self.is_proven = true;
        }

        match self.link.ask(&Request::Start(Box::new(start))) {
            Ok(Reply::State(state)) => Ok((self, *state)),
            Ok(Reply::Refused(reason)) => {
                self.retire();
                Err(Error::Refused(reason))
            }
            Err(cause) => Err(self.into_start_error(cause, setup)),
        }
    }

    /// Whether this idle supervisor is alive, and would give a command this inheritance.
    pub(super) fn can_serve(&self, inheritance: &Inheritance) -> bool {
        // An idle supervisor sends nothing, so its link is readable only if it has died.
        let is_alive = matches!(readiness::is_readable(&self.link), Ok(false));
        is_alive && self.inheritance == *inheritance
    }

    /// Lets the command outlive this process. The supervisor exits after it.
    pub(crate) fn detach(mut self) {
        let _ = self.link.ask(&Request::Retire { detach: true });
        let _ = thread::Builder::new().spawn(move || self.process.wait());
    }

    /// Tells a supervisor whose command has ended to exit.
    pub(super) fn retire(self) {
        let _ = thread::Builder::new().spawn(move || self.retire_and_wait());
    }

    pub(super) fn retire_and_wait(mut self) {
        if !self.inheritance.is_from_this_process() {
            return;
        }
        // Closing the link would not be enough, since a child of `fork` may hold a copy of it.
        let _ = self.link.tell(&Request::Retire { detach: false });
        let _ = self.process.wait();
    }

    /// Gives up a supervisor that did not answer a request to start, and explains the failure.
    fn into_start_error(self, cause: io::Error, setup: &Setup) -> Error {
        let mut process = self.process;
        drop(self.link);

        // A supervisor of the unversioned protocol cannot say that it does not understand. It
        // reads the request and exits with success, which no crash does.
        let is_unversioned =
            cause.kind() == ErrorKind::UnexpectedEof && exits_with_success(&mut process);
        let _ = thread::Builder::new().spawn(move || process.wait());

        if is_unversioned || frame::is_mismatch(&cause) {
            Error::SupervisorReplaced(setup.supervisor.clone())
        } else {
            let message = format!(
                "{} did not answer as a supervisor does: {cause}",
                setup.supervisor.display()
            );
            Error::Supervisor(io::Error::new(cause.kind(), message))
        }
    }
}

fn exits_with_success(process: &mut Child) -> bool {
    let deadline = Instant::now() + EXIT_TIMEOUT;
    loop {
        match process.try_wait() {
            Ok(Some(status)) => return status.success(),
            Ok(None) if Instant::now() < deadline => thread::sleep(EXIT_CHECK_INTERVAL),
            Ok(None) | Err(_) => return false,
        }
    }
}
