//! What the relay knows of JSON-RPC.

use std::sync::Arc;

use crate::json::Json;

/// A message is held in memory while it is bounded.
pub(crate) const MAX_BYTES: usize = 256 << 20;

pub(crate) const TOO_LONG: &str = "the message is over the limit of 256 MiB, and was dropped";

pub(crate) const RESPONSE_TOO_LONG: &str = "the request was carried out, but its result is over the limit of 256 MiB and was not kept: ask for less";

const INTERNAL_ERROR: i32 = -32603;

/// A request's id, spelled in one way: a peer may write it back with other escapes, or `1.0` as `1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(Vec<u8>);

impl Id {
    pub fn of(id: &Json) -> Option<Self> {
        let fraction = || {
            str::from_utf8(id.raw())
                .ok()
                .filter(|raw| raw.contains(['.', 'e', 'E']))?
                .parse()
                .ok()
        };
        id.is_set().then(|| match fraction() {
            Some::<f64>(number) => Self(number.to_string().into()),
            None if id.is_string() => Self([b"\"", &id.bytes()[..]].concat()),
            None => Self(id.raw().into()),
        })
    }

    pub fn of_request(message: &Json) -> Option<Self> {
        Self::of(&message.get("id")).filter(|_| message.get("method").is_set())
    }

    pub fn of_response(message: &Json) -> Option<Self> {
        Self::of(&message.get("id")).filter(|_| !message.get("method").is_set())
    }

    /// The request that a notification cancels.
    pub fn cancelled_by(message: &Json) -> Option<Self> {
        message
            .get("method")
            .is("notifications/cancelled")
            .then(|| Self::of(&message.get("params").get("requestId")))?
    }
}

/// The messages of a line: several in a batch, and else one.
pub(crate) fn each<'a>(line: &Json<'a>) -> Arc<[Json<'a>]> {
    if line.is_array() {
        line.inside()
    } else {
        [line.clone()].into()
    }
}

/// The protocol revision, which a request names itself from 2026-07-28 on.
pub(crate) fn revision<'a>(request: &Json<'a>) -> Json<'a> {
    request
        .get("params")
        .get("_meta")
        .get("io.modelcontextprotocol/protocolVersion")
}

/// A response in which `member` is `result` or `error`.
pub(crate) fn response(id: &[u8], member: &str, value: &[u8]) -> Vec<u8> {
    Json::default().with(&[
        ("jsonrpc", Some(b"\"2.0\"")),
        ("id", Some(id)),
        (member, Some(value)),
    ])
}

/// An error of the wrapper's own.
pub(crate) fn error(cause: &str) -> Vec<u8> {
    serde_json::json!({"code": INTERNAL_ERROR, "message": format!("toolspool: {cause}")})
        .to_string()
        .into()
}

pub(crate) fn line(mut message: Vec<u8>) -> Vec<u8> {
    message.push(b'\n');
    message
}
