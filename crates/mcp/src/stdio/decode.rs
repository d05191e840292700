//! Turning a client's line into a message, or into the error that answers it.

use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::{ErrorData, RoleServer};
use serde::de::IgnoredAny;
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
    /// The line is a request that cannot be served, and this is the response to it.
    Refusal(Box<TxJsonRpcMessage<RoleServer>>),
    /// The line cannot be read, and has no id that a response could name.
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
    match serde_json::from_slice(line) {
        Ok(message) => Decoded::Message(Box::new(message)),
        Err(cause) => refuse(line, explain(line, &cause)),
    }
}

fn explain(line: &[u8], cause: &serde_json::Error) -> ErrorData {
    let text = bounded_message(cause, Budget::LEAST.share(1, 2));
    if cause.is_data() {
        return ErrorData::invalid_request(format!("the request is not valid: {text}"), None);
    }

    // Skipping a string does not pair its escapes up, so a line that can be skipped and not read
    // has an escape that stands for no character.
    let has_lone_surrogate =
        text.contains("escape") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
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

/// Answers `line` with `error` if it is a request, whose client would otherwise wait for ever.
fn refuse(line: &[u8], error: ErrorData) -> Decoded {
    let document = Document::lenient(line, &TOP_LEVEL);
    let message = document.root();
    let id = serde_json::from_slice::<RequestId>(message.get("id").raw());
    match id {
        Ok(id) if message.get("method").exists() => {
            let response = TxJsonRpcMessage::<RoleServer>::error(error, Some(id));
            Decoded::Refusal(Box::new(response))
        }
        _ => Decoded::Noise,
    }
}
