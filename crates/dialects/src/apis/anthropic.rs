//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Dialect, Operation, under};
use crate::json::Json;
use crate::slot::Content;
use crate::verdict::Findings;
use crate::{Remedy, Request};

pub(super) const DIALECT: Dialect = Dialect {
    name: "anthropic",
    vendor: "https://api.anthropic.com",
    owns: |path| under(path, "/v1/messages"),
    endpoints: &[
        ("/v1/messages", Operation::Generate),
        ("/v1/messages/count_tokens", Operation::Inspect),
        // Claude on Vertex.
        ("/count-tokens:rawPredict", Operation::Inspect),
        (":rawPredict", Operation::Generate),
        (":streamRawPredict", Operation::Generate),
    ],
    read_request,
    read_response,
    error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    request.held_by_provider = body.get("thread").is_set();
    request.continues(body.get("thread").get("previous_message_id"));
    request.repeats_a_body = body.get("fallback_credit_token").is_set();
    body.get("tools")
        .items()
        .for_each(|tool| request.offer(tool.get("name")));
    for message in body.get("messages").items() {
        let (role, content) = (message.get("role"), message.get("content"));
        if role.is("assistant") {
            request.assistant_turn();
            for call in content
                .items()
                .filter(|block| block.get("type").is("tool_use"))
            {
                request.call(call.get("id"), call.get("name").word());
            }
        } else if role.is("user") {
            request.user_turn(content);
            for block in content
                .items()
                .filter(|block| block.get("type").is("tool_result"))
            {
                let content = Content::of_member(block, "content", "text");
                request
                    .result(block.get("tool_use_id"), block.get("name"), content)
                    .failed = block.get("is_error").is_true() || block.get("status").is("failed");
            }
        }
    }
}

fn read_response(event: Json, findings: &mut Findings) {
    let usage = event.get("usage").or(event.get("message").get("usage"));
    let input = [
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ];
    let input = input
        .into_iter()
        .map(|name| usage.get(name).count())
        .fold(0, u64::saturating_add);
    findings.tokens(input, usage.get("output_tokens").count());
    match &*event.get("type").word() {
        "content_block_start" => {
            // An empty text or thinking block can come before an early refusal.
            let block = event.get("content_block");
            findings.content_if(
                block.get("type").word().ends_with("tool_use") || block.get("text").has_text(),
            );
        }
        "content_block_delta" => {
            let delta = event.get("delta");
            findings.content_if(
                ["text", "thinking", "partial_json"]
                    .iter()
                    .any(|name| delta.get(name).has_text()),
            );
        }
        "message_delta" => stop(event.get("delta"), findings),
        "message_stop" => findings.close(),
        _ => stop(event, findings),
    }
}

fn stop(message: Json, findings: &mut Findings) {
    let reason = message.get("stop_reason");
    findings.finished |= reason.is_string();
    if reason.is("refusal") {
        let category = message.get("stop_details").get("category").or(reason);
        // The documented cause of this one is the instructions.
        let remedy = if category.is("reasoning_extraction") {
            Remedy::PassOn
        } else {
            Remedy::Withhold
        };
        findings.refuse(&category.word(), remedy);
    }
}

fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}
