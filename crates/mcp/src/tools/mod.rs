//! The tools, in groups that a server offers or leaves out.
//!
//! A client sends the descriptions to the model in every request. They are therefore written out as
//! short JSON, and are not derived from the types of the arguments.

mod commands;
mod read;
mod workspace;

pub(crate) use commands::CommandTools;
pub(crate) use read::ReadTool;
pub(crate) use workspace::WorkspaceTools;
