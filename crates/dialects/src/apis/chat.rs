//! OpenAI Chat Completions, and the hosts that copy it.

use serde_json::{Value, json};

use super::{Dialect, Operation, under};
use crate::json::Json;
use crate::slot::Content;
use crate::verdict::Findings;
use crate::{Remedy, Request};

pub(super) const VENDOR: &str = "https://api.openai.com";

pub(super) const DIALECT: Dialect = Dialect {
    name: "chat",
    vendor: VENDOR,
    owns: |path| under(path, "/v1/chat/completions"),
    endpoints: &[("/chat/completions", Operation::Generate)],
    read_request,
    read_response,
    error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    body.get("tools")
        .items()
        .for_each(|tool| request.offer(name_of(tool)));
    body.get("functions")
        .items()
        .for_each(|function| request.offer(function.get("name")));
    for message in body.get("messages").items() {
        match &*message.get("role").word() {
            "assistant" => {
                request.assistant_turn();
                message
                    .get("tool_calls")
                    .items()
                    .for_each(|call| request.call(call.get("id"), name_of(call).word()));
            }
            "user" => request.user_turn(message.get("content")),
            "tool" | "function" => {
                let content = Content::of_member(message, "content", "text");
                request.result(message.get("tool_call_id"), message.get("name"), content);
            }
            _ => {}
        }
    }
}

fn name_of<'d, 'a>(tool: Json<'d, 'a>) -> Json<'d, 'a> {
    tool.get("function").or(tool.get("custom")).get("name")
}

fn read_response(chunk: Json, findings: &mut Findings) {
    let usage = chunk.get("usage");
    findings.tokens(
        usage.get("prompt_tokens").count(),
        usage.get("completion_tokens").count(),
    );
    findings.openai_error(chunk.get("error"));
    for choice in chunk.get("choices").items() {
        let (delta, reason) = (
            choice.get("delta").or(choice.get("message")),
            choice.get("finish_reason"),
        );
        if reason.is("content_filter") || reason.is("refusal") {
            findings.refuse(&reason.word(), Remedy::Withhold);
        }
        if delta.get("refusal").has_text() {
            findings.model_refuses();
        }
        findings.finished |= reason.has_text() && !reason.is("error");
        let says = ["content", "reasoning", "reasoning_content"]
            .iter()
            .any(|name| delta.get(name).has_text());
        let calls =
            delta.get("tool_calls").items().next().is_some() || delta.get("function_call").is_set();
        findings.content_if(says || calls || delta.get("audio").is_set());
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
