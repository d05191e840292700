//! Gemini `generateContent`.

use serde_json::{Value, json};
use toolspool_json::Json;

use super::{Dialect, Operation, is_under};
use crate::content::Content;
use crate::findings::Findings;
use crate::slot::Slot;
use crate::{Remedy, Request};

/// A tool's response must be an object. Clients often make the tool's output its only member, under
/// one of these names.
const OUTPUT_MEMBERS: [&str; 4] = ["output", "error", "result", "content"];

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

pub(super) const DIALECT: Dialect = Dialect {
    name: "gemini",
    vendor: "https://generativelanguage.googleapis.com",
    owns,
    endpoints: &[
        (":generateContent", Operation::Generate),
        (":streamGenerateContent", Operation::Stream),
        (":countTokens", Operation::Inspect),
    ],
    read_request,
    read_response,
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

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    // `countTokens` may hold the request inside a member.
    let body = get_either(body, "generateContentRequest", "generate_content_request").or(body);

    for tool in items(body.get("tools")) {
        let functions = get_either(tool, "functionDeclarations", "function_declarations");
        for function in items(functions) {
            request.add_tool(function.get("name"));
        }
    }

    for turn in items(body.get("contents")) {
        if turn.get("role").is("model") {
            request.add_assistant_turn();
            continue;
        }
        let parts = turn.get("parts");
        request.add_user_turn(parts);
        for part in items(parts) {
            let function = get_either(part, "functionResponse", "function_response");
            read_function_response(function, request);
        }
    }
}

fn read_function_response<'a>(function: Json<'_, 'a>, request: &mut Request<'a>) {
    let response = function.get("response");
    if !response.is_object() {
        return;
    }
    let failed = reports_error(response);
    let (output, mut slot) = find_output(response, failed);

    let media = function.get("parts");
    if media.is_array() {
        slot = Slot::Split {
            text: Box::new(slot),
            attachments: media.span(),
        };
    }
    let content = Content {
        text: output.bytes_or_raw(),
        attachments: media.items().map(Json::span).collect(),
        slot,
    };

    let result = request.add_result(function.get("id"), function.get("name"), content);
    result.failed = failed;
    if !output.is_string() {
        result.canonical = canonical(output);
    }
}

/// Some tools always send an `error` member, and give it an empty value when all went well.
fn reports_error(response: Json) -> bool {
    let error = response.get("error");
    error.is_set() && !matches!(error.raw(), b"false" | b"0" | b"\"\"")
}

/// The tool's output within `response`, and a slot whose replacement leaves the response an object.
fn find_output<'i, 'a>(response: Json<'i, 'a>, failed: bool) -> (Json<'i, 'a>, Slot) {
    let mut members = response.members();
    if let Some(member) = members.next()
        && members.next().is_none()
        && OUTPUT_MEMBERS.iter().any(|name| member.name.is(name))
    {
        return (member.value, Slot::Values(vec![member.value.span()]));
    }

    let prefix = if failed {
        "{\"error\":"
    } else {
        "{\"output\":"
    };
    let slot = Slot::Wrapped {
        span: response.span(),
        prefix: prefix.into(),
        suffix: "}",
    };
    (response, slot)
}

/// `data` with sorted keys and no whitespace, or `None` if serde_json cannot hold it.
fn canonical(data: Json) -> Option<String> {
    // Checking the UTF-8 in one piece is faster than letting serde_json check each string.
    let json = str::from_utf8(data.raw()).ok()?;
    let mut value: Value = serde_json::from_str(json).ok()?;
    value.sort_all_objects();
    Some(value.to_string())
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
        "SAFETY" | "OTHER" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "IMAGE_SAFETY"
        | "MODEL_ARMOR" | "JAILBREAK" => findings.record_refusal(&block_reason, Remedy::Withhold),
        _ => findings.record_refusal(&block_reason, Remedy::PassOn),
    }

    for candidate in chunk.get("candidates").items() {
        read_candidate(candidate, findings);
    }
}

fn read_candidate(candidate: Json, findings: &mut Findings) {
    let reason = candidate.get("finishReason").text();
    match &*reason {
        "" | "FINISH_REASON_UNSPECIFIED" => {}
        "SAFETY"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "MODEL_ARMOR"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT" => findings.record_refusal(&reason, Remedy::Withhold),
        "RECITATION"
        | "IMAGE_RECITATION"
        | "LANGUAGE"
        | "OTHER"
        | "IMAGE_OTHER"
        | "PUP_LIMITED_DISABLED"
        | "ESCALATION" => findings.record_refusal(&reason, Remedy::PassOn),
        _ => findings.record_model_finished(),
    }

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
