//! Results with rules of their own go through the gateway in shapes that the strict provider takes.

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Limits, Outcome, POISON, Provider, build_log, id_in, media,
};

use crate::{Rig, is_stub, one_result};

/// A new conversation with these further turns.
fn with_turns(api: Api, turns: &[Value]) -> Conversation {
    let mut conversation = Conversation::new(api, false, &fastrand::u64(..).to_string());
    conversation.turns.extend_from_slice(turns);
    conversation
}

/// A conversation in which `tool` gave `content`, and a second tool gave `other_text`.
fn anthropic(tool: &str, content: &Value, other_text: &str) -> Conversation {
    let call = |id, name| json!({"type": "tool_use", "id": id, "name": name, "input": {}});
    let result =
        |id, content| json!({"type": "tool_result", "tool_use_id": id, "content": content});
    let turns = [
        json!({"role": "assistant", "content": [call("a", tool), call("b", "shell")]}),
        json!({"role": "user", "content": [result("a", content), result("b", &other_text.into())]}),
    ];
    with_turns(Api::Anthropic, &turns)
}

/// A conversation with one call of this kind in Responses. `call` and `output` are further members.
fn responses(kind: &str, mut call: Value, mut output: Value) -> Conversation {
    call["type"] = kind.into();
    call["call_id"] = "a".into();
    output["type"] = format!("{kind}_output").into();
    output["call_id"] = "a".into();
    with_turns(Api::Responses, &[call, output])
}

fn gemini_click(response: &Value) -> Conversation {
    let arguments = json!({"safety_decision": {"decision": "require_confirmation"}});
    let call = json!({"functionCall": {"id": "a", "name": "click_at", "args": arguments}});
    let result = json!({"functionResponse": {"id": "a", "name": "click_at", "response": response}});
    let turns = [
        json!({"role": "model", "parts": [call]}),
        json!({"role": "user", "parts": [result]}),
    ];
    with_turns(Api::Gemini, &turns).with("tools", json!([{"computerUse": {}}]))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn search_result(words: &str) -> Value {
    json!({"type": "search_result", "title": "Build", "source": "ci", "content": [text(words)]})
}

fn tool_reference() -> Value {
    json!({"type": "tool_reference", "tool_name": "t"})
}

/// Takes two turns, which must both end cleanly. Returns the results as the provider got them.
#[track_caller]
fn sent_twice(rig: &Rig, conversation: Conversation) -> Vec<String> {
    let sent = rig.sent(&conversation);
    assert_eq!(rig.sent(&conversation.assistant("ok").user("more")), sent);
    sent
}

#[test]
fn the_provider_itself_rejects_what_real_ones_do() {
    let provider = Provider::start();
    let direct = Caller::new(&provider.url);
    let rejects = |conversation: &Conversation, words: &str| {
        let answer = Answered::to(direct.turn(conversation));
        assert!(
            answer.status >= 400 && answer.text().contains(words),
            "{words}: {answer:?}"
        );
    };
    let with_media = |api: Api, media_type, data: &str, count| {
        one_result(api, false, "x").attaching(&vec![api.media(media_type, data); count])
    };

    let small = media::png(9, 9, 0);
    for api in Api::ALL {
        assert_eq!(
            direct.ask(&with_media(api, "image/png", &small, 1)),
            Outcome::clean()
        );
        rejects(
            &with_media(api, "image/png", &media::damaged_png(), 1),
            "image",
        );
        rejects(
            &with_media(api, "application/pdf", &media::damaged_pdf(), 1),
            "error",
        );
    }
    rejects(
        &with_media(Api::Chat, "image/png", &small, 51),
        "maximum of 50",
    );
    for (media_type, data, count, words) in [
        ("image/jpeg", small.clone(), 1, "does not match"),
        ("image/svg+xml", small.clone(), 1, "Input should be"),
        ("image/png", String::new(), 1, "cannot be empty"),
        ("image/png", media::png(8001, 1, 0), 1, "8000 pixels"),
        ("image/png", media::png(2001, 1, 0), 21, "2000 pixels"),
        ("image/png", media::png(9, 9, 4 << 20), 1, "5 MB"),
        ("image/png", small.clone(), 101, "Too much media"),
    ] {
        rejects(&with_media(Api::Anthropic, media_type, &data, count), words);
    }

    let beside_text = |block| anthropic("t", &json!([text("a"), block]), "");
    rejects(&beside_text(tool_reference()), "cannot be mixed");
    rejects(&beside_text(search_result("a")), "must be of that type");
    rejects(&anthropic("list_tabs", &json!("a"), ""), "browser_state");
    rejects(&gemini_click(&json!({"output": "a"})), "URL");
    rejects(&gemini_click(&json!({"url": "a"})), "acknowledge");
    let by_program = json!({"caller": {"type": "program"}});
    rejects(
        &responses("function_call", by_program, json!({"output": "a"})),
        "JSON object",
    );
    rejects(
        &responses("computer_call", json!({}), json!({"output": "a"})),
        "screenshot",
    );

    for (content, words) in [
        (json!(""), "cannot be empty"),
        (json!([tool_reference()]), "must be type"),
    ] {
        let mut failed = anthropic("t", &content, "");
        failed.turns[2]["content"][0]["is_error"] = true.into();
        rejects(&failed, words);
    }
    let with_token = one_result(Api::Anthropic, false, "other");
    rejects(
        &with_token.with("fallback_credit_token", "t".into()),
        "another body",
    );

    let plain = one_result(Api::Anthropic, false, "half");
    let half_pair = plain.body().replace("half", "\\ud83d");
    let answer = Answered::to(direct.post(plain.path(), half_pair));
    assert!(answer.text().contains("no low surrogate"));

    provider.set_limits(Limits {
        max_tokens: 10,
        max_body_bytes: 1000,
    });
    rejects(&plain, "prompt is too long");
    rejects(
        &one_result(Api::Anthropic, false, &"x".repeat(1000)),
        "request_too_large",
    );
}

#[test]
fn blocks_that_allow_no_text_beside_them_get_valid_stubs() {
    let rig = Rig::start(&[]);
    for (tool, block) in [
        ("ToolSearch", tool_reference()),
        ("search", search_result("a")),
        ("list_tabs", json!({"type": "browser_state", "tabs": []})),
    ] {
        let sent = sent_twice(&rig, anthropic(tool, &json!([block]), POISON));
        assert!(sent.iter().all(|text| is_stub(text)), "{sent:?}");
    }
}

#[test]
fn computer_actions_get_valid_stubs() {
    let rig = Rig::start(&[]);
    let response = json!({"url": "u", "safety_acknowledgement": "true", "page": POISON});
    assert!(is_stub(&sent_twice(&rig, gemini_click(&response))[0]));

    let damaged = format!("data:image/png;base64,{}", media::damaged_png());
    for url in [POISON, &damaged] {
        let screenshot = json!({"output": {"type": "computer_screenshot", "image_url": url}});
        let sent = sent_twice(&rig, responses("computer_call", json!({}), screenshot));
        assert!(!sent[0].contains(url));
    }
}

#[test]
fn the_text_of_documents_search_results_and_resources_is_bounded() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 200_000);
    let source = json!({"type": "text", "media_type": "text/plain", "data": log});
    for block in [
        json!({"type": "document", "source": source}),
        json!({"type": "resource", "resource": {"uri": "file:///log", "text": log}}),
        search_result(&log),
    ] {
        let view = sent_twice(&rig, anthropic("t", &json!([block]), "")).remove(0);
        assert!(view.len() <= 64 << 10 && view.contains("error[E0308]"));
        assert!(rig.sandbox.original(id_in(&view)).ends_with(log.as_bytes()));
    }
}

#[test]
fn text_that_a_client_puts_beside_such_blocks_does_not_wedge() {
    let rig = Rig::start(&[]);
    for block in [tool_reference(), search_result("found")] {
        let sent = sent_twice(
            &rig,
            anthropic("t", &json!([text("Look:"), block]), "other"),
        );
        assert!(sent[0].starts_with("Look:"), "{sent:?}");
        assert_eq!(sent[1], "other");
    }
}

#[test]
fn a_result_for_the_models_code_stays_whole() {
    let rig = Rig::start(&[]);
    let data = json!({"log": build_log(2, 200_000)}).to_string();

    let mut conversation = anthropic("t", &data.as_str().into(), "");
    conversation.turns[1]["content"][0]["caller"] = json!({"type": "code_execution_20260120"});
    assert!(sent_twice(&rig, conversation)[0] == data);

    let by_program = json!({"caller": {"type": "program", "caller_id": "p"}});
    let mut conversation = responses("function_call", by_program, json!({"output": data}));
    let program_output = json!({"type": "program_output", "call_id": "p", "result": data});
    conversation.turns.push(program_output);
    assert!(sent_twice(&rig, conversation)[0] == data);
}

#[test]
fn one_commands_error_stays_under_its_own_exit_code() {
    let rig = Rig::start(&[]);
    let command = |stdout: &str, stderr: &str, code| json!({"stdout": stdout, "stderr": stderr, "outcome": {"type": "exit", "exit_code": code}});
    let output = [
        command("all fine", "", 0),
        command("", &build_log(3, 200_000), 101),
        command("", "warning: last", 0),
    ];
    let conversation = responses("shell_call", json!({}), json!({"output": output}));

    let sent = sent_twice(&rig, conversation).remove(0);
    let commands: Vec<Value> = sent.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!([&commands[0], &commands[2]], [&output[0], &output[2]]);
    let view = commands[1]["stdout"].as_str().unwrap();
    assert!(view.len() <= 64 << 10 && view.contains("error[E0308]"));
    assert_eq!(commands[1]["outcome"]["exit_code"], 101);
}

#[test]
fn a_stub_names_no_tool_but_ours() {
    let rig = Rig::start(&[]);
    let ours = "Read or search the whole original of a result that was cut or withheld.";
    let tools = json!([
        {"name": "get_thread_result"},
        {"name": "get_read_result", "description": "Gets the text that a scan found."},
        {"name": "files_read_result", "description": ours},
    ]);
    let conversation = one_result(Api::Anthropic, false, POISON).with("tools", tools);
    let stub = rig.first_sent(&conversation);
    assert!(stub.contains("files_read_result {"), "{stub}");
}
