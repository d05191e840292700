//! Starting, polling and stopping the commands of one store.

use std::sync::Arc;
use std::time::Duration;

use toolspool_records::{Record, ResultId};
use toolspool_results::{Answer, Results};

use crate::attach::{attach, recover};
use crate::owner::{Owner, Supervisor};
use crate::protocol::Start;
use crate::watch::Contact;
use crate::{Error, Job, Result, Setup, Wait, Waited, Watch, last, unlinked};

/// How long a call waits for a command unless told otherwise. Most builds end in this time, and
/// it is well within a client's timeout for one call.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);

/// How long a command gets to take input. One that has not taken it by then is not reading.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes notes that are added to every answer about a command.
#[doc(hidden)]
pub type Notice = Arc<dyn Fn(&Record) -> String + Send + Sync>;

/// Runs and follows the commands of one store.
///
/// A command starts with the directory and the environment that this process has at that moment.
/// It is ended when this process exits, unless it was detached.
#[derive(Clone)]
pub struct Commands {
    pub(crate) results: Results,
    pub(crate) owner: Arc<Owner>,
    pub(crate) notice: Option<Notice>,
}

impl Commands {
    /// Commands whose output goes to the store of `results`. No process is started yet.
    pub fn new(results: Results, setup: Setup) -> Self {
        Self {
            results,
            owner: Arc::new(Owner::new(setup)),
            notice: None,
        }
    }

    /// A handle that shares these supervisors, and answers through other `results`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_results(&self, results: Results) -> Self {
        Self {
            results,
            ..self.clone()
        }
    }

    /// Adds the notes that `notice` makes to every answer.
    #[doc(hidden)]
    #[must_use]
    pub fn with_notice(self, notice: Notice) -> Self {
        Self {
            notice: Some(notice),
            ..self
        }
    }

    /// Starts a supervisor now, so that the first command does not wait for one.
    pub fn prepare(&self) -> Result<()> {
        let supervisor = self.owner.take_supervisor()?;
        self.owner.keep_idle(supervisor);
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
        let start = self.describe(job)?;
        // An idle supervisor does not have this process's standard input.
        let supervisor = if job.input.is_inherited() {
            Supervisor::spawn(&self.owner.setup, true)?
        } else {
            self.owner.take_supervisor()?
        };
        self.launch(supervisor, start)
    }

    /// Starts a command under a supervisor that the caller spawned early, so that the start-up
    /// times of the two processes overlap.
    #[doc(hidden)]
    pub fn start_under(&self, supervisor: Supervisor, job: &Job) -> Result<Watch> {
        self.launch(supervisor, self.describe(job)?)
    }

    /// Waits, and answers with what a command printed after `cursor`, or after its last answer.
    pub fn poll(&self, id: &ResultId, cursor: Option<u64>, wait: &Wait) -> Result<Answer> {
        self.watch(id)?.poll(cursor, wait)
    }

    /// Writes to a command's standard input, and then closes the input if `eof` is set. Fails if
    /// the command has not taken all the bytes within `timeout`.
    pub fn send(&self, id: &ResultId, bytes: &[u8], eof: bool, timeout: Duration) -> Result<()> {
        self.watch(id)?.send(bytes, eof, timeout)
    }

    /// Ends a command's whole tree, and answers like a poll. If a process could not be ended, the
    /// receipt has `survivors`.
    pub fn stop(&self, id: &ResultId) -> Result<Answer> {
        let mut watch = match self.watch(id) {
            Ok(watch) => watch,
            Err(error @ Error::Store(_)) => return unlinked::stop_unstored(id)?.ok_or(error),
            Err(error) => return Err(error),
        };
        watch.stop()?;
        watch.answer(None, Waited::default(), None)
    }

    /// Moves a command's cursor back over an answer that never reached its reader. Nothing moves if
    /// a later answer has been given since.
    #[doc(hidden)]
    pub fn take_back(&self, answer: &Answer) {
        let receipt = &answer.receipt;
        if let (Some(id), Some(from), Some(to)) = (&receipt.id, receipt.from, receipt.cursor)
            && let Ok(store) = self.results.store()
        {
            let _ = store.move_cursor(id, to, from);
        }
    }

    /// Attaches to a command that any process started.
    pub fn watch(&self, id: &ResultId) -> Result<Watch> {
        let (state, contact) = attach(&self.results, &self.owner.roster, id)?;
        Ok(Watch::new(self.clone(), state, contact))
    }

    /// Fails if `last`, which names the result `id`, may stand for another agent's command.
    #[doc(hidden)]
    pub fn check_last(&self, id: &ResultId) -> Result<()> {
        last::check(self.results.store()?, id)
    }

    /// Checks that `job` may start, and describes it for a supervisor.
    fn describe(&self, job: &Job) -> Result<Start> {
        self.owner.roster.check_room()?;
        let store = match self.results.store() {
            Ok(store) => {
                recover(store.embedded("running commands")?);
                Ok((store.directory().into(), store.retention()))
            }
            Err(error) => Err(error.to_string()),
        };
        Ok(Start {
            store,
            launch: job.launch(&self.owner.setup)?,
            origin: job.origin(),
            timeout: job.timeout,
        })
    }

    fn launch(&self, supervisor: Supervisor, start: Start) -> Result<Watch> {
        let (supervisor, state) = supervisor.start(start, &self.owner.setup)?;
        let connector = supervisor.link.connector();
        self.owner.roster.add(&state.record, connector);
        self.results.remember(&state.record.id);
        let contact = Contact::Owner(Box::new(supervisor));
        Ok(Watch::new(self.clone(), state, contact))
    }
}
