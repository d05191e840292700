//! Anthropic Messages.

use serde_json::{Value, json};
use toolspool_json::Json;

use super::{Dialect, Operation, has_text_in, is_under};
use crate::content::Content;
use crate::findings::Findings;
use crate::{Remedy, Request};

/// The API counts cached input apart from the rest, so the input is the sum of these.
const INPUT_TOKEN_FIELDS: [&str; 3] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

pub(super) const DIALECT: Dialect = Dialect {
    name: "anthropic",
    vendor: "https://api.anthropic.com",
    owns: |path| is_under(path, "/v1/messages"),
    endpoints: &[
        ("/v1/messages", Operation::Generate),
        ("/v1/messages/count_tokens", Operation::Inspect),
        // These three are the paths of Claude on Vertex. A path that matches the first also matches
        // the second, so the order matters.
        ("/count-tokens:rawPredict", Operation::Inspect),
        (":rawPredict", Operation::Generate),
        (":streamRawPredict", Operation::Generate),
    ],
    read_request,
    read_response,
    error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    let thread = body.get("thread");
    request.held_by_provider = thread.is_set();
    request.set_history_id(thread.get("previous_message_id"));
    request.repeats_a_body = body.get("fallback_credit_token").is_set();

    for tool in body.get("tools").items() {
        request.add_tool(tool.get("name"));
    }
    for message in body.get("messages").items() {
        let role = message.get("role");
        let content = message.get("content");
        if role.is("assistant") {
            read_assistant_turn(content, request);
        } else if role.is("user") {
            read_user_turn(content, request);
        }
    }
}

fn read_assistant_turn<'a>(blocks: Json<'_, 'a>, request: &mut Request<'a>) {
    request.add_assistant_turn();
    for block in blocks.items() {
        if block.get("type").is("tool_use") {
            request.add_call(block.get("id"), block.get("name").text());
        }
    }
}

fn read_user_turn<'a>(blocks: Json<'_, 'a>, request: &mut Request<'a>) {
    request.add_user_turn(blocks);
    for block in blocks.items() {
        if block.get("type").is("tool_result") {
            let content = Content::of_member(block, "content", "text");
            let result = request.add_result(block.get("tool_use_id"), block.get("name"), content);
            result.failed = block.get("is_error").is_true() || block.get("status").is("failed");
        }
    }
}

fn read_response(event: Json, findings: &mut Findings) {
    let usage = event.get("usage").or(event.get("message").get("usage"));
    read_usage(usage, findings);

    match &*event.get("type").text() {
        "content_block_start" => {
            // An empty text or thinking block can come before an early refusal, so the start of a
            // block is not always content.
            let block = event.get("content_block");
            let is_tool_call = block.get("type").text().ends_with("tool_use");
            if is_tool_call || block.get("text").has_text() {
                findings.record_content();
            }
        }
        "content_block_delta" => {
            if has_text_in(event.get("delta"), &["text", "thinking", "partial_json"]) {
                findings.record_content();
            }
        }
        "message_delta" => read_stop_reason(event.get("delta"), findings),
        "message_stop" => findings.conclude(),
        // A response that is not streamed is one message.
        _ => read_stop_reason(event, findings),
    }
}

fn read_usage(usage: Json, findings: &mut Findings) {
    let mut input_tokens = 0_u64;
    for name in INPUT_TOKEN_FIELDS {
        input_tokens = input_tokens.saturating_add(usage.get(name).count());
    }
    findings.record_usage(input_tokens, usage.get("output_tokens").count());
}

fn read_stop_reason(message: Json, findings: &mut Findings) {
    let reason = message.get("stop_reason");
    if reason.is_string() {
        findings.record_model_finished();
    }
    if !reason.is("refusal") {
        return;
    }

    let category = message.get("stop_details").get("category").or(reason);
    // The documented cause of `reasoning_extraction` is the instructions, and not a tool result.
    let remedy = if category.is("reasoning_extraction") {
        Remedy::PassOn
    } else {
        Remedy::Withhold
    };
    findings.record_refusal(&category.text(), remedy);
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
