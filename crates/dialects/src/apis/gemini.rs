//! Gemini generateContent.

use serde_json::{Value, json};

use super::{Dialect, Operation, under};
use crate::json::Json;
use crate::slot::{Content, Slot};
use crate::verdict::Findings;
use crate::{Remedy, Request};

/// The names under which clients put a tool's output, when a response has no other member.
const ENVELOPES: [&str; 4] = ["output", "error", "result", "content"];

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

/// `/v1/models` is everyone's, and the names of OpenAI's models can hold colons.
fn owns(path: &str) -> bool {
    let methods = [
        ":generateContent",
        ":streamGenerateContent",
        ":countTokens",
        ":embedContent",
        ":batchEmbedContents",
    ];
    let roots = [
        "/v1beta",
        "/v1alpha",
        "/upload/v1beta",
        "/v1/cachedContents",
    ];
    path.starts_with("/v1/models/") && methods.iter().any(|method| path.ends_with(method))
        || roots.iter().any(|root| under(path, root))
}

/// The API takes each name in two spellings.
fn either<'d, 'a>(owner: Json<'d, 'a>, camel_case: &str, snake_case: &str) -> Json<'d, 'a> {
    owner.get(camel_case).or(owner.get(snake_case))
}

/// It also takes one object in place of a list.
fn list<'d, 'a>(value: Json<'d, 'a>) -> impl Iterator<Item = Json<'d, 'a>> {
    value.items().chain(value.is_object().then_some(value))
}

fn read_request<'a>(body: Json<'_, 'a>, request: &mut Request<'a>) {
    let body = either(body, "generateContentRequest", "generate_content_request").or(body);
    for tool in list(body.get("tools")) {
        let functions = either(tool, "functionDeclarations", "function_declarations");
        list(functions).for_each(|function| request.offer(function.get("name")));
    }
    for turn in list(body.get("contents")) {
        if turn.get("role").is("model") {
            request.assistant_turn();
            continue;
        }
        request.user_turn(turn.get("parts"));
        for part in list(turn.get("parts")) {
            result(
                either(part, "functionResponse", "function_response"),
                request,
            );
        }
    }
}

fn result<'a>(function: Json<'_, 'a>, request: &mut Request<'a>) {
    let (response, media) = (function.get("response"), function.get("parts"));
    if !response.is_object() {
        return;
    }
    // Tools that always send this member fill it with one of these when all went well.
    let failed = !matches!(
        response.get("error").raw(),
        "" | "null" | "false" | "0" | "\"\""
    );
    let mut members = response.members();
    let (data, mut slot) = match (members.next(), members.next()) {
        (Some((name, value)), None) if ENVELOPES.iter().any(|envelope| name.is(envelope)) => {
            (value, Slot::Strings(vec![value.span()]))
        }
        _ => {
            let before = if failed {
                "{\"error\":"
            } else {
                "{\"output\":"
            };
            (
                response,
                Slot::Framed {
                    span: response.span(),
                    before: before.into(),
                    after: "}",
                },
            )
        }
    };
    if media.is_array() {
        slot = Slot::Beside {
            text: Box::new(slot),
            attachments: media.span(),
        };
    }
    let text = if data.is_string() {
        data.bytes()
    } else {
        data.raw().as_bytes().into()
    };
    let content = Content {
        text,
        attachments: media.items().map(Json::raw).collect(),
        slot,
    };
    let result = request.result(function.get("id"), function.get("name"), content);
    result.failed = failed;
    if !data.is_string()
        && let Ok(mut value) = serde_json::from_str::<Value>(data.raw())
    {
        value.sort_all_objects();
        result.canonical = Some(value.to_string());
    }
}

fn read_response(chunk: Json, findings: &mut Findings) {
    let usage = |name| chunk.get("usageMetadata").get(name).count();
    findings.tokens(
        usage("promptTokenCount"),
        usage("candidatesTokenCount").saturating_add(usage("thoughtsTokenCount")),
    );
    match &*chunk.get("promptFeedback").get("blockReason").word() {
        "" | "BLOCKED_REASON_UNSPECIFIED" | "BLOCK_REASON_UNSPECIFIED" => {}
        reason @ ("SAFETY" | "OTHER" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "IMAGE_SAFETY"
        | "MODEL_ARMOR" | "JAILBREAK") => findings.refuse(reason, Remedy::Withhold),
        reason => findings.refuse(reason, Remedy::PassOn),
    }
    for candidate in chunk.get("candidates").items() {
        match &*candidate.get("finishReason").word() {
            "" | "FINISH_REASON_UNSPECIFIED" => {}
            reason @ ("SAFETY"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "MODEL_ARMOR"
            | "IMAGE_SAFETY"
            | "IMAGE_PROHIBITED_CONTENT") => findings.refuse(reason, Remedy::Withhold),
            reason @ ("RECITATION"
            | "IMAGE_RECITATION"
            | "LANGUAGE"
            | "OTHER"
            | "IMAGE_OTHER"
            | "PUP_LIMITED_DISABLED"
            | "ESCALATION") => findings.refuse(reason, Remedy::PassOn),
            _ => findings.finished = true,
        }
        if candidate
            .get("safetyRatings")
            .items()
            .any(|rating| rating.get("blocked").is_true())
        {
            findings.refuse("SAFETY", Remedy::Withhold);
        }
        let acts = |part: Json| {
            ["functionCall", "executableCode", "inlineData"]
                .iter()
                .any(|name| part.get(name).is_set())
        };
        let mut parts = candidate.get("content").get("parts").items();
        findings.content_if(parts.any(|part| part.get("text").has_text() || acts(part)));
    }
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
