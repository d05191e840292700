//! What the Python and Node.js packages have in common: a [`Host`] that takes calls as JSON.
//!
//! A language's own crate only moves text and bytes across its boundary, and decides on which
//! thread a call runs. Arguments are checked here, so they mean the same in every language.

mod call;
mod cancellation;
mod commands;
mod failure;
mod host;
mod options;
mod reply;
mod tool_result;
mod turn;
mod workspace;

pub use cancellation::Cancellation;
pub use failure::{Failure, Kind};
pub use host::Host;
pub use reply::Reply;
pub use toolspool_store::ForkPause;
pub use turn::Turn;
