//! What a call gives back across a language's boundary.

use serde::Serialize;
use serde_json::json;

use crate::failure::{Failure, Kind, Result};

/// The outcome of one call.
pub struct Reply {
    /// An object with either the `value` of the call or its `error`, which is a [`Failure`].
    pub json: String,
    /// The part of the value that is not text: an image, or the exact bytes of an original.
    pub bytes: Vec<u8>,
}

#[derive(Serialize)]
struct Success<T> {
    value: T,
}

impl Reply {
    pub(crate) fn of(value: impl Serialize) -> Result<Self> {
        Self::with_bytes(value, Vec::new())
    }

    pub(crate) fn with_bytes(value: impl Serialize, bytes: Vec<u8>) -> Result<Self> {
        match serde_json::to_string(&Success { value }) {
            Ok(json) => Ok(Self { json, bytes }),
            Err(cause) => Err(Kind::Internal.because(cause)),
        }
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        Self {
            json: json!({"error": failure}).to_string(),
            bytes: Vec::new(),
        }
    }
}
