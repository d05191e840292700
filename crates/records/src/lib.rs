//! The data that toolspool puts on record: results, answers, the guard's batches and the
//! workspace's drafts.
//!
//! These are plain types that know nothing of SQL or files. The guard and the workspace decide with
//! them, and the store saves them. Changing how a stored type is serialized needs a migration. A
//! supervisor also sends a [`Record`] to its peers, so changing that type needs a new version of
//! their protocol.

mod answer;
pub mod batches;
pub mod drafts;
mod id;
mod result;

use std::time::SystemTime;

pub use answer::{AnswerRecord, Role, Shown, TRIAL_TOOL, Usage};
pub use id::{MalformedId, ResultId};
pub use result::{MAX_LABEL_BYTES, Origin, Record, Run, Status, Totals};

/// What a write must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The write survives the death of any toolspool process.
    Written,
    /// The write also survives a power cut.
    Synced,
}

/// The time that records carry: milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as u64
}
