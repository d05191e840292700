//! A strict mock of the four model APIs, on loopback.

mod answers;
mod conversation;
mod gateway;
mod server;
mod strict;

use std::sync::LazyLock;

pub use answers::{Events, INPUT_TOKENS, Outcome, event};
pub use conversation::{Api, Conversation};
pub use gateway::{Answered, Caller, Gateway};
pub use server::{Gate, Provider, Reply, Seen};
pub use strict::Received;
use tokio::runtime::Runtime;

/// A request that holds this is refused before any content.
pub const POISON: &str = "mock-refuses-this";

/// A request that holds this is refused after some content.
pub const LATE_POISON: &str = "mock-refuses-late";

/// Runs every provider and client, so that tests need not be async.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The id in a view or a stub.
#[track_caller]
pub fn id_in(text: &str) -> &str {
    let Some((_, rest)) = text.split_once("id=") else {
        panic!("no id in {text:?}")
    };
    &rest[..rest
        .find(|letter: char| !letter.is_ascii_alphanumeric())
        .unwrap_or(rest.len())]
}

/// A build log of `bytes` bytes that no other `seed` gives, with one error in its middle.
pub fn build_log(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut log = format!("build {seed}\n");
    for (until, closing) in [
        (
            bytes / 2,
            "error[E0308]: mismatched types in src/ledger.rs:41\n",
        ),
        (bytes, ""),
    ] {
        while log.len() < until {
            let (name, version) = (random.u32(..), random.u8(..));
            log += &match random.u8(..4) {
                0 => format!(
                    "   Compiling crate-{name:x} v0.{version}.0 (/home/dev/src/crate-{name:x})\n"
                ),
                1 => format!("  Downloaded \"pkg-{name:x}\" ({version} KB)\n"),
                _ => format!("test module_{version}::case_{name:x} ... ok\n"),
            };
        }
        log += closing;
    }
    log.truncate(bytes);
    log
}
