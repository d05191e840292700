//! Finding the supervisor of a command by the command's id, and cleaning up after dead supervisors.
//!
//! There are three ways to a command, and the first that works is taken: the owner's own link, the
//! command's socket in the store, and the ledger.

use std::io::{self, ErrorKind};

use rustix::process::Pid;
use toolspool_records::{Record, ResultId, Status};
use toolspool_results::Results;
use toolspool_store::Store;

use crate::link::Link;
use crate::owner::{Found, Roster};
use crate::protocol::{Reply, Request, State, frame};
use crate::tree::end_abandoned;
use crate::watch::Contact;
use crate::{Error, Result, platform};

/// A supervisor drops its links when its command ends, and answers a new one afterwards. So a link
/// that closes is tried once more.
const MAX_ATTEMPTS: usize = 2;

/// The outcome of one attempt to ask a supervisor for its command's state.
enum Attempt {
    Answered(Box<State>, Contact),
    /// The supervisor with this process id answered in another version of the protocol.
    OtherVersion(Option<Pid>),
    /// The supervisor with this process id read the request and closed the link. A supervisor of
    /// the unversioned protocol does so every time, and one that is ending does so once.
    HungUp(Option<Pid>),
    /// The supervisor is stuck, and another attempt would only wait as long again.
    Silent,
    Failed,
}

/// Marks the commands whose supervisor died as `lost`, and ends what is left of them.
///
/// A store that cannot be written is left as it is, for a process that can write it.
pub fn recover(store: &Store) {
    let _ = store.close_abandoned(end_abandoned);
}

/// Returns a command's state and the way to its supervisor.
pub(crate) fn attach(
    results: &Results,
    roster: &Roster,
    id: &ResultId,
) -> Result<(State, Contact)> {
    let (mut state, contact) = match ask_as_owner(roster, id) {
        Attempt::Answered(state, contact) => (*state, contact),
        Attempt::Silent => return Ok((state_in_store(results.store()?, id)?, Contact::Ledger)),
        _ => return attach_through_store(results.store()?, id),
    };
    // Readers move the cursor, so the supervisor's copy is out of date.
    state.record.cursor = if state.in_ledger {
        results.store()?.record(id)?.cursor
    } else {
        roster.cursor(id)
    };
    Ok((state, contact))
}

fn ask_as_owner(roster: &Roster, id: &ResultId) -> Attempt {
    for _ in 0..MAX_ATTEMPTS {
        let Some(Found::Running(connector)) = roster.find(id) else {
            break;
        };
        match ask_for_state(connector.connect()) {
            // The command has ended just now, and its supervisor has taken the next.
            Attempt::Answered(state, _) if state.record.id != *id => {}
            attempt @ (Attempt::Answered(..) | Attempt::Silent) => return attempt,
            _ => {}
        }
    }
    match roster.find(id) {
        Some(Found::Ended(state)) => Attempt::Answered(state, Contact::Ledger),
        _ => Attempt::Failed,
    }
}

fn attach_through_store(store: &Store, id: &ResultId) -> Result<(State, Contact)> {
    let record = store.record(id)?;
    if record.run.is_none() {
        return Err(Error::NotACommand(id.clone()));
    }
    if !record.open {
        return Ok((State::from_ledger(record), Contact::Ledger));
    }

    let mut contact = Contact::Ledger;
    for _ in 0..MAX_ATTEMPTS {
        match ask_for_state(Link::connect(&store.socket_of(id))) {
            Attempt::Answered(mut state, peer) => {
                state.record.cursor = record.cursor;
                return Ok((*state, peer));
            }
            Attempt::HungUp(pid) | Attempt::OtherVersion(pid) => {
                contact = Contact::OtherVersion(pid);
            }
            Attempt::Silent => break,
            Attempt::Failed => contact = Contact::Ledger,
        }
    }
    Ok((state_in_store(store, id)?, contact))
}

fn ask_for_state(link: io::Result<Link>) -> Attempt {
    let Ok(mut link) = link else {
        return Attempt::Failed;
    };
    match link.ask(&Request::State) {
        Ok(Reply::State(state)) => Attempt::Answered(state, Contact::Peer(link)),
        Err(error) if frame::is_mismatch(&error) => {
            Attempt::OtherVersion(platform::peer_pid(&link))
        }
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Attempt::HungUp(platform::peer_pid(&link))
        }
        Err(error) if error.kind() == ErrorKind::TimedOut => Attempt::Silent,
        Ok(Reply::Refused(_)) | Err(_) => Attempt::Failed,
    }
}

/// The state of a command as the store shows it, for a caller that cannot ask the supervisor.
pub(crate) fn state_in_store(store: &Store, id: &ResultId) -> Result<State> {
    let mut is_abandoned = false;
    let _ = store.close_abandoned(|abandoned| {
        end_abandoned(abandoned);
        is_abandoned |= abandoned.id == *id;
    });

    let mut record = store.record(id)?;
    // A command can be stopped even if its original cannot be read.
    if record.open
        && let Ok(original) = store.original(id)
    {
        original.refresh(&mut record);
    }
    // The command is lost even if the ledger could not be written to say so.
    if is_abandoned {
        mark_as_lost(&mut record);
    }
    Ok(State::from_ledger(record))
}

fn mark_as_lost(record: &mut Record) {
    record.open = false;
    if let Some(run) = &mut record.run
        && run.status == Status::Running
    {
        run.status = Status::Lost;
    }
}
