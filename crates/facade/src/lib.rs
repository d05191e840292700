//! One handle to toolspool's views, commands, guard and workspace, with the user's settings.
//!
//! The command line, the MCP server and library hosts all open a [`Toolspool`], so they find the
//! same store, apply the same limits and recover from a crash in the same way.

mod error;
mod handle;
pub mod read_tool;
pub mod settings;

pub use error::{Error, Result};
pub use handle::{Toolspool, origin_here};
pub use settings::{Options, Settings};
