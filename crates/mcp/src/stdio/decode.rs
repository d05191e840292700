//! Turning a client's line into a message, or into the error that answers it.

use std::fmt;

use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::{ErrorData, RoleServer};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use toolspool_json::lines::Line;
use toolspool_json::{Document, Envelope};
use toolspool_results::bounded_message;
use toolspool_view::Budget;

/// The maximum size of a client's message, which may hold a file to write or input to send.
pub(super) const MAX_REQUEST_BYTES: usize = 256 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const TOP_LEVEL: Envelope = Envelope {
    names: &[],
    max_depth: 1,
};

/// What a line turns out to be.
pub(super) enum Decoded {
    Message(Box<RxJsonRpcMessage<RoleServer>>),
    /// The line cannot be served, and this is the response to it.
    Refusal(Box<TxJsonRpcMessage<RoleServer>>),
    /// The line is blank, or is a faulty notification or response. Those are never answered.
    Noise,
}

pub(super) fn decode(line: Line) -> Decoded {
    let line = match line {
        Line::Whole(line) => line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line),
        Line::TooLong(outline) => {
            let message = format!("the request is over {} MiB", MAX_REQUEST_BYTES >> 20);
            return refuse(&outline, ErrorData::invalid_request(message, None));
        }
    };
    // The parser would take the line's end for a part of a string that breaks off.
    let line = line.trim_ascii_end();
    if line.is_empty() {
        return Decoded::Noise;
    }
    match serde_json::from_slice(line) {
        Ok(message) => Decoded::Message(Box::new(message)),
        Err(cause) => refuse(line, explain(line, &cause)),
    }
}

fn explain(line: &[u8], cause: &serde_json::Error) -> ErrorData {
    let text = bounded_message(cause, Budget::LEAST.share(1, 2));
    let is_json = serde_json::from_slice::<IgnoredAny>(line).is_ok();
    if is_json && line.trim_ascii_start().starts_with(b"[") {
        let message =
            "nothing was done: MCP has no batches. Send each request on a line of its own";
        return ErrorData::invalid_request(message, None);
    }
    if cause.is_data() {
        return ErrorData::invalid_request(format!("the request is not valid: {text}"), None);
    }

    // Skipping a string does not pair its escapes up, so a line that can be skipped and not read
    // has an escape that stands for no character.
    let has_lone_surrogate = text.contains("escape") && is_json;
    let message = if has_lone_surrogate {
        format!(
            "nothing was done: the request has half a surrogate pair at byte {}, as a text has \
             that was cut inside an emoji",
            cause.column()
        )
    } else {
        format!("nothing was done: the request cannot be read as JSON: {text}")
    };
    ErrorData::parse_error(message, None)
}

/// Answers `line` with `error`, because its client would otherwise wait for ever. The response has
/// no id if none can be read.
fn refuse(line: &[u8], error: ErrorData) -> Decoded {
    let document = Document::lenient(line, &TOP_LEVEL);
    let message = document.root();
    let has = |name| message.get(name).exists();
    let is_notification = has("method") && !has("id");
    let is_response = !has("method") && (has("result") || has("error"));
    if is_notification || is_response {
        return Decoded::Noise;
    }

    let id = serde_json::from_slice(message.get("id").raw()).ok();
    let id = id.or_else(|| id_before_break(line));
    Decoded::Refusal(Box::new(TxJsonRpcMessage::<RoleServer>::error(error, id)))
}

/// The id of a request whose JSON breaks off after the id.
fn id_before_break(line: &[u8]) -> Option<RequestId> {
    let mut id = None;
    let _ = serde_json::Deserializer::from_slice(line).deserialize_map(IdFinder(&mut id));
    id
}

/// Reads an object's members for as long as it can, and keeps the value of `id`.
struct IdFinder<'a>(&'a mut Option<RequestId>);

impl<'de> Visitor<'de> for IdFinder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            if name == "id" {
                let id = members.next_value()?;
                // Only the next name shows that the id itself was not cut, as 71 is to 7.
                members.next_key::<IgnoredAny>()?;
                *self.0 = Some(id);
                break;
            }
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
