//! Runs a command's process tree into the store, and answers polls about it.
//!
//! Each command belongs to a supervisor: a small process that drains its output into the store, keeps its time and ends
//! its tree. Whoever started the command, and any later process that knows its id, talk to that supervisor over a
//! socket. So a command outlives a caller that lets go of it, and ends with one that dies. `docs/architecture.md` gives
//! the reasons, and the options that were rejected.

mod answer;
mod error;
mod job;
mod link;
pub mod platform;
mod pool;
mod protocol;
mod supervisor;
mod until;
mod watch;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::{Error, Result};
pub use job::{Input, Job, Program, Setup};
pub use pool::Supervisor;
pub use supervisor::supervise;
use toolspool_records::{ResultId, Status};
use toolspool_results::{Answer, Results};
use toolspool_store::Store;
pub use until::Pattern;
pub use watch::{Cancel, Canceller, Wait, Waited, Watch};

use link::Link;
use pool::Pool;
use protocol::{Reply, Request, Start, State};

/// Long enough for most builds to end, and well within a client's patience with one call.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);

/// A command that takes none of its input for this long is not going to.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// A supervisor closes a command's record within moments of closing its socket, also when it is killed.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(250);

/// The commands of one store. Those that it starts are ended when the process that holds it goes away.
#[derive(Clone)]
pub struct Commands {
    results: Results,
    pool: Arc<Pool>,
}

impl Commands {
    pub fn new(results: Results, setup: Setup) -> Self {
        Self {
            results,
            pool: Arc::new(Pool::new(setup)),
        }
    }

    #[must_use]
    pub fn with_results(&self, results: Results) -> Self {
        Self {
            results,
            pool: self.pool.clone(),
        }
    }

    /// Starts a supervisor ahead of need.
    pub fn prepare(&self) -> Result<()> {
        self.pool
            .take()
            .map(|supervisor| self.pool.give_back(supervisor))
    }

    /// Starts a command, waits, and answers with all of its output so far.
    pub fn run(&self, job: &Job, wait: &Wait) -> Result<Answer> {
        let mut watch = self.start(job)?;
        let waited = watch.wait(0, wait)?;
        watch.answer(Some(0), waited, wait.cancel.as_ref())
    }

    pub fn start(&self, job: &Job) -> Result<Watch> {
        let supervisor = if job.input.is_inherited() {
            Supervisor::spawn(self.pool.setup(), true)?
        } else {
            self.pool.take()?
        };
        self.start_under(supervisor, job)
    }

    /// Starts a command under a supervisor that the caller spawned early, to overlap it with its own start.
    pub fn start_under(&self, mut supervisor: Supervisor, job: &Job) -> Result<Watch> {
        let store = self.results.store();
        if let Ok(store) = store {
            recover(store.embedded("running commands")?);
        }
        let store = store
            .map(|store| (store.directory().into(), store.retention()))
            .map_err(|error| error.to_string());
        let start = Start {
            store,
            launch: job.launch(self.pool.setup())?,
            origin: job.origin(),
            timeout: job.timeout,
        };
        match supervisor
            .link
            .ask(&Request::Start(Box::new(start)))
            .map_err(Error::Supervisor)?
        {
            Reply::State(state) => {
                self.results.remember(&state.record.id);
                Ok(Watch::owning(
                    self.results.clone(),
                    *state,
                    supervisor,
                    self.pool.clone(),
                ))
            }
            Reply::Refused(reason) => {
                self.pool.give_back(supervisor);
                Err(Error::Refused(format!(
                    "{reason}. Stop one of them:\n{}",
                    self.running()?
                )))
            }
        }
    }

    /// What a command printed after `cursor`, or after its last answer.
    pub fn poll(&self, id: &ResultId, cursor: Option<u64>, wait: &Wait) -> Result<Answer> {
        let mut watch = self.watch(id)?;
        let waited = watch.wait(cursor.unwrap_or(watch.record().cursor), wait)?;
        watch.answer(cursor, waited, wait.cancel.as_ref())
    }

    /// Writes to a command's standard input, and gives up if the command has not taken all of it in `patience`.
    pub fn send(&self, id: &ResultId, bytes: &[u8], eof: bool, patience: Duration) -> Result<()> {
        self.watch(id)?.send(bytes, eof, patience)
    }

    /// Ends a command's whole tree, and answers like a poll.
    pub fn stop(&self, id: &ResultId) -> Result<Answer> {
        let mut watch = self.watch(id)?;
        watch.stop()?;
        watch.answer(None, Waited::default(), None)
    }

    /// Attaches to a command that any process started.
    pub fn watch(&self, id: &ResultId) -> Result<Watch> {
        let (state, link) = attach(self.results.store()?, id)?;
        Ok(Watch::attached(self.results.clone(), state, link))
    }

    fn running(&self) -> Result<String> {
        let lines = self.results.store()?.running()?.into_iter().map(|record| {
            let label: String = record.origin.label.chars().take(80).collect();
            let note = if record.run.is_some_and(|run| run.status == Status::Running) {
                ""
            } else {
                " (in the background)"
            };
            format!("id={} {label:?}{note}\n", record.id)
        });
        Ok(lines.collect())
    }
}

/// Marks the commands whose supervisor died as `lost`, and ends what is left of them.
///
/// A store that cannot be written is left as it is, for a process that can.
pub fn recover(store: &Store) {
    let _ = store.close_abandoned(supervisor::end_abandoned);
}

/// A command's state, and the link to its supervisor if it has one within reach.
fn attach(store: &Store, id: &ResultId) -> Result<(State, Option<Link>)> {
    let started = Instant::now();
    loop {
        let mut record = store.record(id)?;
        if record.run.is_none() {
            return Err(Error::NotACommand(id.clone()));
        }
        // Past the patience the supervisor is alive but out of reach, as from inside a sandbox.
        if !record.open || started.elapsed() > CLOSING_TIMEOUT {
            return Ok((State::of(record), None));
        }
        if let Ok(mut link) = Link::connect(&store.socket_of(id))
            && let Ok(Reply::State(mut state)) = link.ask(&Request::State)
        {
            state.record.cursor = record.cursor;
            return Ok((*state, Some(link)));
        }
        let mut abandoned = false;
        let closed = store.close_abandoned(|record| {
            supervisor::end_abandoned(record);
            abandoned |= record.id == *id;
        });
        // It is lost all the same where the ledger cannot be told so.
        if abandoned && closed.is_err() {
            store.original(id)?.refresh(&mut record);
            record.open = false;
            record
                .run
                .iter_mut()
                .filter(|run| run.status == Status::Running)
                .for_each(|run| run.status = Status::Lost);
            return Ok((State::of(record), None));
        }
        std::thread::sleep((started.elapsed() / 2).min(CLOSING_TIMEOUT));
    }
}
