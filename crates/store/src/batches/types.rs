//! The words of the guard's records.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

use crate::ResultId;
use crate::ledger::{FromValue, Value};

/// What a result is known by, from one request to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub [u8; 32]);

/// The name of one batch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BatchId(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// On record, with no verdict yet.
    Pending,
    /// It drew a refusal that was passed on. It is sent as before, and judged again.
    Refused,
    Accepted,
    Withheld,
    /// An operator let it through. Only an operator withholds it again.
    Restored,
}

/// One thing that happened to a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Staged,
    Accepted,
    Withheld,
    /// Its one retry was claimed.
    Retried,
    /// The retry drew a clean response.
    Recovered,
    /// A request that ended in its stubs was refused too.
    RefusedAgain,
    /// A refusal went to the client, and the batch stayed as it was.
    PassedOn,
    /// Its host aborted the request or never sent it.
    Abandoned,
    Restored,
    /// An operator withheld it.
    Unstuck,
    /// An operator took the kept fields out of its stubs.
    KeptDropped,
}

/// The refusal behind a step, and what the refused attempt cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub category: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl BatchId {
    pub fn random() -> Self {
        Self(ResultId::random().to_string())
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl From<&BatchId> for Value {
    fn from(id: &BatchId) -> Self {
        Self::Text(id.0.clone())
    }
}

impl FromValue for BatchId {
    fn from_value(value: Value) -> Option<Self> {
        String::from_value(value).map(Self)
    }
}

impl From<&Identity> for Value {
    fn from(identity: &Identity) -> Self {
        Self::Blob(identity.0.into())
    }
}

impl FromValue for Identity {
    fn from_value(value: Value) -> Option<Self> {
        Vec::<u8>::from_value(value)?.try_into().ok().map(Self)
    }
}

/// Shows and stores an enum as the name of its variant.
macro_rules! named {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(formatter)
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::Text(value.to_string())
            }
        }

        impl FromValue for $type {
            fn from_value(value: Value) -> Option<Self> {
                Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(&String::from_value(value)?)).ok()
            }
        }
    )*};
}
named!(State, Step);
