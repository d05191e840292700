//! Tells the kind of an output from its start.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{binary, log};

/// How much of the start decides the kind.
pub(crate) const SAMPLE: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Source, prose, and anything else.
    Text,
    Log,
    Json,
    Jsonl,
    /// Also with tabs or semicolons.
    Csv,
    Diff,
    /// Search hits, or a list of files.
    Search,
    Binary,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// The kind of an output that is shown whole.
pub(crate) fn of_short(sample: &[u8], failed: bool) -> Kind {
    structure(sample).unwrap_or_else(|| if log::is_log(sample, failed) { Kind::Log } else { Kind::Text })
}

/// The kind of anything but logs and text, which their start cannot tell apart.
pub(crate) fn structure(sample: &[u8]) -> Option<Kind> {
    binary::is_binary(sample).then_some(Kind::Binary)
}
