//! The store's contract on every backend, and fleets of gateways on a shared store.
//!
//! Tests that need servers are ignored. To run them, run `.ci/services start`, and then give
//! `cargo test` the arguments `--features shared-store -- --include-ignored`.

mod clock;
#[cfg(feature = "shared-store")]
mod connecting;
mod contract;
#[cfg(feature = "shared-store")]
mod faults;
#[cfg(feature = "shared-store")]
mod migrate;
#[cfg(feature = "shared-store")]
mod pooler;
#[cfg(feature = "shared-store")]
mod replicas;
mod rig;
mod settings;
#[cfg(feature = "shared-store")]
mod tenants;
#[cfg(feature = "shared-store")]
mod upgrade;

use toolspool_records::{Durability, Origin, ResultId};
use toolspool_store::Store;
use toolspool_testkit::provider::{Api, Conversation};

use rig::Rig;

/// Starts a conversation whose agent has the tool `read_result`.
fn opening(words: &str) -> Conversation {
    Conversation::new(Api::Anthropic, false, words).offering("mcp__toolspool__read_result")
}

/// Returns a conversation in which one tool call has returned `text`.
fn with_result(text: &str) -> Conversation {
    opening("go").round(&[("call_1", text)])
}

fn is_stub(text: &str) -> bool {
    text.starts_with("[This result was withheld.")
}

/// Stores an original, and returns its id.
fn put(store: &Store, bytes: &[u8]) -> ResultId {
    let record = store.put(Origin::default(), bytes, Durability::Written);
    record.unwrap().id
}
