//! OpenAI Chat Completions, and the hosts that copy it.

use toolspool_json::Json;

use super::{Dialect, Operation, has_text_in, is_under, openai};
use crate::content::Content;
use crate::findings::Findings;
use crate::{Remedy, Request};

pub(super) const DIALECT: Dialect = Dialect {
    name: "chat",
    vendor: openai::VENDOR,
    owns: |path| is_under(path, "/v1/chat/completions"),
    endpoints: &[("/chat/completions", Operation::Generate)],
    read_request,
    read_response,
    error: openai::error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    for tool in body.get("tools").items() {
        request.add_tool(tool_name(tool));
    }
    for function in body.get("functions").items() {
        request.add_tool(function.get("name"));
    }

    for message in body.get("messages").items() {
        match &*message.get("role").text() {
            "assistant" => {
                request.add_assistant_turn();
                for call in message.get("tool_calls").items() {
                    request.add_call(call.get("id"), tool_name(call).text());
                }
            }
            "user" => request.add_user_turn(message.get("content")),
            "tool" | "function" => {
                let content = Content::of_member(message, "content", "text");
                request.add_result(message.get("tool_call_id"), message.get("name"), content);
            }
            _ => {}
        }
    }
}

/// The name in a tool's definition, or in a call of the tool.
fn tool_name<'i, 'a>(tool: Json<'i, 'a>) -> Json<'i, 'a> {
    tool.get("function").or(tool.get("custom")).get("name")
}

fn read_response(chunk: Json, findings: &mut Findings) {
    let usage = chunk.get("usage");
    findings.record_usage(
        usage.get("prompt_tokens").count(),
        usage.get("completion_tokens").count(),
    );
    openai::read_error(chunk.get("error"), findings);
    for choice in chunk.get("choices").items() {
        read_choice(choice, findings);
    }
}

fn read_choice(choice: Json, findings: &mut Findings) {
    let message = choice.get("delta").or(choice.get("message"));
    let reason = choice.get("finish_reason");
    if reason.is("content_filter") || reason.is("refusal") {
        findings.record_refusal(&reason.text(), Remedy::Withhold);
    }
    if message.get("refusal").has_text() {
        findings.record_model_refusal();
    }
    if reason.has_text() && !reason.is("error") {
        findings.record_model_finished();
    }

    let has_text = has_text_in(message, &["content", "reasoning", "reasoning_content"]);
    let has_tool_call = message.get("tool_calls").items().next().is_some();
    let has_function_call = message.get("function_call").is_set();
    if has_text || has_tool_call || has_function_call || message.get("audio").is_set() {
        findings.record_content();
    }
}
