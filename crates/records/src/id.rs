//! The id of an original.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// 80 random bits cannot be guessed, and cost a model about ten tokens.
const RANDOM_BYTES: usize = 10;

/// The name of one original. It holds only `a-z2-7`, so it is safe in a path or a command line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ResultId(String);

/// The error for a text that does not have the form of an id. No store has such a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown id {0:?}: this store has no such result")]
pub struct MalformedId(pub String);

impl ResultId {
    /// The number of characters in every id.
    pub const LEN: usize = RANDOM_BYTES * 8 / 5;

    /// A new id, from the operating system's random bytes.
    pub fn random() -> Self {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
        let base32 = data_encoding::BASE32_NOPAD.encode(&bytes);
        Self(base32.to_ascii_lowercase())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ResultId {
    type Error = MalformedId;

    fn try_from(text: String) -> Result<Self, MalformedId> {
        let is_base32 = |byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7');
        if text.len() == Self::LEN && text.bytes().all(is_base32) {
            Ok(Self(text))
        } else {
            Err(MalformedId(text))
        }
    }
}

impl FromStr for ResultId {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for ResultId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
