//! What Chat Completions and Responses share: their vendor, and the shape of their errors.

use serde_json::{Value, json};
use toolspool_json::Json;

use crate::Remedy;
use crate::findings::Findings;

pub(super) const VENDOR: &str = "https://api.openai.com";

/// Records the refusal in an error object of OpenAI or Azure, if the error is a refusal.
pub(super) fn read_error(error: Json, findings: &mut Findings) {
    let inner_error = error.get("innererror").or(error.get("inner_error"));
    for code in [error.get("code").text(), inner_error.get("code").text()] {
        let remedy = match &*code {
            "invalid_prompt"
            | "content_filter"
            | "content_policy_violation"
            | "image_content_policy_violation"
            | "ResponsibleAIPolicyViolation"
            | "ContentFiltered" => Remedy::Withhold,
            "bio_policy" | "cyber_policy" => findings.remedy_for(&code),
            "misalignment_policy_violation" => Remedy::PassOn,
            _ => continue,
        };
        findings.record_refusal(&code, remedy);
    }
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = if status >= 500 {
        "server_error"
    } else {
        "invalid_request_error"
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}
