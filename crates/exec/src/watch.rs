//! Following one command through its supervisor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use toolspool_records::Record;
use toolspool_results::Results;
use toolspool_store::Original;

use crate::attach::attach;
use crate::link::Link;
use crate::pool::{Pool, Supervisor};
use crate::protocol::{Reply, Request, State, Until, is_running};
use crate::readiness::{earliest, has_passed};
use crate::until::Matcher;
use crate::{Cancel, Error, Result, Wait, Waited};

/// How long to wait for a reply that is due. It is longer than a supervisor spends on ending a
/// tree.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// A handle on one command, with the last state that was heard of it.
///
/// Dropping a watch does not stop the command. If this process started the command, the command
/// ends when this process does, unless [`Watch::detach`] was called.
pub struct Watch {
    pub(crate) results: Results,
    pub(crate) state: State,
    contact: Contact,
}

/// How a watch reaches its command's supervisor.
pub(crate) enum Contact {
    /// This process started the command. An idle supervisor goes back to the pool afterwards.
    Owner(Supervisor, Arc<Pool>),
    /// This process has connected to the command's socket.
    Peer(Link),
    /// The supervisor, which has this process id, speaks another version of the protocol.
    OtherVersion(Option<Pid>),
    /// The supervisor has gone, or is out of reach.
    None,
}

impl Contact {
    fn link(&mut self) -> Option<&mut Link> {
        match self {
            Self::Owner(supervisor, _) => Some(&mut supervisor.link),
            Self::Peer(link) => Some(link),
            Self::OtherVersion(_) | Self::None => None,
        }
    }
}

impl Watch {
    pub(crate) fn new(results: Results, state: State, contact: Contact) -> Self {
        Self {
            results,
            state,
            contact,
        }
    }

    /// The command's record, as it was when this watch last heard of it.
    pub fn record(&self) -> &Record {
        &self.state.record
    }

    /// Whether the command itself was still running when this watch last heard of it.
    pub fn is_running(&self) -> bool {
        is_running(self.record())
    }

    /// The command's output so far.
    #[doc(hidden)]
    pub fn original(&self) -> Result<Original> {
        let unstored = self.state.unstored.as_ref();
        if !self.state.in_ledger
            && let Some(unstored) = unstored
        {
            return Ok(Original::unstored(unstored));
        }
        let store = self.results.store()?;
        Ok(store.original_with(&self.record().id, unstored)?)
    }

    /// Waits as `wait` says, and looks only at the output after `cursor`.
    ///
    /// If the command itself has already ended, this waits for what it left in the background.
    pub fn wait(&mut self, cursor: u64, wait: &Wait) -> Result<Waited> {
        self.check_cursor(cursor)?;

        let deadline = deadline_after(wait.limit);
        let cancel = wait.cancel.as_ref();
        let was_running = self.is_running();
        let wakes_on_output = wait.until.is_some() || wait.quiet.is_some();
        let pattern = wait.until.as_ref();
        let mut matcher = pattern.map(|pattern| Matcher::new(pattern, cursor));

        let mut is_last_round = false;
        loop {
            let matched = match &mut matcher {
                Some(matcher) => Some(matcher.advance(&self.original()?, &self.state.echoes)?),
                None => None,
            };
            let mut until = Until {
                ended: was_running,
                ..Until::CLOSED
            };
            if wakes_on_output {
                until.longer_than = self.record().totals.bytes();
            }

            let is_satisfied = matched == Some(true) || until.is_met_by(self.record());
            if is_satisfied || is_last_round || has_passed(deadline) {
                return Ok(Waited { matched });
            }

            let round_deadline = earliest([deadline, deadline_after(wait.quiet)]);
            let was_updated = self.exchange(&Request::Watch(until), round_deadline, cancel)?;
            if !was_updated || cancel.is_some_and(Cancel::is_cancelled) {
                // The wait is over. One more round matches the pattern against the newest state.
                self.request(&Request::State)?;
                is_last_round = true;
            }
        }
    }

    /// Sends a signal to the command's process group.
    pub fn signal(&mut self, signal: i32) -> Result<()> {
        self.request(&Request::Signal(signal))
    }

    /// Ends the command's whole tree, and waits until it has ended.
    pub fn stop(&mut self) -> Result<()> {
        self.request(&Request::Stop)?;
        self.request(&Request::Watch(Until::CLOSED))?;
        if self.record().open {
            return Err(self.unreachable_error());
        }
        Ok(())
    }

    /// Lets a command that this process started outlive this process.
    pub fn detach(mut self) {
        self.release_supervisor(true);
    }

    pub(crate) fn send(mut self, bytes: &[u8], eof: bool, timeout: Duration) -> Result<()> {
        let record = &self.state.record;
        if !record.open
            && let Some(run) = &record.run
        {
            return Err(Error::Ended(record.id.clone(), run.status));
        }
        let Contact::Peer(link) = &mut self.contact else {
            return Err(self.unreachable_error());
        };

        let request = Request::Send {
            bytes: bytes.to_vec(),
            eof,
            timeout,
        };
        let deadline = Instant::now().checked_add(timeout + STOP_TIMEOUT);
        match link.ask_until(&request, deadline, None) {
            Ok(Some(Reply::State(_))) => Ok(()),
            Ok(Some(Reply::Refused(reason))) => Err(Error::Refused(reason)),
            Ok(None) | Err(_) => {
                let reason = format!("command {} ended before it took the input", record.id);
                Err(Error::Refused(reason))
            }
        }
    }

    /// Refuses a cursor past the end of the output, provided that the end is known. The ledger's
    /// sizes for an open record lag behind, so then only the supervisor knows it.
    fn check_cursor(&self, cursor: u64) -> Result<()> {
        let end = self.record().totals.bytes();
        let has_link = matches!(self.contact, Contact::Owner(..) | Contact::Peer(_));
        let is_end_known = has_link || !self.record().open;
        if is_end_known && cursor > end {
            return Err(Error::PastEnd { cursor, end });
        }
        Ok(())
    }

    /// Explains why a command whose record is open cannot be acted on.
    fn unreachable_error(&self) -> Error {
        let id = self.record().id.clone();
        match self.contact {
            Contact::OtherVersion(pid) => Error::OtherVersion {
                id,
                supervisor_pid: pid.map(Pid::as_raw_pid),
            },
            _ => Error::OutOfReach(id),
        }
    }

    /// Makes a request whose reply is due soon, and updates the state from the reply.
    fn request(&mut self, request: &Request) -> Result<()> {
        self.exchange(request, Some(Instant::now() + STOP_TIMEOUT), None)?;
        Ok(())
    }

    /// Makes a request, and updates the state from the reply, or from the ledger if the supervisor
    /// has gone. Returns false if there is nobody to ask, or if `deadline` or `cancel` ended the
    /// wait for the reply.
    fn exchange(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<&Cancel>,
    ) -> Result<bool> {
        if !self.record().open {
            return Ok(false);
        }
        let Some(link) = self.contact.link() else {
            return Ok(false);
        };

        let mut state = match link.ask_until(request, deadline, cancel.map(Cancel::descriptor)) {
            Ok(None) => return Ok(false),
            Ok(Some(Reply::State(state))) => *state,
            Ok(Some(Reply::Refused(reason))) => return Err(Error::Refused(reason)),
            Err(cause) if !self.state.in_ledger => return Err(Error::Supervisor(cause)),
            Err(_) => self.reattach()?,
        };
        // Only an answer moves this watch's cursor.
        state.record.cursor = self.record().cursor;
        self.state = state;
        Ok(true)
    }

    /// Replaces a broken link, and returns the command's current state.
    fn reattach(&mut self) -> Result<State> {
        self.release_supervisor(false);
        let (state, contact) = attach(self.results.store()?, &self.record().id)?;
        self.contact = contact;
        Ok(state)
    }

    fn release_supervisor(&mut self, detach: bool) {
        let contact = std::mem::replace(&mut self.contact, Contact::None);
        let Contact::Owner(supervisor, pool) = contact else {
            return;
        };
        if self.state.idle {
            pool.give_back(supervisor);
        } else {
            supervisor.retire(detach);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.release_supervisor(false);
    }
}

fn deadline_after(duration: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(duration?)
}
