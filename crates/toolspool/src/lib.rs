//! Bounded views of an LLM agent's tool results, with the originals kept whole.
//!
//! | A host that wants | Uses |
//! |---|---|
//! | a view of bytes that it has, and nothing stored | [`view`] |
//! | views with the originals kept, and pages of those | [`results`] over a [`store`] |
//! | commands that always return | [`exec`] |
//! | a refused result withheld from a history that it owns | [`guard`]; see `examples/host.rs` |
//! | the same for requests that it only relays | [`gateway`], or [`dialects`] alone |
//! | drafts over real directories | [`workspace`] |
//!
//! # Bound a result, and read back what was cut
//!
//! ```
//! use toolspool::results::{Door, Read, Results};
//! use toolspool::store::{Origin, Retention, Store};
//! use toolspool::view::Budget;
//!
//! # let directory = tempfile::tempdir()?;
//! let store = Store::open(directory.path(), Retention::default())?;
//! // Notes name the tool through which the host's model reads back.
//! let results = Results::new(store, Door::Tool { name: "read_result".into() }, Budget::new(4096)?);
//!
//! let mut log: Vec<_> = (1..=9000).map(|case| format!("test case_{case} ... ok")).collect();
//! log[4000] = "error: expected 42, found 41".into();
//! let answer = results.view(Origin { tool: "tests".into(), ..Origin::default() }, log.join("\n").as_bytes())?;
//! assert!(answer.text.len() <= 4096 && answer.text.contains("expected 42, found 41"));
//!
//! let id = answer.receipt.id.expect("a stored result has an id");
//! let page = results.read(&id, &Read { lines: Some("2000".parse()?), ..Read::default() })?;
//! assert!(page.text.ends_with("test case_2000 ... ok\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Run a command
//!
//! Each command has a supervisor process. That is the `toolspool` binary or, as here, the host's own program.
//!
//! ```standalone_crate
//! use std::env;
//! use std::time::Duration;
//!
//! use toolspool::exec::{self, Commands, Job, Program, Setup, Wait};
//! use toolspool::results::{Door, Results};
//! use toolspool::store::{Retention, Status, Store};
//! use toolspool::view::Budget;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     if env::args().skip(1).eq(["supervise"]) {
//!         return Ok(exec::supervise()?);
//!     }
//! #   let directory = tempfile::tempdir()?;
//!     let store = Store::open(directory.path(), Retention::default())?;
//!     let results = Results::new(store, Door::Tool { name: "read_result".into() }, Budget::default());
//!     let commands = Commands::new(results, Setup::new(env::current_exe()?, |name| env::var_os(name)));
//!
//!     let job = Job::new(Program::Shell("echo Listening; sleep 600".into()));
//!     let wait = Wait { until: Some("Listening".parse()?), limit: Some(Duration::from_secs(30)), ..Wait::default() };
//!     let receipt = commands.run(&job, &wait)?.receipt;
//!     assert_eq!((receipt.status, receipt.matched), (Some(Status::Running), Some(true)));
//!
//!     let stopped = commands.stop(&receipt.id.expect("a command has an id"))?;
//!     assert_eq!(stopped.receipt.status, Some(Status::Stopped));
//!     Ok(())
//! }
//! ```

pub use {
    toolspool_dialects as dialects, toolspool_exec as exec, toolspool_gateway as gateway,
    toolspool_guard as guard, toolspool_report as report, toolspool_results as results,
    toolspool_store as store, toolspool_view as view, toolspool_workspace as workspace,
};
