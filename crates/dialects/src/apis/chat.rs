//! OpenAI Chat Completions, and the hosts that copy it.

use toolspool_json::Json;

use super::{Dialect, Operation, has_text_in, is_under, openai};
use crate::content::Content;
use crate::edit::TextPart;
use crate::reader::Reader;
use crate::response::Findings;

const TEXT_PART: TextPart = TextPart::Typed("text");

/// Hosts give a model's reasoning under one of these names.
const REASONING_MEMBERS: [&str; 2] = ["reasoning", "reasoning_content"];

pub(super) const DIALECT: Dialect = Dialect {
    name: "chat",
    vendor: openai::VENDOR,
    owns: |path| is_under(path, "/v1/chat/completions"),
    endpoints: &[("/chat/completions", Operation::Generate)],
    read_request,
    read_response,
    limits: None,
    errors_must_be_text: false,
    error: openai::error,
};

fn read_request<'a>(body: Json<'_, 'a>, reader: &mut Reader<'a>) {
    for tool in body.get("tools").items() {
        reader.add_tool(function_of(tool));
    }
    for function in body.get("functions").items() {
        reader.add_tool(function);
    }

    for message in body.get("messages").items() {
        match &*message.get("role").text() {
            "assistant" => read_assistant_turn(message, reader),
            "user" => reader.add_user_message(message.get("content"), TEXT_PART),
            "tool" | "function" => {
                let content = Content::of_member(message, "content", TEXT_PART);
                reader.add_result(message.get("tool_call_id"), message.get("name"), content);
            }
            _ => {}
        }
    }
}

fn read_assistant_turn<'a>(message: Json<'_, 'a>, reader: &mut Reader<'a>) {
    reader.add_assistant_message(message.get("content"));
    if has_text_in(message, &REASONING_MEMBERS) {
        reader.add_words();
    }
    for call in message.get("tool_calls").items() {
        reader.add_call(call.get("id"), function_of(call).get("name").text(), false);
    }
}

/// The object that has the name, in a tool's definition or in a call of the tool.
fn function_of<'i, 'a>(tool: Json<'i, 'a>) -> Json<'i, 'a> {
    tool.get("function").or(tool.get("custom"))
}

fn read_response(chunk: Json, findings: &mut Findings) {
    let usage = chunk.get("usage");
    findings.record_usage(
        usage.get("prompt_tokens").count(),
        usage.get("completion_tokens").count(),
    );
    for choice in chunk.get("choices").items() {
        read_choice(choice, findings);
    }
}

fn read_choice(choice: Json, findings: &mut Findings) {
    let message = choice.get("delta").or(choice.get("message"));
    findings.record_error(choice.get("error"));

    // OpenRouter turns some refusals into `stop` or `error`, and gives the provider's reason too.
    let native_reason = choice.get("native_finish_reason").text();
    if let Some(remedy) = findings.remedy_for_reason(&native_reason) {
        findings.record_refusal(&native_reason, remedy);
    }
    findings.record_finish_reason(&choice.get("finish_reason").text());
    if message.get("refusal").has_text() {
        findings.record_model_refusal();
    }

    let has_text = message.get("content").has_text() || has_text_in(message, &REASONING_MEMBERS);
    let has_tool_call = message.get("tool_calls").items().next().is_some();
    let has_function_call = message.get("function_call").is_set();
    if has_text || has_tool_call || has_function_call || message.get("audio").is_set() {
        findings.record_content();
    }
}
