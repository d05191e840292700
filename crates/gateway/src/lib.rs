//! A model API gateway that bounds tool results and withholds refused ones.
//!
//! "Upstream" means the provider's side, and "the client" is the agent. A request arrives in the
//! module `front`. If it holds a conversation, `exchange` takes it through its phases. Any other
//! request is forwarded as it is.
//!
//! The gateway logs through `tracing`. It never logs a header, a query or a result's text.

mod admission;
mod coding;
mod conversation;
mod error;
mod exchange;
mod fault;
mod front;
mod headers;
mod metrics;
mod relay;
mod routing;
mod server;
mod settings;
mod settle;
mod tally;
mod tenant;
mod tenants;
mod upstream;
mod watched;

pub use error::Error;
pub use headers::{TOKEN_HEADER, WITHHELD_HEADER};
pub use routing::{BadUpstream, Upstream, Upstreams};
pub use server::Gateway;
pub use settings::{Hold, MAX_BODY_BYTES, MCP_PATH, Settings};
pub use tally::Tally;
pub use tenants::Tenancy;
pub use toolspool_dialects::{Api, OPT_IN_SIGNALS};
pub use toolspool_http::ExtraRoots;
