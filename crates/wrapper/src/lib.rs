//! A relay that bounds the tool results of any MCP server.
//!
//! Messages stay the bytes that they came as. The relay reads only enough of each message to know
//! whether it is a tool list or a result over its budget, and edits those in place. It therefore
//! does not need to know which revision of the protocol is in use.
//!
//! | Module | Job |
//! |---|---|
//! | `stdio`, `http` | carry messages to a server that is a child process, or is at a URL |
//! | `message`, `in_flight` | read JSON-RPC, and track the requests that await a response |
//! | `relay` | decide what happens to each message |
//! | `tools`, `bound` | edit the tool list, and put a view in place of a large result |

mod bound;
mod http;
mod in_flight;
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
pub use stdio::{StartError, keep, wrap_process};
pub use tools::{ToolBudget, ToolBudgets};
use toolspool_json::lines;
use toolspool_records::Origin;
use toolspool_results::Results;

/// After the client's input has ended, the server has this long to answer and exit. The official
/// clients allow the same time.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// How the wrapper stores and bounds results.
pub struct Settings {
    /// The store, and the budget of every tool that is not in `budgets`.
    pub results: Results,
    /// The tools that have a budget of their own, or none.
    pub budgets: ToolBudgets,
    /// The tools that read files. Their results are cut only at the end.
    pub file_tools: Vec<String>,
    /// The origin that is recorded for each result. Its label names the server. Its tool is used
    /// only when the wrapper does not know which tool gave a result.
    pub origin: Origin,
}

/// The pipes to the client.
pub struct Client {
    /// The client's messages are read from here.
    pub input: File,
    /// Messages for the client are written here.
    pub output: File,
}

/// Why the relay ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The client or the server finished. This holds the server's exit code, or 0 if the server had
    /// to be ended or is at a URL.
    Exited(u8),
    /// The wrapper received this signal.
    Signal(i32),
    /// The server at a URL has gone, for this reason.
    Lost(String),
}

/// Locks `mutex` even if it is poisoned, so that one thread's panic does not stop the others.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
