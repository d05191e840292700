//! What Chat Completions and Responses share: their vendor, and the shape of their errors.

use serde_json::{Value, json};

pub(super) const VENDOR: &str = "https://api.openai.com";

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = if status >= 500 {
        "server_error"
    } else {
        "invalid_request_error"
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}
