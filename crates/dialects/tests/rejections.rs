//! Which errors a tool result can have caused, and which block they name.

use serde_json::{Value, json};
use toolspool_dialects::BlockKind::{Document, Image, Other};
use toolspool_dialects::RejectionKind::{
    Block, Text, TooManyBlocks, TooManyBytes, TooManyTokens, Unexplained,
};
use toolspool_dialects::{Api, Rejection, RejectionKind, Remedy, Request, Verdict, Watch};

fn verdict(api: Api, status: u16, body: &str) -> Option<Verdict> {
    let mut watch = Watch::new(api, &[]).with_status(status);
    for piece in body.as_bytes().chunks(7) {
        watch.feed(piece);
    }
    watch.end();
    watch.verdict().cloned()
}

fn kind(verdict: Option<Verdict>) -> Option<RejectionKind> {
    match verdict? {
        Verdict::Rejected(rejection) => Some(rejection.kind),
        other => panic!("{other:?} is no rejection"),
    }
}

fn error(message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": message}})
}

/// Checks an error with this message as every API's body, and as what an exception says of it.
#[track_caller]
fn check(message: &str, expected: Option<RejectionKind>) {
    let body = error(message).to_string();
    for api in Api::ALL {
        assert_eq!(kind(verdict(api, 400, &body)), expected, "{message}");
    }
    assert_eq!(
        kind(verdict(Api::Gemini, 400, &format!("[{body}]"))),
        expected
    );

    let json = format!("400 {body}");
    let python = format!("Error code: 400 - {{'error': {{'message': '{message}'}}}}");
    for text in [json, python] {
        assert_eq!(
            kind(Verdict::of_error(Some(400), &text, &[])),
            expected,
            "{text}"
        );
    }
}

#[test]
fn blocks_and_texts() {
    for (message, expected) in [
        ("Could not process image", Block(Image)),
        (
            "Image does not match the provided media type image/png",
            Block(Image),
        ),
        ("media_type: Input should be image/jpeg", Block(Image)),
        ("image cannot be empty", Block(Image)),
        (
            "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
            Block(Image),
        ),
        (
            "At least one of the image dimensions exceed max allowed size",
            Block(Image),
        ),
        (
            "The image data you provided does not represent a valid image.",
            Block(Image),
        ),
        ("Unable to process input image. Please retry", Block(Image)),
        ("The PDF specified was not valid.", Block(Document)),
        ("Could not process PDF", Block(Document)),
        ("The document has no pages.", Block(Document)),
        (
            "all content must be type `text` if `is_error` is true",
            Block(Other),
        ),
        ("content cannot be empty if `is_error` is true", Text),
        (
            "The request body is not valid JSON: no low surrogate in string",
            Text,
        ),
        ("Request payload size exceeds the limit", TooManyBytes),
    ] {
        check(message, Some(expected));
    }
}

#[test]
fn counts_are_read_in_every_wording() {
    for (message, excess) in [
        (
            "prompt is too long: 200500 tokens > 200000 maximum",
            Some(500),
        ),
        (
            "input length and `max_tokens` exceed context limit: 190000 + 10500 > 200000",
            Some(500),
        ),
        (
            "The input token count (1500) exceeds the maximum number of tokens allowed (1000).",
            Some(500),
        ),
        (
            "gpt-4: maximum context length is 8,192 tokens. However, you requested 8,692 tokens (8000 in the messages, 692 in the completion).",
            Some(500),
        ),
        ("Your input exceeds the context window of this model.", None),
    ] {
        check(message, Some(TooManyTokens { excess }));
    }
    for (message, max, excess) in [
        (
            "too many images and documents: 27 + 0 > 20",
            Some(20),
            Some(7),
        ),
        (
            "Too much media: 4 document pages + 98 images > 100",
            Some(100),
            Some(2),
        ),
        (
            "Request contains 53 images, exceeding the maximum of 50",
            Some(50),
            Some(3),
        ),
        ("Too many images in request", None, None),
    ] {
        check(message, Some(TooManyBlocks { max, excess }));
    }
}

#[test]
fn codes_statuses_and_bare_errors() {
    let code = |code| json!({"error": {"code": code, "message": "No."}}).to_string();
    let passed_on = json!({"error": {"code": 400, "message": "Provider returned error",
        "metadata": {"raw": error("Could not process image").to_string()}}});
    let overflow = Some(TooManyTokens { excess: None });
    for (status, body, expected) in [
        (400, code("context_length_exceeded"), overflow),
        (400, code("string_above_max_length"), Some(TooManyBytes)),
        (400, code("invalid_image_format"), Some(Block(Image))),
        (400, passed_on.to_string(), Some(Block(Image))),
        (413, code("other"), Some(TooManyBytes)),
        (413, "<h1>Too large</h1>".into(), Some(TooManyBytes)),
        (413, String::new(), Some(TooManyBytes)),
        (400, r#"{"detail":"Bad Request"}"#.into(), Some(Unexplained)),
        (400, String::new(), Some(Unexplained)),
        (400, "prompt is too long".into(), overflow),
        (429, error("prompt is too long").to_string(), None),
        (500, error("Could not process image").to_string(), None),
        (502, String::new(), None),
    ] {
        assert_eq!(kind(verdict(Api::Chat, status, &body)), expected, "{body}");
    }

    let failed = json!({"status": "failed", "error": {"code": "context_length_exceeded"}});
    let event = json!({"type": "response.failed", "response": failed});
    let stream = format!("data: {event}\n\n");
    assert_eq!(kind(verdict(Api::Responses, 200, &stream)), overflow);
}

#[test]
fn other_errors_have_no_verdict() {
    for message in [
        "tools.3.custom.name: String should match pattern",
        "tools.0: Input tag 'a' found using 'type' does not match any of the expected tags",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "max_tokens: 90000 > 64000, which is the maximum",
        "Your credit balance is too low",
        "Output blocked by content filtering policy",
        "Could not process image: it violates our usage policy",
    ] {
        check(message, None);
    }
}

#[test]
fn a_refusal_is_never_a_rejection() {
    let body =
        json!({"error": {"code": "content_policy_violation", "message": "Not a valid image"}});
    let python = body.to_string().replace('"', "'").replace("':", "': ");
    for verdict in [
        verdict(Api::Responses, 400, &body.to_string()),
        Verdict::of_error(None, &python, &[]),
    ] {
        let Some(Verdict::Refused(refusal)) = verdict else {
            panic!("{verdict:?}")
        };
        assert_eq!(refusal.remedy, Remedy::Withhold);
    }
}

/// The block of `body` that an error with this message and `param` names.
fn named_block(api: Api, body: &Value, message: &str, param: &str) -> Option<(usize, usize)> {
    let error = json!({"error": {"message": message, "param": param}});
    let rejection: Rejection = match verdict(api, 400, &error.to_string()) {
        Some(Verdict::Rejected(rejection)) => rejection,
        other => panic!("{other:?}"),
    };
    let body = body.to_string();
    let request = Request::parse(api, body.as_bytes()).unwrap();
    request.named_block(&rejection)
}

#[test]
fn a_path_names_a_block_only_if_it_leads_to_one() {
    let image = json!({"type": "image", "source": {"data": "AAAA"}});
    let content = json!([{"type": "text", "text": "a"}, image, {"type": "document"}, image]);
    let results = json!([{"type": "tool_result"}, {"type": "tool_result", "content": content}]);
    let body = json!({"messages": [{"role": "user", "content": [image]}, {"role": "user", "content": results}]});
    for (path, expected) in [
        (
            "messages.1.content.1.tool_result.content.3.image.source.base64.data",
            Some((1, 2)),
        ),
        ("messages.1.content.1.content.1.image", Some((1, 0))),
        ("messages.1.content.1.tool_result.content.2.image", None),
        ("messages.1.content.1.image.source", None),
        ("messages.1.content.4.image.source", None),
        ("messages.0.content.0.image.source", None),
    ] {
        let message = format!("{path}: Could not process image");
        assert_eq!(
            named_block(Api::Anthropic, &body, &message, ""),
            expected,
            "{path}"
        );
    }
    let many =
        "messages.1.content.1.content.1.image: image dimensions exceed for many-image requests";
    assert_eq!(named_block(Api::Anthropic, &body, many, ""), None);

    let image = json!({"type": "input_image", "image_url": "u"});
    let body = json!({"input": [{"type": "function_call_output", "output": [image, image]}]});
    let param = "input[0].output[1].image_url";
    assert_eq!(
        named_block(Api::Responses, &body, "Invalid", param),
        Some((0, 1))
    );
}
