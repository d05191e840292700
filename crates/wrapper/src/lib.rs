//! A relay that bounds the tool results of any MCP server.
//!
//! Messages stay the bytes that they came as. The relay reads only enough of each to know whether it is a tool list
//! or a result over its budget, and edits those in place, so it needs no knowledge of the revision in use.

mod bound;
mod http;
mod json;
mod lines;
mod message;
mod relay;
mod signals;
mod stdio;
mod tools;

use std::fs::File;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use http::{Endpoint, EndpointError, wrap_url};
use signals::Signals;
pub use stdio::{StartError, exit_code, keep, wrap_process};
pub use tools::{ToolBudget, ToolBudgets};
use toolspool_records::Origin;
use toolspool_results::Results;

/// After the client's input has ended, the server has this long to answer and exit. The official clients give as much.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Settings {
    /// With the usual budget.
    pub results: Results,
    pub budgets: ToolBudgets,
    /// Its label names the server. Its tool stands in where a result's own is not known.
    pub origin: Origin,
}

/// The pipes to the client.
pub struct Client {
    pub input: File,
    pub output: File,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With the server's exit code, or 0 if it has none of its own.
    Exited(u8),
    /// The wrapper got this signal.
    Signal(i32),
    /// The server at a URL has gone, for this reason.
    Lost(String),
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
