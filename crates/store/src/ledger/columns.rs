//! How the types of `toolspool-records` are stored in a column.

use serde::de::DeserializeOwned;
use serde::de::value::{self, StrDeserializer};
use toolspool_records::batches::{BatchId, Identity, State, Step};
use toolspool_records::{ResultId, Run, Shown};

use super::value::{FromValue, Value};

impl From<&ResultId> for Value {
    fn from(id: &ResultId) -> Self {
        id.as_str().into()
    }
}

impl From<ResultId> for Value {
    fn from(id: ResultId) -> Self {
        Self::from(&id)
    }
}

impl FromValue for ResultId {
    fn from_value(value: Value) -> Option<Self> {
        String::from_value(value)?.try_into().ok()
    }
}

impl From<&BatchId> for Value {
    fn from(id: &BatchId) -> Self {
        Self::Text(id.to_string())
    }
}

impl FromValue for BatchId {
    fn from_value(value: Value) -> Option<Self> {
        String::from_value(value).map(Self::from)
    }
}

/// A BLAKE3 hash.
impl FromValue for [u8; 32] {
    fn from_value(value: Value) -> Option<Self> {
        Vec::<u8>::from_value(value)?.try_into().ok()
    }
}

impl From<&Identity> for Value {
    fn from(identity: &Identity) -> Self {
        Self::Blob(identity.0.into())
    }
}

impl FromValue for Identity {
    fn from_value(value: Value) -> Option<Self> {
        FromValue::from_value(value).map(Self)
    }
}

impl From<&Run> for Value {
    fn from(run: &Run) -> Self {
        Self::Text(serde_json::to_string(run).expect("a run is plain data"))
    }
}

impl FromValue for Run {
    fn from_value(value: Value) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?).ok()
    }
}

/// A view can show hundreds of ranges, so they are stored in postcard's compact binary form.
impl From<&Shown> for Value {
    fn from(shown: &Shown) -> Self {
        Self::Blob(postcard::to_stdvec(shown).expect("ranges are plain data"))
    }
}

impl FromValue for Shown {
    fn from_value(value: Value) -> Option<Self> {
        postcard::from_bytes(&Vec::<u8>::from_value(value)?).ok()
    }
}

impl From<State> for Value {
    fn from(state: State) -> Self {
        Self::Text(state.to_string())
    }
}

impl FromValue for State {
    fn from_value(value: Value) -> Option<Self> {
        variant_named(value)
    }
}

impl From<Step> for Value {
    fn from(step: Step) -> Self {
        Self::Text(step.to_string())
    }
}

impl FromValue for Step {
    fn from_value(value: Value) -> Option<Self> {
        variant_named(value)
    }
}

/// Reads an enum that is stored as the name of its variant.
fn variant_named<T: DeserializeOwned>(value: Value) -> Option<T> {
    let name = String::from_value(value)?;
    T::deserialize(StrDeserializer::<value::Error>::new(&name)).ok()
}
