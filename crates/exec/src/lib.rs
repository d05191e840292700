//! Runs a command's process tree into the store, and answers polls about it.
//!
//! Each command belongs to a supervisor: a small process that drains the command's output into the
//! store, enforces its timeout and ends its tree. The process that started the command is its
//! owner. The owner, and any later process that knows the command's id, talk to the supervisor
//! over a socket. So a command outlives an owner that detaches from it, and ends with an owner
//! that dies. `docs/architecture.md` gives the reasons, and the options that were rejected.

mod answer;
mod attach;
mod commands;
mod echo;
mod error;
#[doc(hidden)]
pub mod exit_code;
mod job;
mod last;
mod link;
mod owner;
pub mod platform;
mod protocol;
mod readiness;
mod setup;
mod signals;
mod supervisor;
#[doc(hidden)]
pub mod tree;
mod unlinked;
mod until;
mod wait;
mod watch;

pub use attach::recover;
pub use commands::{Commands, DEFAULT_WAIT, Notice, SEND_TIMEOUT};
pub use error::{Error, Result};
pub use job::{Input, Job, Program};
#[doc(hidden)]
pub use owner::Supervisor;
pub use setup::Setup;
#[doc(hidden)]
pub use signals::Signals;
pub use supervisor::supervise;
pub use until::Pattern;
pub use wait::{Cancel, Canceller, Wait, Waited};
pub use watch::Watch;
