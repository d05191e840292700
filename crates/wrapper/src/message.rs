//! Reads and writes JSON-RPC messages.
//!
//! A line holds one message, or an array of messages that JSON-RPC calls a batch.

use std::borrow::Cow;

use toolspool_json::{self as json, Document, Envelope, Json};

/// The maximum size of a line, which is held in memory while its results are bounded.
pub(crate) const MAX_BYTES: usize = 256 << 20;

/// The error for a message over [`MAX_BYTES`].
pub(crate) const TOO_LONG: &str = "the message is over the limit of 256 MiB, and was dropped";

/// The error for a request whose response is over [`MAX_BYTES`].
pub(crate) const RESPONSE_TOO_LONG: &str = "the request was carried out, but its result is over \
    the limit of 256 MiB and was not kept: ask for less";

/// JSON-RPC's code for an internal error.
const INTERNAL_ERROR: i32 = -32603;

/// The members that lead to a result's text. The parser indexes them as it reads a line, so that
/// the line is read only once. The seven levels are a batch, a message, a task, a result, its
/// content, a block and a resource.
const ENVELOPE: Envelope = Envelope {
    names: &["result", "params", "error", "content", "resource"],
    max_depth: 7,
};

/// A request's id in a canonical spelling. A peer may write an id back with other escapes, or may
/// write `1.0` back as `1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(Vec<u8>);

impl Id {
    /// Returns `None` if `id` is absent or `null`.
    pub fn of(id: Json) -> Option<Self> {
        if !id.is_set() {
            return None;
        }
        if id.is_string() {
            // The quote keeps the string "1" apart from the number 1.
            return Some(Self([b"\"", &id.bytes()[..]].concat()));
        }
        match as_float(id) {
            Some(number) => Some(Self(number.to_string().into())),
            None => Some(Self(id.raw().into())),
        }
    }

    /// The id of `message`, if the message is a request.
    pub fn of_request(message: Json) -> Option<Self> {
        if !message.get("method").is_set() {
            return None;
        }
        Self::of(message.get("id"))
    }

    /// The id of `message`, if the message is a response.
    pub fn of_response(message: Json) -> Option<Self> {
        if message.get("method").is_set() {
            return None;
        }
        Self::of(message.get("id"))
    }

    /// The id of the request that `message` cancels, if the message is a cancellation.
    pub fn cancelled_by(message: Json) -> Option<Self> {
        if !message.get("method").is("notifications/cancelled") {
            return None;
        }
        Self::of(message.get("params").get("requestId"))
    }
}

/// The value of a number that is written with a fraction or an exponent.
fn as_float(number: Json) -> Option<f64> {
    let spelling = str::from_utf8(number.raw()).ok()?;
    if !spelling.contains(['.', 'e', 'E']) {
        return None;
    }
    spelling.parse().ok()
}

/// Reads a line or a part of one. Clients accept `NaN` and bytes that are not UTF-8, so a result
/// that has them must be read and bounded too.
pub(crate) fn parse(bytes: &[u8]) -> Document<'_> {
    Document::lenient(bytes, &ENVELOPE)
}

/// The messages of a line, whether or not it is a batch.
pub(crate) fn each<'i, 'a>(line: &'i Document<'a>) -> impl Iterator<Item = Json<'i, 'a>> {
    let root = line.root();
    let single = if root.is_array() { None } else { Some(root) };
    root.items().chain(single)
}

/// The line with each message replaced by what `replace` returns for it. Returns `None` if
/// `replace` returned `None` for every message.
pub(crate) fn edit(
    line: &Document,
    mut replace: impl FnMut(Json) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let root = line.root();
    if !root.is_array() {
        let new = replace(root)?;
        return Some(line.replace(root, &new));
    }

    let mut messages = Vec::new();
    let mut is_changed = false;
    for message in root.items() {
        match replace(message) {
            Some(new) => {
                messages.push(Cow::Owned(new));
                is_changed = true;
            }
            None => messages.push(Cow::Borrowed(message.raw())),
        }
    }
    if !is_changed {
        return None;
    }
    Some(line.replace(root, &json::array(&messages)))
}

/// The protocol revision that `request` names. Requests name one from revision 2026-07-28 on.
pub(crate) fn revision<'i, 'a>(request: Json<'i, 'a>) -> Json<'i, 'a> {
    let meta = request.get("params").get("_meta");
    meta.get("io.modelcontextprotocol/protocolVersion")
}

/// A response that carries `result`. Both arguments are JSON.
pub(crate) fn result_response(id: &[u8], result: &[u8]) -> Vec<u8> {
    json::object(&[("jsonrpc", b"\"2.0\""), ("id", id), ("result", result)])
}

/// A response that carries `error`. Both arguments are JSON.
pub(crate) fn error_response(id: &[u8], error: &[u8]) -> Vec<u8> {
    json::object(&[("jsonrpc", b"\"2.0\""), ("id", id), ("error", error)])
}

/// The JSON of an error that the wrapper itself reports.
pub(crate) fn error(cause: &str) -> Vec<u8> {
    let message = format!("toolspool: {cause}");
    let error = serde_json::json!({"code": INTERNAL_ERROR, "message": message});
    error.to_string().into()
}

/// A line with a [`TOO_LONG`] error for each message of `outline` for which `id_of` gives an id.
/// Returns `None` if there is no such message.
pub(crate) fn too_long_errors(
    outline: &Document,
    id_of: fn(Json) -> Option<Id>,
) -> Option<Vec<u8>> {
    let mut responses: Vec<_> = each(outline)
        .filter(|&message| id_of(message).is_some())
        .map(|message| error_response(message.get("id").raw(), &error(TOO_LONG)))
        .collect();
    if responses.is_empty() {
        return None;
    }
    if outline.root().is_array() {
        Some(line(json::array(&responses)))
    } else {
        Some(line(responses.remove(0)))
    }
}

/// `message` with a line feed after it.
pub(crate) fn line(mut message: Vec<u8>) -> Vec<u8> {
    message.push(b'\n');
    message
}
