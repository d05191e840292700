//! The MCP server for commands, stored results and workspaces: protocol in, one service call, protocol out.

#[cfg(feature = "http")]
mod http;
mod server;
mod stdio;
pub mod tools;

#[cfg(feature = "http")]
pub use http::ReadEndpoint;
pub use server::{Server, tool_result};
