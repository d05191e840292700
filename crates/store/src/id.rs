use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// 80 random bits cannot be guessed, and cost a model about ten tokens.
const RANDOM_BYTES: usize = 10;

/// The name of one original. It holds only `a-z2-7`, so it is safe in a path or a command line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ResultId(String);

impl ResultId {
    /// Characters in every id.
    pub const LEN: usize = RANDOM_BYTES * 8 / 5;

    pub fn random() -> Self {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
        Self(
            data_encoding::BASE32_NOPAD
                .encode(&bytes)
                .to_ascii_lowercase(),
        )
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ResultId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let valid = text.len() == Self::LEN
            && text
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7'));
        if valid {
            Ok(Self(text))
        } else {
            Err(Error::Unknown(text))
        }
    }
}

impl FromStr for ResultId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for ResultId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
