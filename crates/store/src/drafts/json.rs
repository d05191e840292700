//! The JSON text in which the workspace's records are stored.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub(super) fn encode(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

pub(super) fn decode<T: DeserializeOwned>(text: String) -> Result<T> {
    serde_json::from_str(&text)
        .map_err(|error| Error::Ledger(format!("a workspace record is damaged: {error}")))
}
