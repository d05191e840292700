//! Finding the supervisor of a command by the command's id, and cleaning up after dead supervisors.

use std::io::ErrorKind;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use toolspool_records::{Record, ResultId, Status};
use toolspool_store::Store;

use crate::link::Link;
use crate::protocol::{Reply, Request, State, frame};
use crate::tree::end_abandoned;
use crate::watch::Contact;
use crate::{Error, Result, platform};

/// Within moments of losing its socket, a supervisor has closed its command's record or has died.
/// If neither has happened after this long, the supervisor is alive but out of reach, as it is
/// from inside a sandbox.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(250);

/// The outcome of one attempt to ask a supervisor for its command's state.
enum Attempt {
    Answered(Box<State>, Link),
    /// The supervisor with this process id answered in another version of the protocol.
    OtherVersion(Option<Pid>),
    /// The supervisor with this process id read the request and closed the link. A supervisor of
    /// the unversioned protocol does so every time, and one that is dying does so once.
    HungUp(Option<Pid>),
    Failed,
}

/// Marks the commands whose supervisor died as `lost`, and ends what is left of them.
///
/// A store that cannot be written is left as it is, for a process that can write it.
pub fn recover(store: &Store) {
    let _ = store.close_abandoned(end_abandoned);
}

/// Returns a command's state and the way to its supervisor. The state comes from the ledger if the
/// supervisor cannot be asked.
pub(crate) fn attach(store: &Store, id: &ResultId) -> Result<(State, Contact)> {
    let started = Instant::now();
    let mut just_hung_up = false;
    loop {
        let record = store.record(id)?;
        if record.run.is_none() {
            return Err(Error::NotACommand(id.clone()));
        }
        // A hang-up is always followed by one more attempt, which shows whether the supervisor was
        // dying or speaks the unversioned protocol.
        let gives_up = started.elapsed() > CLOSING_TIMEOUT && !just_hung_up;
        if !record.open || gives_up {
            return Ok((State::from_ledger(record), Contact::None));
        }

        match ask_for_state(&store.socket_of(id)) {
            Attempt::Answered(mut state, link) => {
                // Readers move the cursor in the ledger, so the supervisor's copy is out of date.
                state.record.cursor = record.cursor;
                return Ok((*state, Contact::Peer(link)));
            }
            Attempt::HungUp(_) if !just_hung_up => just_hung_up = true,
            Attempt::HungUp(pid) | Attempt::OtherVersion(pid) => {
                return Ok((State::from_ledger(record), Contact::OtherVersion(pid)));
            }
            Attempt::Failed => just_hung_up = false,
        }

        let mut is_abandoned = false;
        let closed = store.close_abandoned(|abandoned| {
            end_abandoned(abandoned);
            is_abandoned |= abandoned.id == *id;
        });
        // The command is lost even if the ledger cannot be written to say so.
        if is_abandoned && closed.is_err() {
            return Ok((lost_state(store, record)?, Contact::None));
        }
        thread::sleep((started.elapsed() / 2).min(CLOSING_TIMEOUT));
    }
}

fn ask_for_state(socket: &Path) -> Attempt {
    let Ok(mut link) = Link::connect(socket) else {
        return Attempt::Failed;
    };
    match link.ask(&Request::State) {
        Ok(Reply::State(state)) => Attempt::Answered(state, link),
        Err(error) if frame::is_mismatch(&error) => {
            Attempt::OtherVersion(platform::peer_pid(&link))
        }
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Attempt::HungUp(platform::peer_pid(&link))
        }
        Ok(Reply::Refused(_)) | Err(_) => Attempt::Failed,
    }
}

/// The state of a command whose supervisor died, and whose record is still open in the ledger.
fn lost_state(store: &Store, mut record: Record) -> Result<State> {
    store.original(&record.id)?.refresh(&mut record);
    record.open = false;
    if let Some(run) = &mut record.run
        && run.status == Status::Running
    {
        run.status = Status::Lost;
    }
    Ok(State::from_ledger(record))
}
