//! Starting, polling and stopping the commands of one store.

use std::sync::Arc;
use std::time::Duration;

use toolspool_records::ResultId;
use toolspool_results::{Answer, Results};

use crate::attach::{attach, recover};
use crate::pool::{Pool, Supervisor};
use crate::protocol::{Reply, Request, Start, is_running};
use crate::watch::Contact;
use crate::{Error, Job, Result, Setup, Wait, Waited, Watch};

/// How long a call waits for a command unless told otherwise. Most builds end in this time, and
/// it is well within a client's timeout for one call.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);

/// How long a command gets to take input. One that has not taken it by then is not reading.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The list of running commands shows this much of each command line.
const MAX_LISTED_LABEL_CHARS: usize = 80;

/// Runs and follows the commands of one store.
///
/// The commands that it starts are ended when this process exits, unless they were detached.
#[derive(Clone)]
pub struct Commands {
    results: Results,
    pool: Arc<Pool>,
}

impl Commands {
    /// Commands whose output goes to the store of `results`. No process is started yet.
    pub fn new(results: Results, setup: Setup) -> Self {
        Self {
            results,
            pool: Arc::new(Pool::new(setup)),
        }
    }

    /// A handle that shares these supervisors, and answers through other `results`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_results(&self, results: Results) -> Self {
        Self {
            results,
            pool: self.pool.clone(),
        }
    }

    /// Starts a supervisor now, so that the first command does not wait for one.
    pub fn prepare(&self) -> Result<()> {
        let supervisor = self.pool.take()?;
        self.pool.give_back(supervisor);
        Ok(())
    }

    /// Starts a command, waits, and answers with all of its output so far.
    pub fn run(&self, job: &Job, wait: &Wait) -> Result<Answer> {
        let mut watch = self.start(job)?;
        let waited = watch.wait(0, wait)?;
        watch.answer(Some(0), waited, wait.cancel.as_ref())
    }

    /// Starts a command, and returns without waiting for it.
    pub fn start(&self, job: &Job) -> Result<Watch> {
        // A pooled supervisor does not have this process's standard input.
        let supervisor = if job.input.is_inherited() {
            Supervisor::spawn(self.pool.setup(), true)?
        } else {
            self.pool.take()?
        };
        self.start_under(supervisor, job)
    }

    /// Starts a command under a supervisor that the caller spawned early, so that the start-up
    /// times of the two processes overlap.
    #[doc(hidden)]
    pub fn start_under(&self, mut supervisor: Supervisor, job: &Job) -> Result<Watch> {
        let request = self.start_request(job)?;
        let reply = match supervisor.link.ask(&request) {
            Ok(reply) => reply,
            Err(cause) => return Err(supervisor.into_start_error(cause, self.pool.setup())),
        };

        match reply {
            Reply::State(state) => {
                self.results.remember(&state.record.id);
                let contact = Contact::Owner(supervisor, self.pool.clone());
                Ok(Watch::new(self.results.clone(), *state, contact))
            }
            Reply::Refused(reason) => {
                self.pool.give_back(supervisor);
                let running = self.list_running()?;
                let message = format!("{reason}. Stop one of them:\n{running}");
                Err(Error::Refused(message))
            }
        }
    }

    /// Waits, and answers with what a command printed after `cursor`, or after its last answer.
    pub fn poll(&self, id: &ResultId, cursor: Option<u64>, wait: &Wait) -> Result<Answer> {
        let mut watch = self.watch(id)?;
        let from = cursor.unwrap_or(watch.record().cursor);
        let waited = watch.wait(from, wait)?;
        watch.answer(cursor, waited, wait.cancel.as_ref())
    }

    /// Writes to a command's standard input, and then closes the input if `eof` is set. Fails if
    /// the command has not taken all the bytes within `timeout`.
    pub fn send(&self, id: &ResultId, bytes: &[u8], eof: bool, timeout: Duration) -> Result<()> {
        self.watch(id)?.send(bytes, eof, timeout)
    }

    /// Ends a command's whole tree, and answers like a poll.
    pub fn stop(&self, id: &ResultId) -> Result<Answer> {
        let mut watch = self.watch(id)?;
        watch.stop()?;
        watch.answer(None, Waited::default(), None)
    }

    /// Attaches to a command that any process started.
    pub fn watch(&self, id: &ResultId) -> Result<Watch> {
        let (state, contact) = attach(self.results.store()?, id)?;
        Ok(Watch::new(self.results.clone(), state, contact))
    }

    fn start_request(&self, job: &Job) -> Result<Request> {
        let store = match self.results.store() {
            Ok(store) => {
                recover(store.embedded("running commands")?);
                Ok((store.directory().into(), store.retention()))
            }
            Err(error) => Err(error.to_string()),
        };
        Ok(Request::Start(Box::new(Start {
            store,
            launch: job.launch(self.pool.setup())?,
            origin: job.origin(),
            timeout: job.timeout,
        })))
    }

    /// One line for each command whose record is open.
    fn list_running(&self) -> Result<String> {
        let mut lines = String::new();
        for record in self.results.store()?.running()? {
            let whole_label = record.origin.label.chars();
            let label: String = whole_label.take(MAX_LISTED_LABEL_CHARS).collect();
            lines += &format!("id={} {label:?}", record.id);
            if !is_running(&record) {
                lines += " (in the background)";
            }
            lines += "\n";
        }
        Ok(lines)
    }
}
