//! Following one command through its supervisor.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use toolspool_records::Record;
use toolspool_results::Answer;
use toolspool_store::Original;

use crate::attach::{attach, state_in_store};
use crate::link::Link;
use crate::owner::Supervisor;
use crate::protocol::{Reply, Request, State, Until, is_running};
use crate::readiness::{earliest, has_passed};
use crate::until::Matcher;
use crate::{Cancel, Commands, Error, Result, Wait, Waited, unlinked};

/// How long to wait for a reply that is due. It is longer than a supervisor spends on ending a
/// tree.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// Input is sent in messages of at most this size.
const MAX_SEND_BYTES: usize = 16 << 20;

/// A handle on one command, with the last state that was heard of it.
///
/// Dropping a watch does not stop the command. If this process started the command, the command
/// ends when this process does, unless [`Watch::detach`] was called.
pub struct Watch {
    pub(crate) commands: Commands,
    pub(crate) state: State,
    contact: Contact,
}

/// How a watch reaches its command's supervisor.
pub(crate) enum Contact {
    /// This watch started the command, and hands the supervisor back afterwards.
    Owner(Box<Supervisor>),
    /// This watch has a link of its own.
    Peer(Link),
    /// The supervisor, which has this process id, speaks another version of the protocol. The
    /// command is followed in the ledger.
    OtherVersion(Option<Pid>),
    /// The supervisor has gone or is out of reach, and the command is followed in the ledger.
    Ledger,
}

impl Contact {
    fn link(&mut self) -> Option<&mut Link> {
        match self {
            Self::Owner(supervisor) => Some(&mut supervisor.link),
            Self::Peer(link) => Some(link),
            Self::OtherVersion(_) | Self::Ledger => None,
        }
    }
}

impl Watch {
    pub(crate) fn new(commands: Commands, state: State, contact: Contact) -> Self {
        Self {
            commands,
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

    /// Whether the command was at a prompt when this watch last heard of it.
    pub fn is_at_prompt(&self) -> bool {
        self.state.at_prompt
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
        let store = self.commands.results.store()?;
        Ok(store.original_with(&self.record().id, unstored)?)
    }

    /// Waits, and answers with what the command printed after `cursor`, or after its last answer.
    pub fn poll(&mut self, cursor: Option<u64>, wait: &Wait) -> Result<Answer> {
        let from = cursor.unwrap_or(self.record().cursor);
        let waited = self.wait(from, wait)?;
        self.answer(cursor, waited, wait.cancel.as_ref())
    }

    /// Waits as `wait` says, and looks only at the output after `cursor`.
    ///
    /// This also waits for what the command left in the background, if `wait` has a pattern or if
    /// the command itself has already ended.
    pub fn wait(&mut self, cursor: u64, wait: &Wait) -> Result<Waited> {
        self.check_cursor(cursor)?;

        let deadline = deadline_after(wait.limit);
        let cancel = wait.cancel.as_ref();
        let ends_with_command = self.is_running() && wait.until.is_none();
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
                ended: ends_with_command,
                prompt: wait.prompt,
                ..Until::CLOSED
            };
            if wakes_on_output {
                until.longer_than = self.record().totals.bytes();
            }

            let is_met = until.is_met_by(self.record(), self.is_at_prompt());
            let is_satisfied = matched == Some(true) || is_met;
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
            return Err(Error::NotStopped(self.record().id.clone()));
        }
        Ok(())
    }

    /// Lets a command that this process started outlive this process.
    pub fn detach(mut self) {
        if self.record().open
            && let Some(supervisor) = self.take_supervisor()
        {
            self.commands.owner.roster.remove(&self.record().id);
            supervisor.detach();
        }
    }

    pub(crate) fn send(mut self, bytes: &[u8], eof: bool, timeout: Duration) -> Result<()> {
        if bytes.len() > MAX_SEND_BYTES {
            let (first, rest) = bytes.split_at(MAX_SEND_BYTES);
            let commands = self.commands.clone();
            let id = self.record().id.clone();
            let started = Instant::now();
            self.send(first, false, timeout)?;
            return commands.send(&id, rest, eof, timeout.saturating_sub(started.elapsed()));
        }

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
        match link.ask_within(&request, timeout.saturating_add(STOP_TIMEOUT)) {
            Ok(Reply::State(_)) => Ok(()),
            Ok(Reply::Refused(reason)) => Err(Error::Refused(reason)),
            Err(_) => {
                let reason = format!("command {} ended before it took the input", record.id);
                Err(Error::Refused(reason))
            }
        }
    }

    fn check_cursor(&self, cursor: u64) -> Result<()> {
        let end = self.record().totals.bytes();
        if cursor > end {
            return Err(Error::PastEnd { cursor, end });
        }
        Ok(())
    }

    /// Explains why a command whose record is open cannot be acted on.
    fn unreachable_error(&self) -> Error {
        let id = self.record().id.clone();
        match self.contact {
            Contact::OtherVersion(_) => Error::OtherVersion { id },
            _ => Error::OutOfReach(id),
        }
    }

    /// Makes a request whose reply is due soon, and updates the state from the reply.
    fn request(&mut self, request: &Request) -> Result<()> {
        self.exchange(request, Some(Instant::now() + STOP_TIMEOUT), None)?;
        Ok(())
    }

    /// Makes a request, and updates the state from the reply. Returns false if the command's record
    /// is closed, or if `deadline` or `cancel` ended the wait for the reply.
    fn exchange(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<&Cancel>,
    ) -> Result<bool> {
        if !self.record().open {
            return Ok(false);
        }
        let cancel = cancel.map(Cancel::descriptor);
        let state = match self.contact.link() {
            Some(link) => match link.ask_until(request, deadline, cancel) {
                Ok(None) => None,
                Ok(Some(Reply::State(state))) => Some(*state),
                Ok(Some(Reply::Refused(reason))) => return Err(Error::Refused(reason)),
                Err(cause) => Some(self.reattach(cause)?),
            },
            None => self.exchange_without_link(request, deadline, cancel)?,
        };
        let Some(mut state) = state else {
            return Ok(false);
        };

        // Only an answer moves this watch's cursor.
        state.record.cursor = self.record().cursor;
        self.state = state;
        Ok(true)
    }

    /// Does what the ledger and a signal can do of a request.
    fn exchange_without_link(
        &self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<BorrowedFd>,
    ) -> Result<Option<State>> {
        let store = self.commands.results.store()?;
        let id = &self.record().id;
        match request {
            Request::State => state_in_store(store, id).map(Some),
            Request::Watch(until) => unlinked::wait(store, id, *until, deadline, cancel),
            Request::Stop => {
                let known_pid = match self.contact {
                    Contact::OtherVersion(pid) => pid,
                    _ => None,
                };
                unlinked::stop(store, self.record(), known_pid).map(Some)
            }
            _ => Err(self.unreachable_error()),
        }
    }

    /// Replaces a link that `cause` broke, and returns the command's current state.
    fn reattach(&mut self, cause: io::Error) -> Result<State> {
        self.hand_back_supervisor();
        let Commands { results, owner, .. } = &self.commands;
        match attach(results, &owner.roster, &self.record().id) {
            Ok((state, contact)) => {
                self.contact = contact;
                Ok(state)
            }
            Err(error) if self.state.in_ledger => Err(error),
            Err(_) => Err(Error::Supervisor(cause)),
        }
    }

    /// Takes the supervisor out of a watch that started its command, and closes any other link.
    fn take_supervisor(&mut self) -> Option<Supervisor> {
        match std::mem::replace(&mut self.contact, Contact::Ledger) {
            Contact::Owner(supervisor) => Some(*supervisor),
            _ => None,
        }
    }

    fn hand_back_supervisor(&mut self) {
        if let Some(supervisor) = self.take_supervisor() {
            self.commands.owner.take_back(supervisor, &self.state);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.record().open {
            // The owner hears of the end a moment later, and must not count the command till then.
            self.commands.owner.roster.note_end(&self.state);
        }
        self.hand_back_supervisor();
    }
}

fn deadline_after(duration: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(duration?)
}
