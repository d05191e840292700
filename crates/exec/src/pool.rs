//! Supervisor processes as their owner sees them, and a pool of idle ones.
//!
//! A supervisor that is left with no children takes the owner's next command. That command then
//! costs little more than its own spawn.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::link::Link;
use crate::protocol::{Request, frame};
use crate::{Error, Result, Setup, readiness};

/// This many idle supervisors cover the calls that an agent makes at once. Each costs about a
/// megabyte.
const MAX_IDLE: usize = 2;

/// A supervisor's link closes as the process exits, so its exit status follows within moments.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(1);

/// A supervisor process. Dropping this closes the link, which makes the process end its command.
#[doc(hidden)]
pub struct Supervisor {
    pub(crate) link: Link,
    process: Child,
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

    fn try_spawn(setup: &Setup, inherit_input: bool) -> io::Result<Self> {
        let (our_end, their_end) = UnixStream::pair()?;
        let stdin = if inherit_input {
            Stdio::inherit()
        } else {
            Stdio::null()
        };
        // The supervisor gets neither of this process's output streams. If it did, whoever reads
        // them would see no end of file until the supervisor exits.
        let process = Command::new(&setup.supervisor)
            .arg("supervise")
            .envs(setup.environment.iter().copied())
            .stdin(stdin)
            .stdout(OwnedFd::from(their_end))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            link: Link::new(our_end)?,
            process,
        })
    }

    /// Lets the supervisor finish its command and exit.
    pub(crate) fn retire(mut self, detach: bool) {
        let _ = self.link.ask(&Request::Retire { detach });
        let _ = thread::Builder::new().spawn(move || {
            let _ = self.process.wait();
            // Closing the link any earlier would stop the command.
            drop(self.link);
        });
    }

    /// Gives up a supervisor that did not answer a request to start, and explains the failure.
    pub(crate) fn into_start_error(self, cause: io::Error, setup: &Setup) -> Error {
        let Self { link, mut process } = self;
        drop(link);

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

    /// An idle supervisor sends nothing, so its link is readable only if it has died.
    fn is_alive(&self) -> bool {
        matches!(readiness::is_readable(&self.link), Ok(false))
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

/// The idle supervisors of one owner.
pub(crate) struct Pool {
    setup: Setup,
    idle: Mutex<Vec<Supervisor>>,
}

impl Pool {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            idle: Mutex::default(),
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Returns an idle supervisor, or spawns a new one.
    pub fn take(&self) -> Result<Supervisor> {
        let idle = self.lock_idle().pop();
        if let Some(supervisor) = idle {
            if supervisor.is_alive() {
                return Ok(supervisor);
            }
            supervisor.retire(false);
        }
        Supervisor::spawn(&self.setup, false)
    }

    /// Keeps an idle supervisor for a later command, or retires it if the pool is full.
    pub fn give_back(&self, supervisor: Supervisor) {
        let mut idle = self.lock_idle();
        if idle.len() < MAX_IDLE {
            idle.push(supervisor);
        } else {
            drop(idle);
            supervisor.retire(false);
        }
    }

    fn lock_idle(&self) -> MutexGuard<'_, Vec<Supervisor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for Supervisor { link, mut process } in self.lock_idle().drain(..) {
            // An idle supervisor exits as soon as its link closes.
            drop(link);
            let _ = process.wait();
        }
    }
}
