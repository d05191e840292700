//! Anthropic Messages.

use serde_json::{Value, json};
use toolspool_json::Json;

use super::{Dialect, Operation, has_text_in, is_under};
use crate::Remedy;
use crate::blocks::Limits;
use crate::content::Content;
use crate::edit::{Edit, Slot, TextPart};
use crate::reader::Reader;
use crate::response::Findings;

const TEXT_PART: TextPart = TextPart::Typed("text");

/// Unless it is an error, a result of one of these browser tools must be one `browser_state` block.
const TAB_TOOLS: [&str; 4] = ["list_tabs", "new_tab", "switch_tab", "close_tab"];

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
    limits: Some(Limits {
        image_types: &["image/png", "image/jpeg", "image/gif", "image/webp"],
        max_image_base64_bytes: 5 << 20,
        max_image_pixels: 8000,
        // A model with a window of 200,000 tokens takes only 100, but a request does not show that.
        max_images: 600,
        max_uncrowded_images: 20,
        max_crowded_image_pixels: 2000,
    }),
    errors_must_be_text: true,
    error,
};

fn read_request<'a>(body: Json<'_, 'a>, reader: &mut Reader<'a>) {
    let thread = body.get("thread");
    reader.set_history_id(thread.get("previous_message_id"));

    let request = &mut reader.request;
    request.held_by_provider = thread.is_set();
    request.may_be_continued = thread.is_set();
    request.warms_cache = body.get("max_tokens").raw() == b"0";
    let resumption_token = body.get("resumption").get("token");
    request.repeats_a_body = body
        .get("fallback_credit_token")
        .or(resumption_token)
        .is_set();

    for tool in body.get("tools").items() {
        reader.add_tool(tool);
    }
    for message in body.get("messages").items() {
        let role = message.get("role");
        let content = message.get("content");
        if role.is("assistant") {
            read_assistant_turn(content, reader);
        } else if role.is("user") {
            read_user_turn(content, reader);
        }
    }
}

fn read_assistant_turn<'a>(blocks: Json<'_, 'a>, reader: &mut Reader<'a>) {
    reader.add_assistant_message(blocks);
    for block in blocks.items() {
        match &*block.get("type").bytes() {
            b"tool_use" => {
                let tool = block.get("name").text();
                reader.add_call(block.get("id"), tool, is_called_by_code(block));
            }
            b"thinking" | b"redacted_thinking" => {
                reader.add_words();
                if has_text_in(block, &["signature", "data"]) {
                    reader.request.signed = reader.request.answered;
                }
            }
            _ => {}
        }
    }
}

fn is_called_by_code(call: Json) -> bool {
    let caller = call.get("caller").get("type");
    caller.bytes().starts_with(b"code_execution")
}

fn read_user_turn<'a>(blocks: Json<'_, 'a>, reader: &mut Reader<'a>) {
    for block in blocks.items() {
        if block.get("type").is("tool_result") {
            read_result(block, reader);
        }
    }
    reader.add_user_message(blocks, TEXT_PART);
}

fn read_result<'a>(block: Json<'_, 'a>, reader: &mut Reader<'a>) {
    let call_id = block.get("tool_use_id");
    let status = block.get("status");
    let mut content = Content::of_member(block, "content", TEXT_PART);
    if is_tab_result(block, reader.tool_of(call_id)) {
        let edits = vec![marking_as_error(block)];
        content = content.map_slot(|result| Slot::Conditional { result, edits });
    }

    let result = reader.add_result(call_id, block.get("name"), content);
    result.failed = block.get("is_error").is_true() || status.is("failed");
    result.running = status.is("running");
}

/// `tool` is empty if the provider holds the call.
fn is_tab_result(result: Json, tool: &str) -> bool {
    let mut blocks = result.get("content").items();
    let first = blocks.next().unwrap_or(Json::ABSENT);
    let is_only_state = first.get("type").is("browser_state") && blocks.next().is_none();
    is_only_state && (tool.is_empty() || TAB_TOOLS.contains(&tool))
}

/// The edit that makes `result` an error. A result may not have both `status` and `is_error`.
fn marking_as_error(result: Json) -> Edit {
    let status = result.get("status");
    let is_error = result.get("is_error");
    if status.exists() {
        Edit::new(&status.span(), "\"failed\"")
    } else if is_error.exists() {
        Edit::new(&is_error.span(), "true")
    } else {
        Edit::insert(result.span().end - 1, ",\"is_error\":true")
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
            read_output_block(block, findings);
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
        _ => {
            for block in event.get("content").items() {
                read_output_block(block, findings);
            }
            read_stop_reason(event, findings);
        }
    }
}

fn read_output_block(block: Json, findings: &mut Findings) {
    if block.get("type").is("tool_use") {
        let tool = block.get("name").text();
        findings.record_call(block.get("id"), &tool, is_called_by_code(block));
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
    if !reason.is("refusal") {
        findings.record_finish_reason(&reason.text());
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
