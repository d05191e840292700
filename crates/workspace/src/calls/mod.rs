//! The workspace's operations, one to a file. Each is a method of [`crate::Workspace`] that both front doors call.

mod branch;
mod index;
mod list;
mod materialize;
mod read;
mod search;
mod sync;
mod undo;
mod write;

pub use materialize::Materialize;
pub use read::{Image, Reading};
pub use sync::SyncOptions;
pub use write::Edit;
