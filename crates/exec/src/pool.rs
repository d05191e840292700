//! Supervisors as their owner sees them. One that is left with no children takes the next command, which then costs
//! little more than its own spawn.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{io, thread};

use rustix::event::PollFlags;

use crate::link::{Link, ready};
use crate::protocol::Request;
use crate::{Error, Result, Setup};

/// Enough for the calls that an agent makes at once. Each costs about a megabyte.
const MAX_IDLE: usize = 2;

/// A supervisor process. Dropping this ends its command.
pub struct Supervisor {
    pub(crate) link: Link,
    process: Child,
}

impl Supervisor {
    /// `inherit_input` gives it the caller's standard input, for a job that asks for that.
    pub fn spawn(setup: &Setup, inherit_input: bool) -> Result<Self> {
        let spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            // It gets neither of the caller's output streams, so nobody who reads those waits for it.
            let process = Command::new(&setup.supervisor)
                .arg("supervise")
                .envs(setup.environment.iter().copied())
                .stdin(if inherit_input {
                    Stdio::inherit()
                } else {
                    Stdio::null()
                })
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::null())
                .spawn()?;
            Ok(Self {
                link: Link::new(ours)?,
                process,
            })
        };
        let name = |cause: io::Error| {
            io::Error::new(
                cause.kind(),
                format!("{}: {cause}", setup.supervisor.display()),
            )
        };
        spawn().map_err(name).map_err(Error::Supervisor)
    }

    /// Lets it finish its command and exit. The link stays open until then, since its end would stop the command.
    pub(crate) fn retire(mut self, detach: bool) {
        let _ = self.link.ask(&Request::Retire { detach });
        let _ = thread::Builder::new().spawn(move || {
            let _ = self.process.wait();
            drop(self);
        });
    }

    /// An idle supervisor has nothing to say, so its link is ready only if it has died.
    fn is_alive(&self) -> bool {
        ready(
            [std::os::fd::AsFd::as_fd(&self.link)],
            PollFlags::IN,
            Some(Instant::now()),
        )
        .is_ok_and(|ready| !ready[0])
    }
}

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

    pub fn take(&self) -> Result<Supervisor> {
        let idle = self.idle().pop();
        match idle {
            Some(supervisor) if supervisor.is_alive() => Ok(supervisor),
            other => {
                other.into_iter().for_each(|dead| dead.retire(false));
                Supervisor::spawn(&self.setup, false)
            }
        }
    }

    pub fn give_back(&self, supervisor: Supervisor) {
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            return idle.push(supervisor);
        }
        drop(idle);
        supervisor.retire(false);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Supervisor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for Supervisor { link, mut process } in self.idle().drain(..) {
            drop(link);
            let _ = process.wait();
        }
    }
}
