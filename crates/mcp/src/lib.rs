//! The MCP server for commands, stored results and workspaces.
//!
//! Each tool parses its arguments, makes one call on a `Toolspool`, and returns the answer.
//!
//! | Module | Job |
//! |---|---|
//! | `stdio`, `http` | carry messages between a client and the server |
//! | `server` | list the tools, dispatch calls, report progress and cancel |
//! | `relay` | offer `read_result` to a relay that has no server of its own |
//! | `tools` | describe each tool, and carry out its calls |
//! | `toolbox` | define what all tools share: the budget argument, and the form of a result |

#[cfg(feature = "http")]
mod http;
mod relay;
mod server;
mod stdio;
mod toolbox;
mod tools;

#[cfg(feature = "http")]
pub use http::ReadEndpoint;
pub use relay::{call_read_result, read_result_definition};
pub use server::Server;
pub use stdio::serve_stdio;
