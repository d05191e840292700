//! What a process knows and holds as the owner of commands: its supervisors, busy and idle.
//!
//! A supervisor that is left with no children takes the owner's next command. That command then
//! costs little more than its own spawn.

mod inheritance;
mod process;
mod roster;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use inheritance::Inheritance;
pub use process::Supervisor;
pub(crate) use roster::{Found, Roster};

use crate::protocol::{Reply, Request, State, Until};
use crate::{Result, Setup};

/// This many idle supervisors cover the calls that an agent makes at once. Each costs about a
/// megabyte.
const MAX_IDLE: usize = 2;

/// The supervisors and the commands of one [`crate::Commands`] and its clones.
pub(crate) struct Owner {
    pub setup: Setup,
    pub roster: Roster,
    idle: Mutex<Vec<Supervisor>>,
}

impl Owner {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            roster: Roster::default(),
            idle: Mutex::default(),
        }
    }

    /// Returns an idle supervisor that is as good as a new one, or spawns a new one.
    pub fn take_supervisor(&self) -> Result<Supervisor> {
        let inheritance = Inheritance::now();
        loop {
            let Some(supervisor) = self.lock_idle().pop() else {
                return Supervisor::spawn(&self.setup, false);
            };
            if supervisor.can_serve(&inheritance) {
                return Ok(supervisor);
            }
            supervisor.retire();
        }
    }

    /// Keeps an idle supervisor for a later command, or retires it if there are enough.
    pub fn keep_idle(&self, supervisor: Supervisor) {
        let mut idle = self.lock_idle();
        if idle.len() < MAX_IDLE {
            idle.push(supervisor);
        } else {
            drop(idle);
            supervisor.retire();
        }
    }

    /// Takes a supervisor back from the watch that started its command. `state` is the last that
    /// the watch has heard.
    pub fn take_back(self: &Arc<Self>, mut supervisor: Supervisor, state: &State) {
        if !state.record.open {
            self.finish(supervisor, state);
            return;
        }

        let id = state.record.id.clone();
        self.roster.leave_running(&id);
        // The thread holds the link, whose closing would stop the command.
        let owner = Arc::downgrade(self);
        let _ = thread::Builder::new().spawn(move || {
            let request = Request::Watch(Until::CLOSED);
            let reply = supervisor.link.ask_until(&request, None, None);
            match (owner.upgrade(), reply) {
                (Some(owner), Ok(Some(Reply::State(state)))) => owner.finish(supervisor, &state),
                (Some(owner), _) => {
                    owner.roster.remove(&id);
                    supervisor.retire();
                }
                (None, _) => supervisor.retire(),
            }
        });
    }

    fn finish(&self, supervisor: Supervisor, state: &State) {
        // This comes first, so that nobody looks for this command at a supervisor that has another.
        self.roster.note_end(state);
        if state.idle {
            self.keep_idle(supervisor);
        } else {
            supervisor.retire();
        }
    }

    fn lock_idle(&self) -> MutexGuard<'_, Vec<Supervisor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        for supervisor in self.lock_idle().drain(..) {
            supervisor.retire_and_wait();
        }
    }
}
