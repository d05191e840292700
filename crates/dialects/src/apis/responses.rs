//! OpenAI Responses.

use super::{Dialect, Operation, chat, under};
use crate::json::Json;
use crate::slot::{Content, Slot, joined};
use crate::verdict::Findings;
use crate::{Remedy, Request};

pub(super) const DIALECT: Dialect = Dialect {
    name: "responses",
    vendor: chat::VENDOR,
    owns: |path| under(path, "/v1/responses") || under(path, "/v1/conversations"),
    endpoints: &[
        ("/responses", Operation::Generate),
        ("/responses/input_tokens", Operation::Inspect),
        ("/responses/compact", Operation::Inspect),
    ],
    read_request,
    read_response,
    error: chat::error,
};

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    request.held_by_provider =
        body.get("conversation").is_set() || body.get("background").is_true();
    request.continues(
        body.get("previous_response_id")
            .or(body.get("conversation").get("id"))
            .or(body.get("conversation")),
    );
    offer(body, request);
    for item in body.get("input").items() {
        let (id, name) = (item.get("call_id").or(item.get("id")), item.get("name"));
        match &*item.get("type").word() {
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                request.result(id, name, Content::of_member(item, "output", "input_text"));
            }
            "apply_patch_call_output" => {
                request
                    .result(id, name, Content::of_member(item, "output", "input_text"))
                    .failed = item.get("status").is("failed");
            }
            "program_output" => {
                request.result(id, name, Content::of_member(item, "result", "input_text"));
            }
            "shell_call_output" => {
                if let Some(content) = shell_output(item.get("output")) {
                    request.result(id, name, content);
                }
            }
            "additional_tools" | "tool_search_output" => offer(item, request),
            "reasoning" | "program" => request.assistant_turn(),
            "item_reference" | "" if names_model_output(item) => request.assistant_turn(),
            kind if kind.ends_with("_call") => {
                request.assistant_turn();
                let built_in = || kind.trim_end_matches("_call").to_owned().into();
                request.call(
                    id,
                    if name.has_text() {
                        name.word()
                    } else {
                        built_in()
                    },
                );
            }
            _ if item.get("role").is("assistant") => request.assistant_turn(),
            _ if item.get("role").is("user") => request.user_turn(item.get("content")),
            _ => {}
        }
    }
}

/// Whether an item with no role stands for a stored message, reasoning item or call, by the start of its id.
fn names_model_output(item: Json) -> bool {
    let id = item.get("id").word();
    !item.get("role").is_set()
        && ["msg_", "rs_", "fc_", "ctc_"]
            .iter()
            .any(|start| id.starts_with(start))
}

fn offer<'a>(holder: Json<'_, 'a>, request: &mut Request<'a>) {
    for tool in holder.get("tools").items() {
        request.offer(tool.get("name"));
        // A namespace holds tools of its own.
        tool.get("tools")
            .items()
            .for_each(|tool| request.offer(tool.get("name")));
    }
}

/// Both streams of each command are one text. The outcomes stay as they are.
fn shell_output<'a>(commands: Json<'_, 'a>) -> Option<Content<'a>> {
    let streams = || {
        commands
            .items()
            .flat_map(|command| [command.get("stdout"), command.get("stderr")])
    };
    let spans: Vec<_> = streams()
        .filter(|stream| stream.is_string())
        .map(Json::span)
        .collect();
    let text = joined(streams().filter(|stream| stream.has_text()));
    (!spans.is_empty()).then(|| Content {
        text,
        attachments: Vec::new(),
        slot: Slot::Strings(spans),
    })
}

fn read_response(event: Json, findings: &mut Findings) {
    match &*event.get("type").word() {
        // Azure gives the reason for a failed response only in an event like this one, after it.
        "error" => findings.openai_error(event.get("error").or(event)),
        "response.refusal.delta" | "response.refusal.done" => findings.model_refuses(),
        "response.output_item.added" | "response.output_item.done" => {
            item(event.get("item"), findings)
        }
        kind if kind.ends_with(".delta") => findings.content_if(event.get("delta").has_text()),
        _ => response(event.get("response").or(event), findings),
    }
}

fn response(response: Json, findings: &mut Findings) {
    let usage = response.get("usage");
    findings.tokens(
        usage.get("input_tokens").count(),
        usage.get("output_tokens").count(),
    );
    findings.openai_error(response.get("error"));
    if response
        .get("incomplete_details")
        .get("reason")
        .is("content_filter")
    {
        findings.refuse("content_filter", Remedy::Withhold);
    }
    let status = response.get("status");
    if status.is("completed") || status.is("incomplete") {
        response
            .get("output")
            .items()
            .for_each(|output| item(output, findings));
        findings.finished = true;
        findings.close();
    }
}

fn item(item: Json, findings: &mut Findings) {
    let parts = || item.get("content").items();
    if parts().any(|part| part.get("type").is("refusal")) {
        findings.model_refuses();
    }
    let calls = item.get("type").word().ends_with("_call");
    findings.content_if(calls || parts().any(|part| part.get("text").has_text()));
}
