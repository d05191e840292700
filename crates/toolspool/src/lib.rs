//! Bounded views of an LLM agent's tool results, with the originals kept whole.
//!
//! Open a [`Toolspool`], and clone it wherever it is needed. It uses the same store and settings
//! as the `toolspool` binary.
//!
//! | To | Call |
//! |---|---|
//! | bound a tool's output, and keep the original | [`Toolspool::view`] |
//! | page through an original, or search it | [`Toolspool::read`] |
//! | run commands that always return | [`Toolspool::run`], `poll`, `send` and `stop` |
//! | call a model, and recover from a refused or rejected result | [`Toolspool::turn`] |
//! | save stubs and views in a history of your own | [`Toolspool::guard`]; see `examples/host.rs` |
//! | edit files as drafts, and merge them with disk | [`Toolspool::workspace`] |
//!
//! The modules hold the types of those calls. They also have the parts that work alone, such as
//! [`view::render`], which makes a view and stores nothing.
//!
//! # Bound a result, and read back what was cut
//!
//! ```
//! use toolspool::{Budget, Options, Read, Toolspool};
//!
//! # let directory = tempfile::tempdir()?;
//! let toolspool = Toolspool::open(Options {
//!     store: Some(directory.path().into()),
//!     budget: Some(Budget::new(4096)?),
//!     ..Options::default()
//! })?;
//!
//! let mut log: Vec<_> = (1..=9000).map(|case| format!("test case_{case} ... ok")).collect();
//! log[4000] = "error: expected 42, found 41".into();
//! let answer = toolspool.view("tests", "cargo test", log.join("\n").as_bytes())?;
//! assert!(answer.text.len() <= 4096 && answer.text.contains("expected 42, found 41"));
//!
//! let id = answer.receipt.id.expect("a stored result has an id");
//! let page = toolspool.read(&id, &Read { lines: Some("2000".parse()?), ..Read::default() })?;
//! assert!(page.text.ends_with("test case_2000 ... ok\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Run a command
//!
//! Each command has a supervisor process. That is the `toolspool` binary on the `PATH` or, as
//! here, the host's own program.
//!
//! ```standalone_crate
//! use std::env;
//!
//! use toolspool::exec::{self, Job, Program, Wait};
//! use toolspool::{Options, Toolspool};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     if env::args().skip(1).eq(["supervise"]) {
//!         return Ok(exec::supervise()?);
//!     }
//! #   let directory = tempfile::tempdir()?;
//!     let toolspool = Toolspool::open(Options {
//!         store: Some(directory.path().into()),
//!         supervisor: Some(env::current_exe()?),
//!         ..Options::default()
//!     })?;
//!
//!     let job = Job::new(Program::Shell("echo hello; exit 3".into()));
//!     let answer = toolspool.run(&job, &Wait::default())?;
//!     assert_eq!(answer.receipt.exit_code, Some(3));
//!     assert!(answer.text.ends_with("hello\n"));
//!     Ok(())
//! }
//! ```
//!
//! # Edit a file without erasing anyone's change
//!
//! ```
//! use toolspool::workspace::{Edit, Materialize};
//! use toolspool::{Options, Toolspool};
//!
//! # let directory = tempfile::tempdir()?;
//! # let project = tempfile::tempdir()?;
//! let notes = project.path().join("notes.txt");
//! std::fs::write(&notes, "one\ntwo\n")?;
//! let toolspool = Toolspool::open(Options {
//!     store: Some(directory.path().into()),
//!     mounts: vec![format!("app={}", project.path().display()).parse()?],
//!     ..Options::default()
//! })?;
//!
//! let workspace = toolspool.workspace()?;
//! workspace.edit("app/notes.txt", Edit { old: "one", new: "ONE", all: false }, None)?;
//! std::fs::write(&notes, "one\ntwo\nthree\n")?;
//! let outcome = workspace.materialize(&Materialize::default())?;
//! assert_eq!(outcome.changes.overwritten, ["app/notes.txt"]);
//! assert_eq!(std::fs::read_to_string(&notes)?, "ONE\ntwo\nthree\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | the binary, and the two features below |
//! | `gateway` | the module `gateway`, which needs axum and reqwest |
//! | `report` | the module `report` |
//! | `shared-store` | a store on PostgreSQL and S3 |
//!
//! A host that needs none of them sets `default-features = false`.

pub use toolspool_facade::{Error, Options, Result, Toolspool};
pub use toolspool_records::ResultId;
pub use toolspool_results::{Answer, Read, Receipt};
pub use toolspool_view::Budget;

/// Finding tool results in a model API's request, and refusals in its response.
pub mod dialects {
    pub use toolspool_dialects::{
        Api, Endpoint, OPT_IN_SIGNALS, Operation, Refusal, Remedy, Replacement, Request,
        ToolResult, Usage, Verdict, Watch,
    };
}

/// Commands: what to run, and how long to wait for it.
///
/// A host that opens its own store builds [`Commands`](exec::Commands) over it:
///
/// ```standalone_crate
/// use std::env;
/// use std::time::Duration;
///
/// use toolspool::exec::{self, Commands, Job, Program, Setup, Wait};
/// use toolspool::results::{Door, Results};
/// use toolspool::store::{Retention, Status, Store};
/// use toolspool::view::Budget;
///
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     if env::args().skip(1).eq(["supervise"]) {
///         return Ok(exec::supervise()?);
///     }
/// #   let directory = tempfile::tempdir()?;
///     let store = Store::open(directory.path(), Retention::default())?;
///     let results = Results::new(store, Door::Tool { name: "read_result".into() }, Budget::default());
///     let commands = Commands::new(results, Setup::new(env::current_exe()?, |name| env::var_os(name)));
///
///     let job = Job::new(Program::Shell("echo Listening; sleep 600".into()));
///     let wait = Wait { until: Some("Listening".parse()?), limit: Some(Duration::from_secs(30)), ..Wait::default() };
///     let receipt = commands.run(&job, &wait)?.receipt;
///     assert_eq!((receipt.status, receipt.matched), (Some(Status::Running), Some(true)));
///
///     let stopped = commands.stop(&receipt.id.expect("a command has an id"))?;
///     assert_eq!(stopped.receipt.status, Some(Status::Stopped));
///     Ok(())
/// }
/// ```
pub mod exec {
    pub use toolspool_exec::{
        Cancel, Canceller, Commands, Error, Input, Job, Pattern, Program, Setup, Wait, Waited,
        Watch, supervise,
    };
}

/// A model API gateway that bounds tool results, and withholds refused ones.
#[cfg(feature = "gateway")]
pub mod gateway {
    pub use toolspool_gateway::{
        Api, BadUpstream, Error, Gateway, Hold, MCP_PATH, Settings, TOKEN_HEADER, Tally, Tenancy,
        Upstream, Upstreams, WITHHELD_HEADER,
    };
}

/// The guard, which keeps one tool result from wedging a conversation.
pub mod guard {
    pub use toolspool_guard::{
        BatchId, BatchRecord, BlockKind, BlockNote, Cause, Decision, Error, Form, Guard, Ledger,
        MAX_WITHHELD_BATCHES, Next, Outcome, Plan, Policy, Purpose, Reach, Reason, Refusal,
        Rejection, RejectionKind, Remedy, Request, Selection, State, Step, ToolResult, Turn,
        Withheld, ledger,
    };
}

/// Statistics of a store, and its report as one HTML page.
#[cfg(feature = "report")]
pub mod report {
    pub use toolspool_report::{DayTally, Error, Options, Report, Stats, Tally, ToolTally};
}

/// Answers, and reading an original back.
///
/// A host that opens its own store, and wants none of the user's settings, builds
/// [`Results`](results::Results) over it:
///
/// ```
/// use toolspool::results::{Door, Read, Results};
/// use toolspool::store::{Origin, Retention, Store};
/// use toolspool::view::Budget;
///
/// # let directory = tempfile::tempdir()?;
/// let store = Store::open(directory.path(), Retention::default())?;
/// // Notes name the tool through which the host's model reads back.
/// let results = Results::new(store, Door::Tool { name: "read_result".into() }, Budget::new(4096)?);
///
/// let mut log: Vec<_> = (1..=9000).map(|case| format!("test case_{case} ... ok")).collect();
/// log[4000] = "error: expected 42, found 41".into();
/// let answer = results.view(Origin { tool: "tests".into(), ..Origin::default() }, log.join("\n").as_bytes())?;
/// assert!(answer.text.len() <= 4096 && answer.text.contains("expected 42, found 41"));
///
/// let id = answer.receipt.id.expect("a stored result has an id");
/// let page = results.read(&id, &Read { lines: Some("2000".parse()?), ..Read::default() })?;
/// assert!(page.text.ends_with("test case_2000 ... ok\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub mod results {
    pub use toolspool_records::Shown;
    pub use toolspool_results::{Answer, Door, Error, LineRange, Listing, Read, Receipt, Results};
}

/// The store of originals, and its upkeep.
pub mod store {
    pub use toolspool_records::{
        MalformedId, Origin, Record, ResultId, Run, Status, Totals, Usage,
    };
    pub use toolspool_store::{Error, Removed, Retention, Store, Tenant, Verdict};
    #[cfg(feature = "shared-store")]
    pub use toolspool_store::{Migrated, Shared};
}

/// Bytes in, bounded text out, with nothing stored.
pub mod view {
    pub use toolspool_view::{
        Budget, BudgetTooSmall, Input, Kind, Page, Place, PointerError, Route, Source, Stream,
        Streams, UnknownStream, View, page, pointed, render,
    };
}

/// Drafts over real directories, with merging and undo.
pub mod workspace {
    pub use toolspool_workspace::{
        Access, Action, Branches, Conflict, DiskChanges, Drafted, Edit, Error, FileState, Hit,
        Image, Listed, ListedDraft, ListedFile, ListedMount, Log, LoggedCall, LoggedStep,
        Materialize, Materialized, Mismatch, MountSpec, PathReason, Progress, Reading, Searched,
        Settings, StepStatus, SyncOptions, Synced, Undone, Watcher, Workspace, WriteOptions,
    };
}
