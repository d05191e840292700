//! OpenAI Responses.

use std::borrow::Cow;

use toolspool_json::Json;

use super::{Dialect, Operation, is_under, openai};
use crate::content::{Content, join_strings};
use crate::findings::Findings;
use crate::slot::Slot;
use crate::{Remedy, Request};

/// The `type` of a text part in a request.
const TEXT_TYPE: &str = "input_text";

/// The ids of stored messages, reasoning items, function calls and custom tool calls have these
/// prefixes.
const MODEL_OUTPUT_ID_PREFIXES: [&str; 4] = ["msg_", "rs_", "fc_", "ctc_"];

pub(super) const DIALECT: Dialect = Dialect {
    name: "responses",
    vendor: openai::VENDOR,
    owns: |path| is_under(path, "/v1/responses") || is_under(path, "/v1/conversations"),
    endpoints: &[
        ("/responses", Operation::Generate),
        ("/responses/input_tokens", Operation::Inspect),
        ("/responses/compact", Operation::Inspect),
    ],
    read_request,
    read_response,
    error: openai::error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    // A conversation is given as its id, or as an object that holds the id.
    let conversation = body.get("conversation");
    let conversation_id = conversation.get("id").or(conversation);
    request.held_by_provider = conversation.is_set() || body.get("background").is_true();
    request.set_history_id(body.get("previous_response_id").or(conversation_id));

    read_tools(body.get("tools"), request);
    for item in body.get("input").items() {
        read_input_item(item, request);
    }
}

fn read_tools<'a>(tools: Json<'_, 'a>, request: &mut Request<'a>) {
    for tool in tools.items() {
        request.add_tool(tool.get("name"));
        // A namespace holds tools of its own.
        for inner_tool in tool.get("tools").items() {
            request.add_tool(inner_tool.get("name"));
        }
    }
}

fn read_input_item<'a>(item: Json<'_, 'a>, request: &mut Request<'a>) {
    let id = item.get("call_id").or(item.get("id"));
    let name = item.get("name");
    match &*item.get("type").text() {
        "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
            request.add_result(id, name, Content::of_member(item, "output", TEXT_TYPE));
        }
        "apply_patch_call_output" => {
            let content = Content::of_member(item, "output", TEXT_TYPE);
            let result = request.add_result(id, name, content);
            result.failed = item.get("status").is("failed");
        }
        "program_output" => {
            request.add_result(id, name, Content::of_member(item, "result", TEXT_TYPE));
        }
        "shell_call_output" => {
            if let Some(content) = shell_content(item.get("output")) {
                request.add_result(id, name, content);
            }
        }
        "additional_tools" | "tool_search_output" => read_tools(item.get("tools"), request),
        "reasoning" | "program" => request.add_assistant_turn(),
        "item_reference" | "" if refers_to_model_output(item) => request.add_assistant_turn(),
        kind if kind.ends_with("_call") => {
            request.add_assistant_turn();
            let tool = if name.has_text() {
                name.text()
            } else {
                // A built-in tool is named by the item's type, as in `shell_call`.
                Cow::Owned(kind.trim_end_matches("_call").to_owned())
            };
            request.add_call(id, tool);
        }
        _ if item.get("role").is("assistant") => request.add_assistant_turn(),
        _ if item.get("role").is("user") => request.add_user_turn(item.get("content")),
        _ => {}
    }
}

/// Whether `item` has no role, and stands for something stored that the model produced.
fn refers_to_model_output(item: Json) -> bool {
    if item.get("role").is_set() {
        return false;
    }
    let id = item.get("id").text();
    MODEL_OUTPUT_ID_PREFIXES
        .iter()
        .any(|prefix| id.starts_with(prefix))
}

/// Reads both streams of every command as one text. A replacement leaves each command's outcome as
/// it is. Returns `None` if no command has a stream.
fn shell_content<'a>(commands: Json<'_, 'a>) -> Option<Content<'a>> {
    let streams = || {
        commands
            .items()
            .flat_map(|command| [command.get("stdout"), command.get("stderr")])
    };
    let spans: Vec<_> = streams()
        .filter(|stream| stream.is_string())
        .map(Json::span)
        .collect();
    if spans.is_empty() {
        return None;
    }

    let text = join_strings(streams().filter(|stream| stream.has_text()));
    Some(Content::without_attachments(text, Slot::Values(spans)))
}

fn read_response(event: Json, findings: &mut Findings) {
    match &*event.get("type").text() {
        // Azure gives the reason for a failed response only in an `error` event that follows it.
        "error" => openai::read_error(event.get("error").or(event), findings),
        "response.refusal.delta" | "response.refusal.done" => findings.record_model_refusal(),
        "response.output_item.added" | "response.output_item.done" => {
            read_output_item(event.get("item"), findings);
        }
        kind if kind.ends_with(".delta") => {
            if event.get("delta").has_text() {
                findings.record_content();
            }
        }
        // An event may hold a response object. A body that is not streamed is itself a response
        // object.
        _ => read_response_object(event.get("response").or(event), findings),
    }
}

fn read_response_object(response: Json, findings: &mut Findings) {
    let usage = response.get("usage");
    findings.record_usage(
        usage.get("input_tokens").count(),
        usage.get("output_tokens").count(),
    );

    openai::read_error(response.get("error"), findings);
    let incomplete_reason = response.get("incomplete_details").get("reason");
    if incomplete_reason.is("content_filter") {
        findings.record_refusal("content_filter", Remedy::Withhold);
    }

    let status = response.get("status");
    if status.is("completed") || status.is("incomplete") {
        for item in response.get("output").items() {
            read_output_item(item, findings);
        }
        findings.record_model_finished();
        findings.conclude();
    }
}

fn read_output_item(item: Json, findings: &mut Findings) {
    let parts = item.get("content");
    if parts.items().any(|part| part.get("type").is("refusal")) {
        findings.record_model_refusal();
    }

    let is_tool_call = item.get("type").text().ends_with("_call");
    if is_tool_call || parts.items().any(|part| part.get("text").has_text()) {
        findings.record_content();
    }
}
