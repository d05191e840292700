//! The workspace's operations. Each is a method of [`crate::Workspace`], beside the type of its
//! outcome. The command line and the MCP tools call the same methods.

mod branch;
mod list;
mod log;
mod materialize;
mod read;
mod search;
mod survey;
mod sync;
mod undo;
mod write;

pub use branch::Branches;
pub use list::{Listed, ListedDraft, ListedFile, ListedMount};
pub use log::{Action, Log, LoggedCall, LoggedStep, StepStatus};
pub use materialize::{Materialize, Materialized};
pub use read::{Image, Reading};
pub use search::{Hit, Searched};
pub use sync::{SyncOptions, Synced};
pub use undo::Undone;
pub use write::{Drafted, WriteOptions};
