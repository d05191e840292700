//! The commands that this process has started, so that it can follow them with no store and no
//! socket.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use toolspool_records::{Record, ResultId};

use crate::link::Connector;
use crate::protocol::State;
use crate::{Error, Result};

/// An agent that has left this many commands running has lost track of them. A command does not
/// count while the call that started it is waiting for it.
const MAX_LEFT_RUNNING: usize = 64;

/// The list of running commands shows this much of each command line.
const MAX_LISTED_LABEL_CHARS: usize = 80;

/// This many ended commands are remembered. Each may hold output that the store could not take, and
/// all that were left running may end before the first of them is polled.
const MAX_ENDED: usize = MAX_LEFT_RUNNING;

#[derive(Default)]
pub(crate) struct Roster(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The process that started the commands. The child of a `fork` must not use its links.
    process_id: u32,
    /// The oldest comes first.
    list: Vec<Entry>,
}

struct Entry {
    id: ResultId,
    label: String,
    /// Where the last answer ended, if the ledger has no record to say so.
    cursor: u64,
    is_left_running: bool,
    found: Found,
}

/// What the roster has for a command.
#[derive(Clone)]
pub(crate) enum Found {
    /// The way to the command's supervisor.
    Running(Connector),
    /// The command's last state, which says more than the ledger does.
    Ended(Box<State>),
}

impl Roster {
    /// Refuses another command if too many were left running.
    pub fn check_room(&self) -> Result<()> {
        let entries = self.lock();
        let running = entries.list.iter().filter(|entry| entry.is_left_running);
        let count = running.clone().count();
        if count < MAX_LEFT_RUNNING {
            return Ok(());
        }

        let mut message = format!(
            "{count} commands were left running, and the limit is {MAX_LEFT_RUNNING}. Stop some:\n"
        );
        for Entry { id, label, .. } in running {
            message += &format!("id={id} {label:?}\n");
        }
        Err(Error::Refused(message))
    }

    pub fn add(&self, record: &Record, connector: Connector) {
        let whole_label = record.origin.label.chars();
        self.lock().list.push(Entry {
            id: record.id.clone(),
            label: whole_label.take(MAX_LISTED_LABEL_CHARS).collect(),
            cursor: 0,
            is_left_running: false,
            found: Found::Running(connector),
        });
    }

    /// Notes that the call which started a command has returned before the command ended.
    pub fn leave_running(&self, id: &ResultId) {
        if let Some(entry) = self.lock().get(id) {
            entry.is_left_running = matches!(entry.found, Found::Running(_));
        }
    }

    /// Notes the last state of a command. It is kept only if the ledger may lack some of it.
    pub fn note_end(&self, state: &State) {
        let id = &state.record.id;
        let mut entries = self.lock();
        let Some(index) = entries.list.iter().position(|entry| entry.id == *id) else {
            return;
        };
        let mut entry = entries.list.remove(index);
        if state.idle && state.unstored.is_none() {
            return;
        }

        entry.is_left_running = false;
        entry.found = Found::Ended(Box::new(state.clone()));
        entries.list.push(entry);
        entries.forget_oldest_ended();
    }

    pub fn remove(&self, id: &ResultId) {
        self.lock().list.retain(|entry| entry.id != *id);
    }

    pub fn find(&self, id: &ResultId) -> Option<Found> {
        Some(self.lock().get(id)?.found.clone())
    }

    /// The cursor of a command that is not in the ledger.
    pub fn cursor(&self, id: &ResultId) -> u64 {
        self.lock().get(id).map_or(0, |entry| entry.cursor)
    }

    /// Moves that cursor from the start of `step` to its end. Returns false, and changes nothing,
    /// if another answer has moved the cursor already.
    pub fn move_cursor(&self, id: &ResultId, step: Range<u64>) -> bool {
        let mut entries = self.lock();
        let Some(entry) = entries.get(id) else {
            return true;
        };
        if entry.cursor != step.start {
            return false;
        }
        entry.cursor = step.end;
        true
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let process_id = std::process::id();
        if entries.process_id != process_id {
            entries.process_id = process_id;
            entries.list.clear();
        }
        entries
    }
}

impl Entries {
    fn get(&mut self, id: &ResultId) -> Option<&mut Entry> {
        self.list.iter_mut().find(|entry| entry.id == *id)
    }

    fn forget_oldest_ended(&mut self) {
        let has_ended = |entry: &Entry| matches!(entry.found, Found::Ended(_));
        let count = self.list.iter().filter(|entry| has_ended(entry)).count();
        if count > MAX_ENDED
            && let Some(oldest) = self.list.iter().position(has_ended)
        {
            self.list.remove(oldest);
        }
    }
}
