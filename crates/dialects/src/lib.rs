//! Finds tool results in model API requests, and verdicts in their responses.
//!
//! [`Endpoint::at`] says which [`Api`] a path belongs to. [`Request`] reads a request's body and
//! replaces its results, and [`Watch`] reads a response as it arrives. [`block_flaw`] and
//! [`mended_text`] say what a provider is sure to reject. All that differs between the APIs is in
//! `apis`, which has one file for each.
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
mod blocks;
mod content;
mod edit;
mod reader;
mod request;
mod response;

pub use apis::{Api, Endpoint, Operation};
pub use blocks::{Block, BlockKind, ImageCount, block_flaw, mended_text, relabelled, text_file};
pub use content::text_of_block;
pub use edit::Replacement;
pub use reader::without_reminders;
pub use request::{Request, ToolResult};
pub use response::{
    Call, OPT_IN_SIGNALS, Refusal, Rejection, RejectionKind, Remedy, Usage, Verdict, Watch,
};
