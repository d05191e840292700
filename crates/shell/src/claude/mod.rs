//! What is particular to Claude Code's Bash tool. All of it was observed in version 2.1.358.

mod calls;
mod cut;
pub(crate) mod line;
mod store;

pub use calls::Calls;
pub use cut::Cut;
pub use line::command_in;
pub use store::{TEMPORARY_DIRECTORY_VARIABLE, is_in_sandbox, open, sandbox_store_under};
