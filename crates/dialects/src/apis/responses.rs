//! OpenAI Responses.

use std::borrow::Cow;

use toolspool_json::Json;

use super::{Dialect, Operation, is_under, openai};
use crate::content::{Content, join_strings};
use crate::edit::{Slot, TextPart};
use crate::reader::Reader;
use crate::response::Findings;

const TEXT_PART: TextPart = TextPart::Typed("input_text");

/// The ids of stored function calls and custom tool calls have these prefixes.
const CALL_ID_PREFIXES: [&str; 2] = ["fc_", "ctc_"];

/// The ids of stored messages and reasoning items have these prefixes.
const WORDS_ID_PREFIXES: [&str; 2] = ["msg_", "rs_"];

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
    limits: None,
    errors_must_be_text: false,
    error: openai::error,
};

fn read_request<'a>(body: Json<'_, 'a>, reader: &mut Reader<'a>) {
    // A conversation is given as its id, or as an object that holds the id.
    let conversation = body.get("conversation");
    let conversation_id = conversation.get("id").or(conversation);
    reader.set_history_id(body.get("previous_response_id").or(conversation_id));

    let request = &mut reader.request;
    request.held_by_provider = conversation.is_set() || body.get("background").is_true();
    request.may_be_continued = conversation.is_set() || !body.get("store").is_false();
    let prewarms = body.get("prompt_cache_options").get("prewarm").is_true();
    request.warms_cache = prewarms || body.get("generate").is_false();

    read_tools(body.get("tools"), reader);
    for item in body.get("input").items() {
        read_input_item(item, reader);
    }
}

fn read_tools<'a>(tools: Json<'_, 'a>, reader: &mut Reader<'a>) {
    for tool in tools.items() {
        reader.add_tool(tool);
        // A namespace holds tools of its own.
        for inner_tool in tool.get("tools").items() {
            reader.add_tool(inner_tool);
        }
    }
}

fn read_input_item<'a>(item: Json<'_, 'a>, reader: &mut Reader<'a>) {
    let id = item.get("call_id").or(item.get("id"));
    let content = item.get("content");
    match &*item.get("type").text() {
        "additional_tools" | "tool_search_output" => read_tools(item.get("tools"), reader),
        "reasoning" | "program" => {
            reader.add_assistant_turn();
            reader.add_words();
        }
        "item_reference" | "" if refers_to_model_output(item) => {
            reader.add_assistant_turn();
            if !is_stored_call(item) {
                reader.add_words();
            }
        }
        kind if kind.ends_with("_call") => {
            reader.add_assistant_turn();
            reader.add_call(id, tool_of(item), is_called_by_code(item));
        }
        kind if kind.ends_with("_output") => {
            for content in contents_of_output(kind, item) {
                let result = reader.add_result(id, item.get("name"), content);
                result.failed = item.get("status").is("failed");
                // The provider made a program's output itself.
                result.for_code |= is_called_by_code(item) || kind == "program_output";
            }
        }
        _ if item.get("role").is("assistant") => reader.add_assistant_message(content),
        _ if item.get("role").is("user") => reader.add_user_message(content, TEXT_PART),
        _ => {}
    }
}

/// The name of the tool that `call` calls. A built-in tool is named by the item's type, as in
/// `shell_call`.
fn tool_of<'a>(call: Json<'_, 'a>) -> Cow<'a, str> {
    let name = call.get("name");
    if name.has_text() {
        return name.text();
    }
    let kind = call.get("type").text();
    Cow::Owned(kind.trim_end_matches("_call").to_owned())
}

fn is_called_by_code(item: Json) -> bool {
    item.get("caller").get("type").is("program")
}

/// The content of each result in an item of this `kind`.
fn contents_of_output<'a>(kind: &str, item: Json<'_, 'a>) -> Vec<Content<'a>> {
    let output = item.get("output");
    match kind {
        "function_call_output"
        | "custom_tool_call_output"
        | "local_shell_call_output"
        | "apply_patch_call_output" => vec![Content::of_member(item, "output", TEXT_PART)],
        "program_output" => vec![Content::of_member(item, "result", TEXT_PART)],
        "shell_call_output" => shell_contents(output),
        "computer_call_output" if output.is_object() => {
            let slot = Slot::Screenshot {
                image: output.span(),
                item_end: item.span().end,
            };
            let mut content = Content::new(Cow::default(), slot);
            content.attachments.push(output.span());
            vec![content]
        }
        _ => Vec::new(),
    }
}

fn is_stored_call(reference: Json) -> bool {
    let id = reference.get("id").text();
    CALL_ID_PREFIXES.iter().any(|prefix| id.starts_with(prefix))
}

/// Whether `item` has no role, and stands for something stored that the model produced.
fn refers_to_model_output(item: Json) -> bool {
    if item.get("role").is_set() {
        return false;
    }
    let id = item.get("id").text();
    is_stored_call(item)
        || WORDS_ID_PREFIXES
            .iter()
            .any(|prefix| id.starts_with(prefix))
}

/// One content for each command, so that what a command printed stays beside its own outcome.
fn shell_contents<'a>(commands: Json<'_, 'a>) -> Vec<Content<'a>> {
    let commands: Vec<Json> = commands.items().collect();
    let mut contents: Vec<Content> = commands.chunks(1).filter_map(streams_of).collect();

    // A store of format 1 has all the commands as one result.
    if contents.len() > 1
        && let Some(together) = streams_of(&commands)
    {
        let first = contents.remove(0);
        contents.insert(0, first.formerly(together));
    }
    contents
}

/// Reads both streams of `commands` as one text. Returns `None` if they have no stream.
fn streams_of<'a>(commands: &[Json<'_, 'a>]) -> Option<Content<'a>> {
    let streams: Vec<Json> = commands
        .iter()
        .flat_map(|command| [command.get("stdout"), command.get("stderr")])
        .filter(|stream| stream.is_string())
        .collect();
    if streams.is_empty() {
        return None;
    }

    let spans = streams.iter().map(|stream| stream.span()).collect();
    let text = join_strings(streams.into_iter().filter(|stream| stream.has_text()));
    Some(Content::new(text, Slot::Values(spans)))
}

fn read_response(event: Json, findings: &mut Findings) {
    match &*event.get("type").text() {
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

    // Azure gives the reason for a failed response only in an `error` event that follows it.
    findings.record_error(response.get("error"));

    let status = response.get("status");
    let reason = if status.is("completed") {
        status
    } else if status.is("incomplete") {
        response.get("incomplete_details").get("reason")
    } else {
        return;
    };
    findings.record_finish_reason(&reason.text());
    for item in response.get("output").items() {
        read_output_item(item, findings);
    }
    findings.conclude();
}

fn read_output_item(item: Json, findings: &mut Findings) {
    let parts = item.get("content");
    if parts.items().any(|part| part.get("type").is("refusal")) {
        findings.record_model_refusal();
    }

    let is_tool_call = item.get("type").text().ends_with("_call");
    if is_tool_call {
        findings.record_call(item.get("call_id"), &tool_of(item), is_called_by_code(item));
    }
    if is_tool_call || parts.items().any(|part| part.get("text").has_text()) {
        findings.record_content();
    }
}
