//! [`Toolspool`], the handle through which a host makes every call.

use std::env;
use std::fmt;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use toolspool_exec::{Commands, Job, Notice, SEND_TIMEOUT, Wait};
use toolspool_guard::{Guard, Request, Turn};
use toolspool_records::{Origin, ResultId};
use toolspool_results::{Answer, Door, LateStore, Listing, READ_RESULT, Read, Results};
use toolspool_store::{Error as StoreError, Store};
use toolspool_view::Budget;
use toolspool_workspace::{Watcher, Workspace, note_on_drafts};

use crate::{Options, Result, Settings};

/// This many characters of an id hold 40 random bits, which no model can guess by calling a tool.
const MIN_UNGUESSABLE_CHARS: usize = 8;

/// A handle to one store, and to the views, pages, commands, guard and workspace that use it.
///
/// Every call blocks, and may be made from many threads at once. Clones are cheap. They share the
/// connection to the store, the idle supervisors, the list of their own results, and what the
/// workspace has read.
#[derive(Clone)]
pub struct Toolspool {
    /// Each clone has its own `Results`, because that holds the budget.
    results: Results,
    shared: Arc<Shared>,
}

/// What clones have in common. Commands and the workspace are set up when they are first used.
struct Shared {
    settings: Settings,
    commands: Mutex<Option<Commands>>,
    workspace: Mutex<Option<Workspace>>,
}

impl Toolspool {
    /// Opens the store, and cleans up after any command whose supervisor has died.
    ///
    /// A setting that `options` leaves empty comes from the `TOOLSPOOL_*` variables, then from the
    /// user's settings file, and then from the defaults, as for the `toolspool` binary. An empty variable
    /// counts as absent.
    ///
    /// An embedded store that cannot be opened is not an error here, because a full disk must not
    /// stop an agent. [`Self::view`] and [`Self::run`] still answer, and say that nothing was kept.
    /// Other calls return the cause, as [`Self::store`] does, until a later attempt opens the store.
    /// A store of a newer format is an error at once, and so is a shared store that cannot be reached.
    pub fn open(options: Options) -> Result<Self> {
        Self::with_settings(Settings::load(options)?)
    }

    /// Like [`Self::open`], for a caller that has loaded the settings already.
    #[doc(hidden)]
    pub fn with_settings(settings: Settings) -> Result<Self> {
        let read_tool = Door::Tool {
            name: READ_RESULT.into(),
        };
        let door = settings.options.door.clone().unwrap_or(read_tool);
        let started = Instant::now();
        let results = match settings.open_store() {
            Ok(store) => Results::new(store, door, settings.budget()),
            Err(newer @ StoreError::NewerFormat { .. }) => return Err(newer.into()),
            Err(cause) if settings.is_shared()? => return Err(cause.into()),
            Err(cause) => {
                let later = settings.clone();
                let open = move || later.open_store();
                let store = LateStore::new(&cause, started.elapsed(), open);
                Results::without_store(store, door, settings.budget())
            }
        };
        Ok(Self::new(results, settings))
    }

    /// A handle to a store that the caller has opened, with the default of every other setting.
    #[doc(hidden)]
    pub fn over(results: Results) -> Self {
        Self::new(results, Settings::default())
    }

    fn new(results: Results, settings: Settings) -> Self {
        let shared = Shared {
            settings,
            commands: Mutex::default(),
            workspace: Mutex::default(),
        };
        Self {
            results,
            shared: Arc::new(shared),
        }
    }

    /// The most text that one answer may have.
    pub fn budget(&self) -> Budget {
        self.results.budget()
    }

    /// A clone that answers within another budget.
    #[must_use]
    pub fn with_budget(&self, budget: Budget) -> Self {
        Self {
            results: self.results.with_budget(budget),
            shared: self.shared.clone(),
        }
    }

    /// Replaces [`Options::door`], for a caller whose door depends on the opened store.
    #[doc(hidden)]
    #[must_use]
    pub fn with_door(self, door: Door) -> Self {
        Self::new(self.results.with_door(door), self.shared.settings.clone())
    }

    /// Stores a tool's output, of any length, and answers with its view. Text that fits the budget
    /// comes back as it is.
    ///
    /// Statistics are grouped by `tool`. `label` reminds a person of the call in a listing.
    pub fn view(&self, tool: &str, label: &str, output: impl io::Read) -> Result<Answer> {
        Ok(self.results.view(origin_here(tool, label), output)?)
    }

    /// A page of an original, or a search of it.
    pub fn read(&self, id: &ResultId, read: &Read) -> Result<Answer> {
        Ok(self.results.read(id, read)?)
    }

    /// Writes the exact bytes that `read` selects, with no budget and no receipt. If some of them
    /// were never stored, this returns a sentence that says which.
    pub fn read_raw(
        &self,
        id: &ResultId,
        read: &Read,
        output: &mut dyn io::Write,
    ) -> Result<Option<String>> {
        Ok(self.results.read_raw(id, read, output)?)
    }

    /// The newest results that this handle and its clones have answered about. Whoever knows an id
    /// can read its original, so a model should get this listing and not [`Self::list`].
    pub fn list_own(&self) -> Result<Listing> {
        Ok(self.results.list_own()?)
    }

    /// The running commands and the newest results of the whole store, for an operator.
    pub fn list(&self) -> Result<Listing> {
        Ok(self.results.list()?)
    }

    /// The id that an operator means by `name`: an id, the start of one, or `last` for the newest
    /// result from the current directory.
    pub fn resolve(&self, name: &str) -> Result<ResultId> {
        if let Ok(id) = name.parse() {
            return Ok(id);
        }
        let store = self.store()?;
        if name == "last" {
            Ok(store.last_in(&current_directory())?)
        } else {
            Ok(store.complete(name)?)
        }
    }

    /// The id that a model means by `name`: an id, or the start of one.
    ///
    /// Whoever knows an id can read its original. So a start that is short enough to be guessed
    /// finds only the results of [`Self::list_own`].
    pub fn resolve_for_model(&self, name: &str) -> Result<ResultId> {
        if let Ok(id) = name.parse() {
            return Ok(id);
        }
        let mut own_ids = self.results.own_ids();
        own_ids.retain(|id| !name.is_empty() && id.as_str().starts_with(name));
        match own_ids.as_slice() {
            [id] => Ok(id.clone()),
            [] if name.len() >= MIN_UNGUESSABLE_CHARS => Ok(self.store()?.complete(name)?),
            [] => Err(StoreError::Unknown(name.to_owned()).into()),
            _ => Err(StoreError::Ambiguous(name.to_owned()).into()),
        }
    }

    /// Starts a command, waits as `wait` says, and answers with its output so far. The command
    /// runs on after that, until it ends, is stopped, or this process exits.
    ///
    /// The command has this process's directory and environment as they are now. Cancelling the
    /// wait does not stop it; a caller that wants that uses [`Commands::start`], which gives the id.
    ///
    /// Every command needs a supervisor: see [`Options::supervisor`].
    pub fn run(&self, job: &Job, wait: &Wait) -> Result<Answer> {
        Ok(self.commands()?.run(job, wait)?)
    }

    /// Waits as `wait` says, and answers with what a command printed after `cursor`. Without a
    /// cursor, the answer starts where the command's last answer ended.
    pub fn poll(&self, id: &ResultId, cursor: Option<u64>, wait: &Wait) -> Result<Answer> {
        Ok(self.commands()?.poll(id, cursor, wait)?)
    }

    /// Writes to the standard input of a command that was started with its input open. With `eof`
    /// the input is closed afterwards.
    pub fn send(&self, id: &ResultId, bytes: &[u8], eof: bool) -> Result<()> {
        Ok(self.commands()?.send(id, bytes, eof, SEND_TIMEOUT)?)
    }

    /// Ends a command and all that it started, and answers with its last output.
    pub fn stop(&self, id: &ResultId) -> Result<Answer> {
        Ok(self.commands()?.stop(id)?)
    }

    /// The guard, with the policy that a gateway would have under these settings.
    ///
    /// Give the guard each tool's own output, and not a view of it: it bounds results itself, and
    /// its stubs lead to the text that it was given. Set `Request::reach` to say how the model
    /// reads that text back.
    pub fn guard(&self) -> Result<Guard> {
        let policy = self.shared.settings.policy()?;
        Ok(Guard::new(self.store()?.clone(), policy))
    }

    /// Starts one request to a model, under the [guard](Self::guard). The turn says what to send for
    /// each of the request's results, and recovers from a refusal or a rejection.
    pub fn turn(&self, request: &Request) -> Result<Turn> {
        let opted_in = self.shared.settings.opted_in()?;
        Ok(Turn::begin(self.guard()?, request, opted_in)?)
    }

    /// The workspace over the mounts of the settings. This handle and its clones are one reader of
    /// it, so a write is built on what any of them has read.
    pub fn workspace(&self) -> Result<Workspace> {
        let workspace = get_or_try_init(&self.shared.workspace, || self.workspace_as(None, None))?;
        Ok(workspace.with_budget(self.budget()))
    }

    /// The workspace as another reader. Workspaces that name the same `reader` share what it has
    /// read, also across processes. `watcher` receives reports of progress.
    pub fn workspace_as(
        &self,
        reader: Option<String>,
        watcher: Option<Watcher>,
    ) -> Result<Workspace> {
        let settings = toolspool_workspace::Settings {
            mounts: self.shared.settings.mounts()?,
            reader,
            global_ignores: toolspool_workspace::global_ignores(),
            watcher,
        };
        Ok(Workspace::open(self.results.clone(), settings)?)
    }

    /// The store, for upkeep such as `prune`, `purge` and `verify`, or why it could not be opened.
    pub fn store(&self) -> Result<&Store> {
        Ok(self.results.store()?)
    }

    /// The commands of the store, for a caller that follows one more closely than [`Self::poll`].
    pub fn commands(&self) -> Result<Commands> {
        let commands = get_or_try_init(&self.shared.commands, || {
            let setup = self.shared.settings.command_setup()?;
            let commands = Commands::new(self.results.clone(), setup);
            Ok(commands.with_notice(self.notice_of_drafts()))
        })?;
        Ok(commands.with_results(self.results.clone()))
    }

    /// Makes the note by which a command's answer says that drafts are not on disk yet.
    fn notice_of_drafts(&self) -> Notice {
        let results = self.results.clone();
        // Mounts that are set wrongly must not stop a command. The workspace's calls report them.
        let mounts = self.shared.settings.mounts().unwrap_or_default();
        Arc::new(move |record| match results.store() {
            // A command may have removed the store, and reading the ledger would create it again.
            Ok(store) if Store::is_in(store.directory()) => {
                note_on_drafts(store, &mounts, record.origin.directory.as_ref())
            }
            _ => String::new(),
        })
    }

    /// The one path from bytes to an answer, for a front door that lays out its own answers.
    #[doc(hidden)]
    pub fn results(&self) -> &Results {
        &self.results
    }
}

/// The settings are left out, since a store's URL may hold a password.
impl fmt::Debug for Toolspool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Toolspool")
            .field("budget", &self.budget())
            .finish_non_exhaustive()
    }
}

/// The origin of a result that is made in the current directory.
pub fn origin_here(tool: &str, label: &str) -> Origin {
    Origin {
        tool: tool.to_owned(),
        label: label.to_owned(),
        directory: current_directory(),
    }
}

/// The current directory as text. The text is empty if the directory has been deleted.
fn current_directory() -> String {
    let directory = env::current_dir().unwrap_or_default();
    directory.to_string_lossy().into_owned()
}

/// The value in `slot`, which `init` makes if there is none yet. If `init` fails, the next call
/// runs it again.
fn get_or_try_init<T: Clone>(
    slot: &Mutex<Option<T>>,
    init: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    match &*slot {
        Some(value) => Ok(value.clone()),
        None => Ok(slot.insert(init()?).clone()),
    }
}
