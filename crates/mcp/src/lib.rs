//! The MCP server for commands, stored results and workspaces: protocol in, one service call, protocol out.

mod server;
pub mod tools;

pub use server::{Server, tool_result};
