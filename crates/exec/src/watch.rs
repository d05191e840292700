//! Following one command.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use toolspool_records::Record;
use toolspool_results::Results;
use toolspool_store::Original;

use crate::link::{Link, ready};
use crate::pool::{Pool, Supervisor};
use crate::protocol::{Reply, Request, State, Until, is_running};
use crate::until::Matcher;
use crate::{Error, Pattern, Result, attach};

/// Longer than a supervisor spends on ending a tree.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// A wait ends when the command does, or when any of these says so.
#[derive(Default)]
pub struct Wait {
    pub limit: Option<Duration>,
    pub until: Option<Pattern>,
    /// Nothing was printed for this long.
    pub quiet: Option<Duration>,
    pub cancel: Option<Cancel>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Waited {
    /// Present if the wait had an `until`.
    pub matched: Option<bool>,
}

/// Ends a wait early, by becoming readable.
pub struct Cancel(OwnedFd);

/// Cancels when it is dropped.
pub struct Canceller(#[expect(dead_code, reason = "closing it is the signal")] PipeWriter);

impl Cancel {
    pub fn pair() -> io::Result<(Self, Canceller)> {
        io::pipe().map(|(reader, writer)| (Self(reader.into()), Canceller(writer)))
    }

    pub fn when_readable(source: OwnedFd) -> Self {
        Self(source)
    }

    pub fn is_cancelled(&self) -> bool {
        ready([self.0.as_fd()], PollFlags::IN, Some(Instant::now())).is_ok_and(|ready| ready[0])
    }
}

/// A command, as last heard of. If this process started it, it goes on after the watch is dropped, and ends with
/// the process.
pub struct Watch {
    pub(crate) results: Results,
    pub(crate) state: State,
    contact: Contact,
}

enum Contact {
    Owner(Supervisor, Arc<Pool>),
    Peer(Link),
    None,
}

impl Watch {
    pub(crate) fn owning(
        results: Results,
        state: State,
        supervisor: Supervisor,
        pool: Arc<Pool>,
    ) -> Self {
        Self {
            results,
            state,
            contact: Contact::Owner(supervisor, pool),
        }
    }

    pub(crate) fn attached(results: Results, state: State, link: Option<Link>) -> Self {
        Self {
            results,
            state,
            contact: link.map_or(Contact::None, Contact::Peer),
        }
    }

    pub fn record(&self) -> &Record {
        &self.state.record
    }

    pub fn is_running(&self) -> bool {
        is_running(self.record())
    }

    /// The output so far.
    pub fn original(&self) -> Result<Original> {
        Ok(match &self.state {
            State {
                listed: false,
                unstored: Some(unstored),
                ..
            } => Original::unstored(unstored),
            State {
                record, unstored, ..
            } => self
                .results
                .store()?
                .original_with(&record.id, unstored.as_ref())?,
        })
    }

    /// Waits for what is printed after `cursor`. If the command has already ended, that is its background's output.
    pub fn wait(&mut self, cursor: u64, wait: &Wait) -> Result<Waited> {
        let end = self.record().totals.bytes();
        if cursor > end && (!self.record().open || !matches!(self.contact, Contact::None)) {
            return Err(Error::PastEnd { cursor, end });
        }
        let after = |duration: Option<Duration>| Instant::now().checked_add(duration?);
        let (deadline, ended) = (after(wait.limit), self.is_running());
        let mut matcher = wait
            .until
            .as_ref()
            .map(|pattern| Matcher::new(pattern, cursor));
        let mut heard = true;
        loop {
            let matched = matcher
                .as_mut()
                .map(|matcher| matcher.advance(&self.original()?, &self.state.echoes))
                .transpose()?;
            let chatty = matcher.is_some() || wait.quiet.is_some();
            let until = Until {
                beyond: if chatty {
                    self.record().totals.bytes()
                } else {
                    u64::MAX
                },
                ended,
            };
            let late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if matched == Some(true) || !heard || late || until.holds(self.record()) {
                return Ok(Waited { matched });
            }
            let cancel = wait.cancel.as_ref();
            let deadline = [deadline, after(wait.quiet)].into_iter().flatten().min();
            heard = self.exchange(&Request::Watch(until), deadline, cancel)?
                && !cancel.is_some_and(Cancel::is_cancelled);
            if !heard {
                self.tell(&Request::State)?;
            }
        }
    }

    /// Sends a signal to the command's process group.
    pub fn signal(&mut self, signal: i32) -> Result<()> {
        self.tell(&Request::Signal(signal))
    }

    /// Ends the whole tree, and waits for that.
    pub fn stop(&mut self) -> Result<()> {
        self.tell(&Request::Stop)?;
        let until = Until {
            beyond: u64::MAX,
            ended: false,
        };
        self.exchange(
            &Request::Watch(until),
            Some(Instant::now() + STOP_TIMEOUT),
            None,
        )?;
        if self.record().open {
            Err(Error::OutOfReach(self.record().id.clone()))
        } else {
            Ok(())
        }
    }

    /// Lets a command that this process started outlive it.
    pub fn detach(mut self) {
        self.let_go(true);
    }

    pub(crate) fn send(mut self, bytes: &[u8], eof: bool, patience: Duration) -> Result<()> {
        let Record { id, open, run, .. } = &self.state.record;
        let link = match (&mut self.contact, run) {
            (Contact::Peer(link), _) if *open => link,
            (_, Some(run)) if !open => return Err(Error::Ended(id.clone(), run.status)),
            _ => return Err(Error::OutOfReach(id.clone())),
        };
        let request = Request::Send {
            bytes: bytes.to_vec(),
            eof,
            patience,
        };
        match link.ask_until(
            &request,
            Instant::now().checked_add(patience + STOP_TIMEOUT),
            None,
        ) {
            Ok(Some(Reply::State(_))) => Ok(()),
            Ok(Some(Reply::Refused(reason))) => Err(Error::Refused(reason)),
            Ok(None) | Err(_) => Err(Error::Refused(format!(
                "command {id} ended before it took the input"
            ))),
        }
    }

    fn tell(&mut self, request: &Request) -> Result<()> {
        self.exchange(request, Some(Instant::now() + STOP_TIMEOUT), None)
            .map(drop)
    }

    /// Takes the state from the supervisor's reply, or from the ledger once the supervisor has gone. Says whether
    /// there was anything to hear.
    fn exchange(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<&Cancel>,
    ) -> Result<bool> {
        let link = match &mut self.contact {
            Contact::Owner(Supervisor { link, .. }, _) | Contact::Peer(link)
                if self.state.record.open =>
            {
                link
            }
            _ => return Ok(false),
        };
        let cursor = self.state.record.cursor;
        self.state = match link.ask_until(request, deadline, cancel.map(|cancel| cancel.0.as_fd()))
        {
            Ok(None) => return Ok(false),
            Ok(Some(Reply::State(state))) => *state,
            Ok(Some(Reply::Refused(reason))) => return Err(Error::Refused(reason)),
            Err(cause) if !self.state.listed => return Err(Error::Supervisor(cause)),
            Err(_) => {
                self.let_go(false);
                let (state, link) = attach(self.results.store()?, &self.state.record.id)?;
                self.contact = link.map_or(Contact::None, Contact::Peer);
                state
            }
        };
        self.state.record.cursor = cursor;
        Ok(true)
    }

    fn let_go(&mut self, detach: bool) {
        match std::mem::replace(&mut self.contact, Contact::None) {
            Contact::Owner(supervisor, pool) if self.state.idle => pool.give_back(supervisor),
            Contact::Owner(supervisor, _) => supervisor.retire(detach),
            Contact::Peer(_) | Contact::None => {}
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.let_go(false);
    }
}
