//! A strict mock of the model APIs, which listens on loopback.

mod answers;
mod conversation;
mod events;
mod gateway;
pub mod media;
mod media_rules;
mod rejections;
mod reply;
mod rules;
mod server;
mod strict;

use std::sync::LazyLock;

use fastrand::Rng;
use tokio::runtime::Runtime;

pub use answers::{INPUT_TOKENS, Outcome};
pub use conversation::{Api, Conversation};
pub use events::{Events, event};
pub use gateway::{Answered, Caller, Gateway};
pub use reply::{Gate, Reply};
pub use rules::Limits;
pub use server::{Provider, Seen};
pub use strict::Received;

/// The provider refuses a request that contains this text, before it sends any content.
pub const POISON: &str = "mock-refuses-this";

/// The provider refuses a request that contains this text, after it has sent some content.
pub const LATE_POISON: &str = "mock-refuses-late";

/// This runtime runs every provider and HTTP client, so that tests need not be async.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Returns the id in a view or a stub.
#[track_caller]
pub fn id_in(text: &str) -> &str {
    let Some((_, rest)) = text.split_once("id=") else {
        panic!("no id in {text:?}")
    };
    match rest.find(|character: char| !character.is_ascii_alphanumeric()) {
        Some(end) => &rest[..end],
        None => rest,
    }
}

/// Returns a build log of `bytes` bytes with one error in the middle. Each seed gives a different log.
pub fn build_log(seed: u64, bytes: usize) -> String {
    let mut random = Rng::with_seed(seed);
    let mut log = format!("build {seed}\n");

    while log.len() < bytes / 2 {
        log += &routine_line(&mut random);
    }
    log += "error[E0308]: mismatched types in src/ledger.rs:41\n";
    while log.len() < bytes {
        log += &routine_line(&mut random);
    }

    log.truncate(bytes);
    log
}

fn routine_line(random: &mut Rng) -> String {
    let name = random.u32(..);
    let number = random.u8(..);
    match random.u8(..4) {
        0 => format!("   Compiling crate-{name:x} v0.{number}.0 (/home/dev/src/crate-{name:x})\n"),
        1 => format!("  Downloaded \"pkg-{name:x}\" ({number} KB)\n"),
        _ => format!("test module_{number}::case_{name:x} ... ok\n"),
    }
}
