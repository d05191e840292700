//! Finds tool results in model API requests, and refusals in their responses.
//!
//! ```
//! use toolspool_dialects::{Api, Replacement, Request};
//!
//! let body = br#"{"messages": [{"role": "tool", "tool_call_id": "a", "content": "long"}], "seed": 1.0}"#;
//! let request = Request::parse(Api::Chat, body).unwrap();
//! assert_eq!(*request.results[0].text, *b"long");
//! let edited = request.replace([Some(Replacement::Text("short"))]).unwrap();
//! assert_eq!(edited, r#"{"messages": [{"role": "tool", "tool_call_id": "a", "content": "short"}], "seed": 1.0}"#);
//! ```

mod apis;
mod json;
mod request;
mod slot;
mod verdict;
mod watch;

pub use apis::{Api, Endpoint, Operation};
pub use request::{Request, ToolResult};
pub use slot::Replacement;
pub use verdict::{OPT_IN_SIGNALS, Refusal, Remedy, Usage, Verdict};
pub use watch::Watch;
