//! Gemini `generateContent`.

use serde_json::{Value, json};
use toolspool_json::Json;

use super::google::{self, read_output};
use super::{Dialect, Operation, is_under};
use crate::content::Content;
use crate::edit::{BlockList, Slot, TextPart};
use crate::reader::Reader;
use crate::response::Findings;
use crate::{Remedy, text_file};

/// Only Gemini serves the paths under these.
const OWN_ROOTS: [&str; 4] = [
    "/v1beta",
    "/v1alpha",
    "/upload/v1beta",
    "/v1/cachedContents",
];

/// Every vendor serves `/v1/models`, so only one of these endings makes such a path Gemini's. A
/// colon alone does not, since the names of OpenAI's models can hold colons.
const MODEL_METHODS: [&str; 5] = [
    ":generateContent",
    ":streamGenerateContent",
    ":countTokens",
    ":embedContent",
    ":batchEmbedContents",
];

/// A part that has one of these members is content, even if it has no text.
const CONTENT_MEMBERS: [&str; 3] = ["functionCall", "executableCode", "inlineData"];

/// A part that has one of these members is an image or another file.
const MEDIA_MEMBERS: [&str; 4] = ["inlineData", "inline_data", "fileData", "file_data"];

pub(super) const DIALECT: Dialect = Dialect {
    name: "gemini",
    vendor: google::VENDOR,
    owns,
    endpoints: &[
        (":generateContent", Operation::Generate),
        (":streamGenerateContent", Operation::Stream),
        (":countTokens", Operation::Inspect),
    ],
    read_request,
    read_response,
    limits: None,
    errors_must_be_text: false,
    error,
};

fn owns(path: &str) -> bool {
    if path.starts_with("/v1/models/") {
        return MODEL_METHODS.iter().any(|method| path.ends_with(method));
    }
    OWN_ROOTS.iter().any(|root| is_under(path, root))
}

/// Gets a member of a request by either of the two spellings that the API accepts.
fn get_either<'i, 'a>(owner: Json<'i, 'a>, camel_case: &str, snake_case: &str) -> Json<'i, 'a> {
    owner.get(camel_case).or(owner.get(snake_case))
}

/// The items of a list in a request. The API also accepts one object in place of a list.
fn items<'i, 'a>(list: Json<'i, 'a>) -> impl Iterator<Item = Json<'i, 'a>> {
    let single = if list.is_object() { Some(list) } else { None };
    list.items().chain(single)
}

fn read_request<'a>(body: Json<'_, 'a>, reader: &mut Reader<'a>) {
    // `countTokens` may hold the request inside a member.
    let body = get_either(body, "generateContentRequest", "generate_content_request").or(body);

    let mut uses_computer = false;
    for tool in items(body.get("tools")) {
        uses_computer |= get_either(tool, "computerUse", "computer_use").is_set();
        let functions = get_either(tool, "functionDeclarations", "function_declarations");
        for function in items(functions) {
            reader.add_tool(function);
        }
    }

    for turn in items(body.get("contents")) {
        let parts = turn.get("parts");
        if turn.get("role").is("model") {
            reader.add_assistant_message(parts);
        } else {
            read_user_turn(parts, uses_computer, reader);
        }
    }
}

fn read_user_turn<'a>(parts: Json<'_, 'a>, uses_computer: bool, reader: &mut Reader<'a>) {
    // Older models take no media inside a function's response, so clients put it right after.
    let mut follows_a_result = false;
    for part in items(parts) {
        let function = get_either(part, "functionResponse", "function_response");
        if function.get("response").is_object() {
            read_function_response(function, uses_computer, reader);
            follows_a_result = true;
        } else if follows_a_result && MEDIA_MEMBERS.iter().any(|name| part.get(name).is_set()) {
            reader.attach(std::iter::once(part), TextPart::Untyped);
        } else {
            follows_a_result = false;
        }
    }
    reader.add_user_message(parts, TextPart::Untyped);
}

fn read_function_response<'a>(
    function: Json<'_, 'a>,
    uses_computer: bool,
    reader: &mut Reader<'a>,
) {
    let name = function.get("name");
    let response = function.get("response");
    let failed = reports_error(response);
    let is_computer_action = uses_computer && google::is_built_in(&name.text(), reader);
    let content = read_output(response, failed, is_computer_action);
    let content = with_media(content, function.get("parts"));

    let result = reader.add_result(function.get("id"), name, content);
    result.failed = failed;
    result.running = get_either(function, "willContinue", "will_continue").is_true();
}

/// Some tools always send an `error` member, and give it an empty value when all went well.
fn reports_error(response: Json) -> bool {
    let error = response.get("error");
    error.is_set() && !matches!(error.raw(), b"false" | b"0" | b"\"\"")
}

fn with_media<'a>(mut content: Content<'a>, media: Json) -> Content<'a> {
    if !media.is_array() {
        return content;
    }
    let mut files = Vec::new();
    let mut text_files = Vec::new();
    for part in media.items() {
        if let Some(text) = text_file(part) {
            files.push(text);
            text_files.push(part.span());
        } else {
            content.attachments.push(part.span());
        }
    }
    content.add_text_files(files);

    let list = BlockList {
        span: media.span(),
        attachments: content.attachments.clone(),
        text_files,
    };
    content.map_slot(|text| Slot::Split { text, list })
}

fn read_response(chunk: Json, findings: &mut Findings) {
    let usage = chunk.get("usageMetadata");
    let answer_tokens = usage.get("candidatesTokenCount").count();
    let thought_tokens = usage.get("thoughtsTokenCount").count();
    findings.record_usage(
        usage.get("promptTokenCount").count(),
        answer_tokens.saturating_add(thought_tokens),
    );

    let block_reason = chunk.get("promptFeedback").get("blockReason").text();
    match &*block_reason {
        "" | "BLOCKED_REASON_UNSPECIFIED" | "BLOCK_REASON_UNSPECIFIED" => {}
        // Of a prompt, unlike an answer, `OTHER` most often means prohibited content.
        "OTHER" => findings.record_refusal(&block_reason, Remedy::Withhold),
        _ => {
            let remedy = findings.remedy_for_reason(&block_reason);
            findings.record_refusal(&block_reason, remedy.unwrap_or(Remedy::PassOn));
        }
    }

    for candidate in chunk.get("candidates").items() {
        read_candidate(candidate, findings);
    }
}

fn read_candidate(candidate: Json, findings: &mut Findings) {
    let reason = candidate.get("finishReason").text();
    if reason == "OTHER" {
        findings.record_refusal(&reason, Remedy::PassOn);
    }
    findings.record_finish_reason(&reason);

    let ratings = candidate.get("safetyRatings");
    if ratings
        .items()
        .any(|rating| rating.get("blocked").is_true())
    {
        findings.record_refusal("SAFETY", Remedy::Withhold);
    }

    let parts = candidate.get("content").get("parts");
    if parts.items().any(is_content) {
        findings.record_content();
    }
}

fn is_content(part: Json) -> bool {
    part.get("text").has_text() || CONTENT_MEMBERS.iter().any(|name| part.get(name).is_set())
}

fn error(status: u16, message: &str) -> Value {
    let name = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        500.. => "UNAVAILABLE",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": name}})
}
