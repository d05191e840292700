//! What each signal of each API means, however its bytes are cut.

use serde_json::{Value, json};
use toolspool_dialects::Api::{Anthropic, Chat, Gemini, Responses};
use toolspool_dialects::{Api, OPT_IN_SIGNALS, Remedy, Usage, Verdict, Watch};

fn watch(api: Api, body: &str, opted_in: &[String]) -> Watch {
    let [whole, bytewise] = [body.len().max(1), 1].map(|size| {
        let mut watch = Watch::new(api, opted_in);
        body.as_bytes()
            .chunks(size)
            .for_each(|piece| watch.feed(piece));
        watch.end();
        watch
    });
    assert_eq!(
        (whole.verdict(), whole.has_content()),
        (bytewise.verdict(), bytewise.has_content())
    );
    whole
}

fn stream(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!(": keep-alive\r\ndata: {event}\r\n\r\n"))
        .collect()
}

/// By default, and with every opt-in.
fn meaning(api: Api, body: &str) -> &'static str {
    let [plain, opted] = [&[][..], &OPT_IN_SIGNALS.map(String::from)]
        .map(|opted| watch(api, body, opted).verdict().cloned());
    match (plain, opted) {
        (Some(Verdict::Refused(plain)), _) if plain.remedy == Remedy::Withhold => "yes",
        (_, Some(Verdict::Refused(opted))) if opted.remedy == Remedy::Withhold => "opt-in",
        (Some(Verdict::Refused(_)), _) => "no",
        (Some(Verdict::Clean), _) => "clean",
        (None, _) => "nothing",
    }
}

#[track_caller]
fn both_ways(api: Api, body: Value, event: Option<Value>, expected: &str) {
    assert_eq!(meaning(api, &body.to_string()), expected, "{body}");
    assert_eq!(meaning(api, &stream(&[event.unwrap_or(body)])), expected);
}

#[test]
fn anthropic() {
    for (reason, category, expected) in [
        ("refusal", json!("cyber"), "yes"),
        ("refusal", json!(null), "yes"),
        ("refusal", json!("a_future_one"), "yes"),
        ("refusal", json!("reasoning_extraction"), "no"),
        ("pause_turn", json!(null), "clean"),
        ("max_tokens", json!(null), "clean"),
    ] {
        let stop = json!({"stop_reason": reason, "stop_details": {"category": category}});
        both_ways(
            Anthropic,
            stop.clone(),
            Some(json!({"type": "message_delta", "delta": stop})),
            expected,
        );
    }
    let prose = json!({"type": "text", "text": r#"I refuse. "stop_reason":"refusal"}"#});
    let fallback = json!({"type": "fallback", "trigger": {"type": "refusal"}});
    both_ways(
        Anthropic,
        json!({"stop_reason": "end_turn", "content": [fallback, prose]}),
        None,
        "clean",
    );
    let blocked = json!({"type": "invalid_request_error", "message": "Output blocked by content filtering policy"});
    both_ways(
        Anthropic,
        json!({"type": "error", "error": blocked}),
        None,
        "nothing",
    );
}

#[test]
fn openai_errors_by_every_route() {
    for (code, expected) in [
        ("invalid_prompt", "yes"),
        ("content_filter", "yes"),
        ("content_policy_violation", "yes"),
        ("image_content_policy_violation", "yes"),
        ("bio_policy", "opt-in"),
        ("cyber_policy", "opt-in"),
        ("misalignment_policy_violation", "no"),
        ("rate_limit_exceeded", "nothing"),
        ("content_filter_error", "nothing"),
    ] {
        let error = json!({"error": {"code": code}});
        both_ways(Chat, error.clone(), None, expected);
        let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code}}});
        for event in [
            failed,
            json!({"type": "error", "code": code}),
            json!({"type": "error", "error": {"code": code}}),
        ] {
            both_ways(Responses, error.clone(), Some(event), expected);
        }
    }
    both_ways(
        Chat,
        json!({"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}}),
        None,
        "yes",
    );
    let failed =
        json!({"type": "response.failed", "response": {"status": "failed", "error": null}});
    assert_eq!(
        meaning(
            Responses,
            &stream(&[failed, json!({"type": "error", "code": "content_filter"})])
        ),
        "yes"
    );
}

#[test]
fn chat() {
    let finish = |reason| json!({"choices": [{"finish_reason": reason}]});
    for (reason, expected) in [
        ("content_filter", "yes"),
        ("refusal", "yes"),
        ("stop", "clean"),
        ("length", "clean"),
    ] {
        both_ways(Chat, finish(reason), None, expected);
    }
    let refuses =
        |name: &str| json!({"choices": [{name: {"refusal": "No."}, "finish_reason": "stop"}]});
    both_ways(Chat, refuses("message"), Some(refuses("delta")), "opt-in");
    both_ways(
        Chat,
        json!({"choices": [], "prompt_filter_results": []}),
        None,
        "nothing",
    );
    // Azure's asynchronous filter objects after the model has finished.
    assert_eq!(
        meaning(Chat, &stream(&[finish("stop"), finish("content_filter")])),
        "yes"
    );
}

#[test]
fn responses() {
    for (reason, expected) in [("content_filter", "yes"), ("max_output_tokens", "clean")] {
        let response = json!({"status": "incomplete", "incomplete_details": {"reason": reason}});
        both_ways(
            Responses,
            response.clone(),
            Some(json!({"type": "response.incomplete", "response": response})),
            expected,
        );
    }
    let refuses = json!({"status": "completed", "output": [{"content": [{"type": "refusal"}]}]});
    both_ways(
        Responses,
        refuses,
        Some(json!({"type": "response.refusal.delta", "delta": "No."})),
        "opt-in",
    );
    both_ways(Responses, json!({"status": "queued"}), None, "nothing");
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
        both_ways(
            Gemini,
            json!({"promptFeedback": {"blockReason": reason}}),
            None,
            "yes",
        );
    }
    for (reasons, expected) in [
        (
            "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT",
            "yes",
        ),
        (
            "RECITATION IMAGE_RECITATION LANGUAGE OTHER IMAGE_OTHER PUP_LIMITED_DISABLED ESCALATION",
            "no",
        ),
        ("STOP MAX_TOKENS MALFORMED_FUNCTION_CALL", "clean"),
    ] {
        for reason in reasons.split(' ') {
            let chunk = json!({"candidates": [{"finishReason": reason}]});
            both_ways(Gemini, chunk.clone(), None, expected);
            // Without `alt=sse` a stream is one array.
            let text = json!({"candidates": [{"content": {"parts": [{"text": "} \\\" {"}]}}]});
            assert_eq!(meaning(Gemini, &format!("[{text},\r\n{chunk}]")), expected);
        }
    }
    both_ways(
        Gemini,
        json!({"candidates": [{"safetyRatings": [{"blocked": true}]}]}),
        None,
        "yes",
    );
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
        assert_eq!(
            (watch.has_content(), watch.verdict()),
            (is_content, None),
            "{event}"
        );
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
    let says = json!({"choices": [{"delta": {"refusal": "No."}}]});
    let filtered = json!({"choices": [{"finish_reason": "content_filter"}]});
    let delta = json!({"type": "response.refusal.delta", "delta": "No."});
    let incomplete =
        json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}});
    let incomplete = json!({"type": "response.incomplete", "response": incomplete});
    for (api, events) in [(Chat, [says, filtered]), (Responses, [delta, incomplete])] {
        assert_eq!(meaning(api, &stream(&events)), "yes");
        assert!(!watch(api, &stream(&events), &[]).has_content());
        let alone = watch(api, &stream(&events[..1]), &[]);
        assert!(
            matches!(alone.verdict(), Some(Verdict::Refused(refusal)) if refusal.remedy == Remedy::PassOn)
        );
    }
}
