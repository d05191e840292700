//! What each signal of each API means, however its bytes are cut.

use Meaning::{Clean, NoVerdict, PassedOn, Withheld, WithheldIfOptedIn};
use serde_json::{Value, json};
use toolspool_dialects::Api::{Anthropic, Chat, Gemini, Interactions, Responses};
use toolspool_dialects::{Api, Call, OPT_IN_SIGNALS, Remedy, Usage, Verdict, Watch};

/// What a response leads to, with the default settings and with every opt-in signal named.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Meaning {
    Withheld,
    WithheldIfOptedIn,
    PassedOn,
    Clean,
    NoVerdict,
}

fn watch_in_pieces(api: Api, body: &str, opted_in: &[String], piece_bytes: usize) -> Watch {
    let mut watch = Watch::new(api, opted_in);
    for piece in body.as_bytes().chunks(piece_bytes) {
        watch.feed(piece);
    }
    watch.end();
    watch
}

/// Watches `body` in one piece, and checks that feeding it byte by byte finds the same.
fn watch(api: Api, body: &str, opted_in: &[String]) -> Watch {
    let whole = watch_in_pieces(api, body, opted_in, usize::MAX);
    let bytewise = watch_in_pieces(api, body, opted_in, 1);
    assert_eq!(whole.verdict(), bytewise.verdict());
    assert_eq!(whole.has_content(), bytewise.has_content());
    whole
}

fn stream(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!(": keep-alive\r\ndata: {event}\r\n\r\n"))
        .collect()
}

fn remedy(watch: &Watch) -> Option<Remedy> {
    match watch.verdict()? {
        Verdict::Refused(refusal) => Some(refusal.remedy),
        Verdict::Clean | Verdict::Rejected(_) => None,
    }
}

fn meaning(api: Api, body: &str) -> Meaning {
    let by_default = watch(api, body, &[]);
    let opted_in = watch(api, body, &OPT_IN_SIGNALS.map(String::from));
    if remedy(&by_default) == Some(Remedy::Withhold) {
        return Withheld;
    }
    if remedy(&opted_in) == Some(Remedy::Withhold) {
        return WithheldIfOptedIn;
    }
    match by_default.verdict() {
        Some(Verdict::Refused(_)) => PassedOn,
        Some(Verdict::Clean) => Clean,
        Some(Verdict::Rejected(_)) | None => NoVerdict,
    }
}

/// Checks `body` as a whole response, and then a stream of one `event`. If no event is given, the
/// body serves as the event too.
#[track_caller]
fn check_body_and_stream(api: Api, body: Value, event: Option<Value>, expected: Meaning) {
    assert_eq!(meaning(api, &body.to_string()), expected, "{body}");
    let event = event.unwrap_or(body);
    assert_eq!(meaning(api, &stream(&[event])), expected);
}

#[test]
fn anthropic() {
    for (reason, category, expected) in [
        ("refusal", json!("cyber"), Withheld),
        ("refusal", json!(null), Withheld),
        ("refusal", json!("a_future_one"), Withheld),
        ("refusal", json!("reasoning_extraction"), PassedOn),
        ("pause_turn", json!(null), Clean),
        ("max_tokens", json!(null), Clean),
        ("a_future_reason", json!(null), NoVerdict),
    ] {
        let stop = json!({"stop_reason": reason, "stop_details": {"category": category}});
        check_body_and_stream(
            Anthropic,
            stop.clone(),
            Some(json!({"type": "message_delta", "delta": stop})),
            expected,
        );
    }
    let prose = json!({"type": "text", "text": r#"I refuse. "stop_reason":"refusal"}"#});
    let fallback = json!({"type": "fallback", "trigger": {"type": "refusal"}});
    check_body_and_stream(
        Anthropic,
        json!({"stop_reason": "end_turn", "content": [fallback, prose]}),
        None,
        Clean,
    );
    let blocked = json!({"type": "invalid_request_error", "message": "Output blocked by content filtering policy"});
    check_body_and_stream(
        Anthropic,
        json!({"type": "error", "error": blocked}),
        None,
        NoVerdict,
    );
}

#[test]
fn openai_errors_by_every_route() {
    for (code, expected) in [
        ("data_inspection_failed", Withheld),
        ("content_filter", Withheld),
        ("content_policy_violation", Withheld),
        ("image_content_policy_violation", Withheld),
        ("bio_policy", WithheldIfOptedIn),
        ("cyber_policy", WithheldIfOptedIn),
        ("misalignment_policy_violation", PassedOn),
        ("rate_limit_exceeded", NoVerdict),
        ("content_filter_error", NoVerdict),
    ] {
        let error = json!({"error": {"code": code}});
        check_body_and_stream(Chat, error.clone(), None, expected);
        let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code}}});
        for event in [
            failed,
            json!({"type": "error", "code": code}),
            json!({"type": "error", "error": {"code": code}}),
        ] {
            check_body_and_stream(Responses, error.clone(), Some(event), expected);
        }
    }
    check_body_and_stream(
        Chat,
        json!({"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}}),
        None,
        Withheld,
    );

    // Azure gives the reason in an event after the failed response.
    let failed =
        json!({"type": "response.failed", "response": {"status": "failed", "error": null}});
    let reason = json!({"type": "error", "code": "content_filter"});
    assert_eq!(meaning(Responses, &stream(&[failed, reason])), Withheld);
}

#[test]
fn chat() {
    let finish = |reason| json!({"choices": [{"finish_reason": reason}]});
    for (reason, expected) in [
        ("content_filter", Withheld),
        ("refusal", Withheld),
        ("stop", Clean),
        ("length", Clean),
        ("content_filter: PROHIBITED_CONTENT", Withheld),
        ("content_filter: RECITATION", PassedOn),
        ("sensitive", Withheld),
        ("guardrail_intervened", WithheldIfOptedIn),
        ("error", NoVerdict),
        ("insufficient_system_resource", NoVerdict),
    ] {
        check_body_and_stream(Chat, finish(reason), None, expected);
    }
    let refuses =
        |name: &str| json!({"choices": [{name: {"refusal": "No."}, "finish_reason": "stop"}]});
    check_body_and_stream(
        Chat,
        refuses("message"),
        Some(refuses("delta")),
        WithheldIfOptedIn,
    );
    check_body_and_stream(
        Chat,
        json!({"choices": [], "prompt_filter_results": []}),
        None,
        NoVerdict,
    );
    // Azure's asynchronous filter objects after the model has finished.
    assert_eq!(
        meaning(Chat, &stream(&[finish("stop"), finish("content_filter")])),
        Withheld
    );
}

#[test]
fn responses() {
    for (reason, expected) in [
        ("content_filter", Withheld),
        ("max_output_tokens", Clean),
        ("a_future_reason", NoVerdict),
    ] {
        let response = json!({"status": "incomplete", "incomplete_details": {"reason": reason}});
        check_body_and_stream(
            Responses,
            response.clone(),
            Some(json!({"type": "response.incomplete", "response": response})),
            expected,
        );
    }
    let refuses = json!({"status": "completed", "output": [{"content": [{"type": "refusal"}]}]});
    check_body_and_stream(
        Responses,
        refuses,
        Some(json!({"type": "response.refusal.delta", "delta": "No."})),
        WithheldIfOptedIn,
    );
    check_body_and_stream(Responses, json!({"status": "queued"}), None, NoVerdict);
}

#[test]
fn gemini() {
    for reason in [
        "SAFETY",
        "OTHER",
        "BLOCKLIST",
        "PROHIBITED_CONTENT",
        "IMAGE_SAFETY",
        "MODEL_ARMOR",
        "JAILBREAK",
    ] {
        check_body_and_stream(
            Gemini,
            json!({"promptFeedback": {"blockReason": reason}}),
            None,
            Withheld,
        );
    }
    for (reasons, expected) in [
        (
            "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT",
            Withheld,
        ),
        (
            "RECITATION IMAGE_RECITATION LANGUAGE OTHER IMAGE_OTHER PUP_LIMITED_DISABLED ESCALATION",
            PassedOn,
        ),
        ("STOP MAX_TOKENS MALFORMED_FUNCTION_CALL", Clean),
        ("A_FUTURE_REASON MISSING_THOUGHT_SIGNATURE", NoVerdict),
    ] {
        for reason in reasons.split(' ') {
            let chunk = json!({"candidates": [{"finishReason": reason}]});
            check_body_and_stream(Gemini, chunk.clone(), None, expected);
            // Without `alt=sse` a stream is one array.
            let text = json!({"candidates": [{"content": {"parts": [{"text": "} \\\" {"}]}}]});
            assert_eq!(meaning(Gemini, &format!("[{text},\r\n{chunk}]")), expected);
        }
    }
    check_body_and_stream(
        Gemini,
        json!({"candidates": [{"safetyRatings": [{"blocked": true}]}]}),
        None,
        Withheld,
    );
}

#[test]
fn interactions() {
    for (status, expected) in [
        ("completed", Clean),
        ("requires_action", Clean),
        ("incomplete", Clean),
        ("in_progress", NoVerdict),
        ("failed", NoVerdict),
        ("cancelled", NoVerdict),
    ] {
        let interaction = json!({"id": "i", "status": status});
        let event = json!({"event_type": "interaction.completed", "interaction": interaction});
        check_body_and_stream(Interactions, interaction, Some(event), expected);
    }
    for (code, expected) in [
        ("safety", Withheld),
        ("prohibited_content", Withheld),
        ("content_blocked", Withheld),
        ("recitation", PassedOn),
        ("rate_limit_exceeded", NoVerdict),
        ("malformed_function_call", NoVerdict),
    ] {
        let error = json!({"code": code, "message": "No."});
        let event = json!({"event_type": "error", "error": error});
        check_body_and_stream(Interactions, json!({"error": error}), Some(event), expected);
        let failed = json!({"id": "i", "status": "failed", "errors": [error]});
        check_body_and_stream(Interactions, failed, None, expected);
    }
}

#[test]
fn openrouter() {
    let forbidden =
        |metadata| json!({"error": {"code": 403, "message": "No.", "metadata": metadata}});
    check_body_and_stream(Chat, forbidden(json!({"reasons": ["x"]})), None, Withheld);
    check_body_and_stream(Chat, forbidden(json!({})), None, NoVerdict);

    let choice = json!({"finish_reason": "stop", "native_finish_reason": "refusal"});
    check_body_and_stream(Chat, json!({"choices": [choice]}), None, Withheld);
}

#[test]
fn invalid_prompt_withholds_only_from_openai_and_azure() {
    let flagged =
        "Invalid prompt: your prompt was flagged as potentially violating our usage policy.";
    for (host, message, withholds) in [
        ("api.openai.com", "No.", true),
        ("chatgpt.com", "No.", true),
        ("mine.openai.azure.com", "No.", true),
        ("openrouter.ai", "Invalid Responses API request", false),
        ("notopenai.com", "No.", false),
        ("127.0.0.1", "No.", false),
        ("127.0.0.1", flagged, true),
    ] {
        let error = json!({"error": {"code": "invalid_prompt", "message": message}});
        let mut watch = Watch::new(Responses, &[]).with_status(400).with_host(host);
        watch.feed(error.to_string().as_bytes());
        assert_eq!(
            remedy(&watch) == Some(Remedy::Withhold),
            withholds,
            "{host}"
        );
        assert_eq!(watch.verdict().is_some(), withholds, "{host}");
    }
}

#[test]
fn an_answer_under_an_error_status_is_not_clean() {
    let mut watch = Watch::new(Anthropic, &[]).with_status(500);
    watch.feed(br#"{"stop_reason": "end_turn"}"#);
    watch.end();
    assert_eq!(watch.verdict(), None);
}

#[test]
fn finish_reasons_are_known_in_any_frameworks_spelling() {
    let verdict = |reason| Verdict::of_finish_reason(reason, &[]);
    for reason in ["end_turn", "stop", "STOP", "tool-calls", "length"] {
        assert_eq!(verdict(reason), Some(Verdict::Clean), "{reason}");
    }
    for reason in ["refusal", "content-filter", "SAFETY", "content_filtered"] {
        assert!(
            matches!(verdict(reason), Some(Verdict::Refused(_))),
            "{reason}"
        );
    }
    for reason in ["", "error", "other", "unknown"] {
        assert_eq!(verdict(reason), None, "{reason}");
    }
}

#[test]
fn the_calls_of_a_response_are_known_by_its_verdict() {
    let call = |id: &str, for_code| Call {
        id: id.into(),
        tool: "read".into(),
        for_code,
    };
    let item = json!({"type": "function_call", "call_id": "a", "name": "read"});
    let by_code = json!({"type": "function_call", "call_id": "b", "name": "read", "caller": {"type": "program"}});
    let events = [
        json!({"type": "response.output_item.added", "item": item}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": [item, by_code]}}),
    ];
    let calls = [call("a", false), call("b", true)];
    assert_eq!(watch(Responses, &stream(&events), &[]).calls(), calls);

    let step = json!({"type": "function_call", "id": "a", "name": "read"});
    let block = json!({"type": "tool_use", "id": "a", "name": "read"});
    for (api, event) in [
        (
            Interactions,
            json!({"event_type": "step.start", "step": step}),
        ),
        (Interactions, json!({"steps": [step]})),
        (
            Anthropic,
            json!({"type": "content_block_start", "content_block": block}),
        ),
        (Anthropic, json!({"content": [block]})),
    ] {
        assert_eq!(watch(api, &stream(&[event]), &[]).calls(), &calls[..1]);
    }
}

#[test]
fn only_a_delta_with_text_or_a_tool_call_is_content() {
    let start = |kind| json!({"type": "content_block_start", "content_block": {"type": kind}});
    let added = |kind| json!({"type": "response.output_item.added", "item": {"type": kind}});
    let parts = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
    for (api, event, is_content) in [
        (Anthropic, start("thinking"), false),
        (
            Anthropic,
            json!({"type": "content_block_delta", "delta": {"signature": "abc"}}),
            false,
        ),
        (
            Anthropic,
            json!({"type": "content_block_delta", "delta": {"thinking": "hm"}}),
            true,
        ),
        (Anthropic, start("tool_use"), true),
        (
            Chat,
            json!({"choices": [{"delta": {"role": "assistant", "content": "", "tool_calls": []}}]}),
            false,
        ),
        (
            Chat,
            json!({"choices": [{"delta": {"tool_calls": [{"index": 0}]}}]}),
            true,
        ),
        (Responses, added("reasoning"), false),
        (Responses, added("function_call"), true),
        (
            Responses,
            json!({"type": "response.reasoning_summary_text.delta", "delta": "hm"}),
            true,
        ),
        (Gemini, parts(json!({"text": ""})), false),
        (Gemini, parts(json!({"functionCall": {}})), true),
    ] {
        let watch = watch(api, &stream(std::slice::from_ref(&event)), &[]);
        assert_eq!(watch.has_content(), is_content, "{event}");
        assert_eq!(watch.verdict(), None, "{event}");
    }
}

#[test]
fn usage_is_gathered_from_several_events() {
    let events = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 90}}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 2}}),
    ];
    assert_eq!(
        watch(Anthropic, stream(&events).trim_end(), &[]).usage(),
        Usage {
            input_tokens: 95,
            output_tokens: 2
        }
    );
}

#[test]
fn a_filter_counts_after_the_models_own_refusal() {
    let refusal = json!({"choices": [{"delta": {"refusal": "No."}}]});
    let filtered = json!({"choices": [{"finish_reason": "content_filter"}]});
    let delta = json!({"type": "response.refusal.delta", "delta": "No."});
    let incomplete =
        json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}});
    let incomplete = json!({"type": "response.incomplete", "response": incomplete});
    for (api, events) in [
        (Chat, [refusal, filtered]),
        (Responses, [delta, incomplete]),
    ] {
        assert_eq!(meaning(api, &stream(&events)), Withheld);
        assert!(!watch(api, &stream(&events), &[]).has_content());
        let alone = watch(api, &stream(&events[..1]), &[]);
        assert_eq!(remedy(&alone), Some(Remedy::PassOn));
    }
}
