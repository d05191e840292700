//! Gemini Interactions.

use serde_json::{Value, json};
use toolspool_json::{Document, Json};

use super::{Dialect, Operation, google, has_text_in, is_under};
use crate::content::{Content, has_words};
use crate::edit::{Slot, TextPart};
use crate::reader::Reader;
use crate::response::Findings;

const TEXT_PART: TextPart = TextPart::Typed("text");

/// The types of the blocks that a result can have.
const BLOCK_TYPES: [&str; 5] = ["text", "image", "document", "audio", "video"];

const ROOTS: [&str; 3] = [
    "/v1/interactions",
    "/v1beta/interactions",
    "/v1alpha/interactions",
];

pub(super) const DIALECT: Dialect = Dialect {
    name: "interactions",
    vendor: google::VENDOR,
    owns: |path| ROOTS.iter().any(|root| is_under(path, root)),
    endpoints: &[("/interactions", Operation::Generate)],
    read_request,
    read_response,
    limits: None,
    errors_must_be_text: false,
    error,
};

fn read_request<'a>(body: Json<'_, 'a>, reader: &mut Reader<'a>) {
    reader.set_history_id(body.get("previous_interaction_id"));

    let request = &mut reader.request;
    request.held_by_provider = body.get("background").is_true();
    request.may_be_continued = !body.get("store").is_false();
    request.repeats_a_body = body.get("continuation_token").is_set();

    let mut uses_computer = false;
    for tool in body.get("tools").items() {
        uses_computer |= tool.get("type").is("computer_use");
        reader.add_tool(tool);
    }

    // The input is a list of steps, or one step alone.
    let input = body.get("input");
    for step in input.items().chain([input]) {
        match &*step.get("type").text() {
            "function_result" => read_result(step, uses_computer, reader),
            "user_input" => reader.add_user_message(step.get("content"), TEXT_PART),
            "model_output" => reader.add_assistant_message(step.get("content")),
            "thought" => {
                reader.add_assistant_turn();
                reader.add_words();
            }
            kind if kind.ends_with("_call") => {
                reader.add_assistant_turn();
                reader.add_call(step.get("id"), step.get("name").text(), false);
            }
            _ => {}
        }
    }
}

fn read_result<'a>(step: Json<'_, 'a>, uses_computer: bool, reader: &mut Reader<'a>) {
    let call_id = step.get("call_id");
    let name = step.get("name");
    let failed = step.get("is_error").is_true();
    let is_built_in = |tool: &str| google::is_built_in(tool, reader);
    let is_computer_action =
        uses_computer && is_built_in(&name.text()) && is_built_in(reader.tool_of(call_id));

    let output = step.get("result");
    let content = if output.is_object() {
        google::read_output(output, failed, is_computer_action)
    } else if !output.items().all(is_block) {
        // A tool may return a list of its own data, such as rows.
        Content::of_data(output, Slot::Values(vec![output.span()]))
    } else if is_computer_action {
        as_computer_action(Content::of_member(step, "result", TEXT_PART), failed)
    } else {
        Content::of_member(step, "result", TEXT_PART)
    };
    reader.add_result(call_id, name, content).failed = failed;
}

fn is_block(item: Json) -> bool {
    BLOCK_TYPES.iter().any(|name| item.get("type").is(name))
}

/// The result of a computer action gives its page's URL in a text that is a JSON object.
fn as_computer_action(content: Content, failed: bool) -> Content {
    let document = str::from_utf8(&content.text)
        .ok()
        .and_then(Document::strict);
    let Some(document) = document else {
        return content;
    };
    let prefix = google::object_prefix(document.root(), failed, true);
    content.map_slot(|result| Slot::JsonText { result, prefix })
}

fn read_response(event: Json, findings: &mut Findings) {
    match &*event.get("event_type").text() {
        "step.start" => read_output_step(event.get("step"), findings),
        "step.delta" => {
            let delta = event.get("delta");
            let has_text = has_text_in(delta, &["text", "arguments", "data"]);
            if has_text || delta.get("content").get("text").has_text() {
                findings.record_content();
            }
        }
        // An event may hold an interaction. A body that is not streamed is itself one.
        _ => read_interaction(event.get("interaction").or(event), findings),
    }
}

fn read_interaction(interaction: Json, findings: &mut Findings) {
    let usage = interaction.get("usage");
    let answer_tokens = usage.get("total_output_tokens").count();
    let thought_tokens = usage.get("total_thought_tokens").count();
    findings.record_usage(
        usage.get("total_input_tokens").count(),
        answer_tokens.saturating_add(thought_tokens),
    );

    for error in interaction.get("errors").items() {
        findings.record_error(error);
    }
    for step in interaction.get("steps").items() {
        read_output_step(step, findings);
    }

    // An interaction is incomplete when the model has used up its tokens.
    let status = interaction.get("status");
    if status.is("incomplete") {
        findings.record_model_finished();
    }
    findings.record_finish_reason(&status.text());

    // A change of status has no `id`, and an error may still follow it.
    if interaction.get("id").exists() {
        findings.conclude();
    }
}

fn read_output_step(step: Json, findings: &mut Findings) {
    let kind = step.get("type").text();
    if kind == "function_call" {
        findings.record_call(step.get("id"), &step.get("name").text(), false);
    }
    if kind.ends_with("_call") || (kind == "model_output" && has_words(step.get("content"))) {
        findings.record_content();
    }
}

fn error(status: u16, message: &str) -> Value {
    let code = match status {
        401 => "authentication",
        403 => "permission_denied",
        404 => "not_found",
        500.. => "service_unavailable",
        _ => "invalid_request",
    };
    json!({"error": {"code": code, "message": message}})
}
