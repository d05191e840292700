//! Following and stopping a command without a link to its supervisor.
//!
//! A sandbox may forbid sockets, and a supervisor of another version understands no request. Then
//! the store is read at intervals, and a stop is a TERM to the supervisor, which every version
//! obeys. Both take only what the caller is allowed anyway. Nothing stands in for a `send`: a way
//! that a sandbox overlooks, such as a named pipe, would lead into commands that run outside it.

use std::os::fd::BorrowedFd;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use toolspool_records::{Record, ResultId, Status};
use toolspool_results::{Answer, Receipt};
use toolspool_store::Store;
use toolspool_view::note;

use crate::attach::state_in_store;
use crate::protocol::{State, Until};
use crate::readiness::{earliest, has_passed, wait_readable};
use crate::tree::{Descendants, find_supervisor, recorded_supervisor};
use crate::watch::STOP_TIMEOUT;
use crate::{Error, Result};

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Returns the command's state once `until` is met. Returns `None` if `deadline` passes first, or
/// if `cancel` becomes readable first.
pub(crate) fn wait(
    store: &Store,
    id: &ResultId,
    until: Until,
    deadline: Option<Instant>,
    cancel: Option<BorrowedFd>,
) -> Result<Option<State>> {
    loop {
        let state = state_in_store(store, id)?;
        if until.is_met_by(&state.record, state.at_prompt) {
            return Ok(Some(state));
        }
        let next_check = earliest([deadline, Some(Instant::now() + CHECK_INTERVAL)]);
        let is_cancelled = wait_readable(cancel, next_check)?.contains(&true);
        if is_cancelled || has_passed(deadline) {
            return Ok(None);
        }
    }
}

/// Tells the supervisor of a command to stop it. `known_pid` is for a supervisor that has no name.
pub(crate) fn stop(store: &Store, record: &Record, known_pid: Option<Pid>) -> Result<State> {
    let supervisor = match recorded_supervisor(record) {
        Some(name) => find_supervisor(name),
        None => known_pid,
    };

    // The search takes a while, and a supervisor whose command has ended may have another.
    let state = state_in_store(store, &record.id)?;
    if !state.record.open {
        return Ok(state);
    }
    match supervisor {
        Some(pid) if terminate(pid).is_ok() => Ok(state),
        _ => Err(Error::OutOfReach(record.id.clone())),
    }
}

/// Stops a command that another process started without a store, and waits until its supervisor
/// has exited. Returns `None` if there is no such command.
pub(crate) fn stop_unstored(id: &ResultId) -> Result<Option<Answer>> {
    let Some(supervisor) = find_supervisor(id.as_str()) else {
        return Ok(None);
    };
    let members = Descendants::of(supervisor);
    if terminate(supervisor).is_err() {
        return Err(Error::OutOfReach(id.clone()));
    }

    let deadline = Instant::now().checked_add(STOP_TIMEOUT);
    while find_supervisor(id.as_str()).is_some() {
        if has_passed(deadline) {
            return Err(Error::NotStopped(id.clone()));
        }
        thread::sleep(CHECK_INTERVAL);
    }

    let receipt = Receipt {
        id: Some(id.clone()),
        status: Some(Status::Stopped),
        ..Receipt::default()
    };
    let receipt = receipt
        .with("kept", false)
        .with_count("survivors", members.count_alive());
    let words = note("it was not in the store, so its last output cannot be shown");
    Ok(Some(Answer::new(receipt, &words)))
}

fn terminate(supervisor: Pid) -> rustix::io::Result<()> {
    kill_process(supervisor, Signal::TERM)?;
    // A stopped process acts on TERM only once it continues.
    let _ = kill_process(supervisor, Signal::CONT);
    Ok(())
}
