//! Results with rules of their own: what is read in them, and the shapes that replace them.

use serde_json::{Value, json};
use toolspool_dialects::Replacement::{Everything, FormerEverything, FormerText, Mended, Text};
use toolspool_dialects::{Api, Replacement, Request};

fn read<T>(api: Api, body: &Value, look: impl FnOnce(&Request) -> T) -> T {
    let body = body.to_string();
    look(&Request::parse(api, body.as_bytes()).unwrap())
}

fn texts(api: Api, body: &Value) -> Vec<String> {
    read(api, body, |request| {
        let texts = request.results.iter().map(|result| result.text.to_vec());
        texts.map(|text| String::from_utf8(text).unwrap()).collect()
    })
}

fn former_text(api: Api, body: &Value) -> String {
    let text = read(api, body, |request| {
        request.results[0].former_text.clone().unwrap().into_owned()
    });
    String::from_utf8(text).unwrap()
}

/// The body with each of `replacements` in place of one result.
fn replaced(api: Api, body: &Value, replacements: &[Replacement]) -> Value {
    let edited = read(api, body, |request| {
        request.replace(replacements.iter().copied().map(Some))
    });
    serde_json::from_str(&edited.unwrap()).unwrap()
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// A request whose one result is of `tool`, and has these further members.
fn anthropic(tool: &str, mut result: Value) -> Value {
    result["type"] = "tool_result".into();
    result["tool_use_id"] = "a".into();
    json!({"messages": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": tool}]},
        {"role": "user", "content": [result]},
    ]})
}

fn anthropic_result(body: &Value, replacement: Replacement) -> Value {
    replaced(Api::Anthropic, body, &[replacement])["messages"][1]["content"][0].take()
}

fn notes(notes: &[(usize, &str)]) -> Vec<(usize, String)> {
    let owned = notes.iter().map(|(index, note)| (*index, note.to_string()));
    owned.collect()
}

#[test]
fn documents_search_results_and_resources_are_text() {
    let image = json!({"type": "image"});
    let pdf = json!({"type": "document", "source": {"type": "base64", "data": "AAAA"}});
    let embedded = [
        json!({"type": "document", "title": "A", "source": {"type": "text", "data": "one"}}),
        json!({"type": "document", "source": {"type": "content", "content": [text("two")]}}),
        json!({"type": "search_result", "title": "B", "source": "u", "content": [text("three")]}),
        json!({"type": "resource", "resource": {"uri": "v", "text": "four"}}),
    ];
    let content = [
        &[text("zero"), image.clone()],
        &embedded[..],
        std::slice::from_ref(&pdf),
    ]
    .concat();
    let body = anthropic("t", json!({"content": content}));

    let expected = "zero\nA\none\ntwo\nB\nu\nthree\nv\nfour";
    assert_eq!(texts(Api::Anthropic, &body), [expected]);
    let content_after = |replacement| anthropic_result(&body, replacement)["content"].take();
    assert_eq!(content_after(Text("v")), json!([text("v"), image, pdf]));

    assert_eq!(former_text(Api::Anthropic, &body), "zero");
    let former = [&[text("v")], &content[1..]].concat();
    assert_eq!(content_after(FormerText("v")), json!(former));
    assert_eq!(content_after(FormerEverything("s")), json!([text("s")]));

    // No text may stand beside a search result.
    let search = anthropic("t", json!({"content": [embedded[2], embedded[2]]}));
    let view = anthropic_result(&search, Text("v"));
    assert_eq!(view["content"], json!([text("v")]));
}

#[test]
fn a_note_takes_the_place_and_the_marker_of_one_block() {
    let marker = json!({"type": "ephemeral"});
    let image = json!({"type": "image"});
    let marked = json!({"type": "image", "cache_control": marker});
    let marked_note = json!({"type": "text", "text": "n", "cache_control": marker});
    let notes = notes(&[(1, "n"), (7, "out of range")]);
    let content_after = |content: Value, text| {
        let body = anthropic("t", json!({"content": content}));
        let notes = &notes;
        anthropic_result(&body, Mended { text, notes })["content"].take()
    };

    let content = json!([image, text("a"), marked, text("b")]);
    assert_eq!(
        content_after(content.clone(), None),
        json!([image, text("a"), marked_note, text("b")])
    );
    assert_eq!(
        content_after(content, Some("v")),
        json!([image, text("v"), marked_note])
    );
    assert_eq!(
        content_after(json!([image, marked]), Some("v")),
        json!([text("v"), image, marked_note])
    );
}

#[test]
fn the_stub_of_a_tab_tool_is_an_error() {
    let state = json!([{"type": "browser_state", "tabs": []}]);
    let stub_of = |tool, result| anthropic_result(&anthropic(tool, result), Everything("s"));

    for result in [
        json!({"content": state}),
        json!({"content": state, "is_error": false}),
    ] {
        let stub = stub_of("list_tabs", result);
        assert_eq!(stub["content"], json!([text("s")]));
        assert_eq!(stub["is_error"], true);
    }

    let with_status = stub_of("new_tab", json!({"content": state, "status": "completed"}));
    assert_eq!(with_status["status"], "failed");
    assert_eq!(with_status.get("is_error"), None);

    let other = stub_of("navigate", json!({"content": state}));
    assert_eq!(other.get("is_error"), None);
}

#[test]
fn each_command_keeps_its_output_beside_its_own_outcome() {
    let command = |stdout, stderr, code| json!({"stdout": stdout, "stderr": stderr, "outcome": {"type": "exit", "exit_code": code}});
    let output = [command("fine", "", 0), command("out", "broke", 2)];
    let body = json!({"input": [{"type": "shell_call_output", "call_id": "a", "output": output}]});
    let output_after = |replacements: &[Replacement]| {
        replaced(Api::Responses, &body, replacements)["input"][0]["output"].take()
    };

    assert_eq!(texts(Api::Responses, &body), ["fine", "out\nbroke"]);
    assert_eq!(
        output_after(&[Text("one"), Text("two")]),
        json!([command("one", "", 0), command("two", "", 2)])
    );

    assert_eq!(former_text(Api::Responses, &body), "fine\nout\nbroke");
    assert_eq!(
        output_after(&[FormerEverything("s"), Text("two")]),
        json!([command("s", "", 0), command("", "", 2)])
    );
}

#[test]
fn a_screenshot_gives_way_to_a_blank_one_and_a_message() {
    let screenshot = json!({"type": "computer_screenshot", "file_id": "f"});
    let item = json!({"type": "computer_call_output", "call_id": "a", "output": screenshot});
    let body = json!({"input": [item]});
    let notes = &notes(&[(0, "words")]);

    for replacement in [Everything("words"), Mended { text: None, notes }] {
        let input = replaced(Api::Responses, &body, &[replacement])["input"].take();
        let blank = &input[0]["output"];
        assert_eq!(blank["type"], "computer_screenshot");
        assert_eq!(blank.get("file_id"), None);
        let api = Some(Api::Anthropic);
        assert_eq!(
            toolspool_dialects::block_flaw(api, &blank.to_string(), false),
            None
        );
        assert!(input[1]["content"].as_str().unwrap().ends_with("\nwords"));
    }
}

#[test]
fn a_computer_action_keeps_its_url_and_its_acknowledgement() {
    let data = json!({"url": "u", "safety_acknowledgement": "true", "page": "p"});
    let stub = json!({"url": "u", "safety_acknowledgement": "true", "output": "s"});

    let result = |name| json!({"functionResponse": {"name": name, "response": data}});
    let body = json!({
        "tools": [{"computerUse": {}}, {"functionDeclarations": [{"name": "fetch"}]}],
        "contents": [{"parts": [result("click_at"), result("fetch")]}],
    });
    let parts = replaced(Api::Gemini, &body, &[Everything("s"); 2])["contents"][0]["parts"].take();
    assert_eq!(parts[0]["functionResponse"]["response"], stub);
    assert_eq!(
        parts[1]["functionResponse"]["response"],
        json!({"output": "s"})
    );

    let parts = json!([text(&data.to_string()), {"type": "image"}]);
    let step = |result| json!({"type": "function_result", "name": "click", "result": result});
    let body = json!({"tools": [{"type": "computer_use"}], "input": [step(&data), step(&parts)]});
    let input = replaced(Api::Interactions, &body, &[Everything("s"); 2])["input"].take();
    assert_eq!(input[0]["result"], stub);
    assert_eq!(input[1]["result"], json!([text(&stub.to_string())]));
}

#[test]
fn the_ai_sdks_wrapping_is_not_part_of_the_text() {
    let response = json!({"name": "read", "content": "a\nb"});
    let body = json!({"contents": [{"parts": [{"functionResponse": {"response": response}}]}]});
    let response_after = |replacement| {
        let mut edited = replaced(Api::Gemini, &body, &[replacement]);
        edited["contents"][0]["parts"][0]["functionResponse"]["response"].take()
    };

    assert_eq!(texts(Api::Gemini, &body), ["a\nb"]);
    assert_eq!(
        response_after(Text("v")),
        json!({"name": "read", "content": "v"})
    );

    let former = former_text(Api::Gemini, &body);
    assert_eq!(former, r#"{"content":"a\nb","name":"read"}"#);
    assert_eq!(response_after(FormerText("v")), json!({"output": "v"}));
}

#[test]
fn a_text_file_beside_a_gemini_result_is_text_and_stays_beside_a_former_view() {
    let file = json!({"inlineData": {"mimeType": "text/csv", "data": "YSxi"}});
    let image = json!({"inlineData": {"mimeType": "image/png", "data": "AAAA"}});
    let function =
        |response, parts| json!({"functionResponse": {"response": response, "parts": parts}});
    let original = function(json!({"rows": 1, "bytes": 3}), json!([file, image]));
    let body = json!({"contents": [{"parts": [original]}]});
    let after = |replacement| {
        replaced(Api::Gemini, &body, &[replacement])["contents"][0]["parts"][0].take()
    };

    let data = r#"{"bytes":3,"rows":1}"#;
    assert_eq!(texts(Api::Gemini, &body), [format!("{data}\na,b")]);
    assert_eq!(
        after(Text("v")),
        function(json!({"output": "v"}), json!([image]))
    );

    assert_eq!(former_text(Api::Gemini, &body), data);
    assert_eq!(
        after(FormerText("v")),
        function(json!({"output": "v"}), json!([file, image]))
    );
    assert_eq!(
        after(FormerEverything("s")),
        function(json!({"output": "s"}), json!([]))
    );
}

#[test]
fn a_list_of_data_in_an_interaction_is_one_text() {
    for list in [
        json!([{"id": 1, "text": "a"}, {"id": 2}]),
        json!([1, 2]),
        json!(["a", "b"]),
    ] {
        let body = json!({"input": [{"type": "function_result", "call_id": "a", "result": list}]});
        assert_eq!(texts(Api::Interactions, &body), [list.to_string()]);
        let edited = replaced(Api::Interactions, &body, &[Text("v")]);
        assert_eq!(edited["input"][0]["result"], "v");
    }
}

#[test]
fn gemini_media_belongs_to_its_result_inside_it_or_after_it() {
    let image = |data| json!({"inlineData": {"mimeType": "image/png", "data": data}});
    let function = |output, parts| json!({"functionResponse": {"response": {"output": output}, "parts": parts}});
    let parts = json!([
        function("shot", json!([image("0"), image("1")])),
        image("2"),
        {"text": "And this is the user's own:"},
        image("3"),
    ]);
    let body = json!({"contents": [{"role": "user", "parts": parts}]});
    let parts_after =
        |replacement| replaced(Api::Gemini, &body, &[replacement])["contents"][0]["parts"].take();

    let notes = &notes(&[(0, "n0"), (2, "n2")]);
    assert_eq!(
        parts_after(Mended { text: None, notes }),
        json!([function("shot\nn0", json!([image("1")])), {"text": "n2"}, parts[2], parts[3]])
    );

    let stub = parts_after(Everything("s"));
    assert_eq!(stub[0], function("s", json!([])));
    assert!(stub[1]["text"].is_string());
    assert_eq!(stub[3], parts[3]);
    assert_eq!(parts_after(FormerEverything("s"))[1], parts[1]);
}

#[test]
fn images_that_a_client_moves_into_a_user_message_belong_to_the_result() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let body = |heading| {
        json!({"messages": [
            {"role": "tool", "tool_call_id": "a", "content": "Image read"},
            {"role": "user", "content": [text(heading), image]},
        ]})
    };
    let attachments = |body| {
        read(Api::Chat, &body, |request| {
            request.results[0].attachments.len()
        })
    };
    assert_eq!(attachments(body("Look at mine:")), 0);

    let heading = "Attached image(s) from tool result:";
    let notes = &notes(&[(0, "n")]);
    let edited = replaced(Api::Chat, &body(heading), &[Mended { text: None, notes }]);
    assert_eq!(edited["messages"][0]["content"], "Image read");
    assert_eq!(
        edited["messages"][1]["content"],
        json!([text(heading), text("n")])
    );
}

#[test]
fn results_for_code_and_of_running_calls_are_marked() {
    let marks = |api, body: Value| {
        read(api, &body, |request| {
            let results = request.results.iter();
            let marks = results.map(|result| (result.for_code, result.running));
            marks.collect::<Vec<_>>()
        })
    };

    let call = |id, caller| json!({"type": "tool_use", "id": id, "caller": {"type": caller}});
    let result = |id, status| json!({"type": "tool_result", "tool_use_id": id, "status": status});
    let body = json!({"messages": [
        {"role": "assistant", "content": [call("a", "code_execution_20260120"), call("b", "direct")]},
        {"role": "user", "content": [result("a", "completed"), result("b", "running")]},
    ]});
    assert_eq!(marks(Api::Anthropic, body), [(true, false), (false, true)]);

    let program = json!({"type": "program"});
    let body = json!({"input": [
        {"type": "function_call", "call_id": "a", "caller": program},
        {"type": "function_call_output", "call_id": "a"},
        {"type": "function_call_output", "call_id": "b", "caller": program},
        {"type": "program_output", "call_id": "c"},
        {"type": "function_call_output", "call_id": "d", "status": "in_progress"},
    ]});
    let for_code = (true, false);
    assert_eq!(
        marks(Api::Responses, body),
        [for_code, for_code, for_code, (false, false)]
    );

    let function = json!({"functionResponse": {"response": {}, "willContinue": true}});
    let body = json!({"contents": [{"parts": [function]}]});
    assert_eq!(marks(Api::Gemini, body), [(false, true)]);
}

#[test]
fn interactions_has_steps() {
    let call = |id| json!({"type": "function_call", "id": id, "name": "f"});
    let result = |id, result| json!({"type": "function_result", "call_id": id, "result": result});
    let body = json!({"tools": [{"type": "function", "name": "f"}], "input": [
        {"type": "user_input", "content": [text("go")]},
        call("a"), result("a", json!("one")),
        {"type": "thought"},
        call("b"), result("b", json!([text("two"), {"type": "image"}])),
        call("c"), result("c", json!({"n": 3})),
    ]});
    assert_eq!(
        texts(Api::Interactions, &body),
        ["one", "two", r#"{"n":3}"#]
    );
    read(Api::Interactions, &body, |request| {
        assert_eq!((request.round_start, request.answered), (1, 2));
        assert_eq!(request.opening.as_deref(), Some(&b"go"[..]));
        assert_eq!(request.results[2].tool, "f");
        assert_eq!(request.definition_of("f"), body["tools"][0].to_string());
    });

    let input = replaced(Api::Interactions, &body, &[Everything("s"); 3])["input"].take();
    assert_eq!(input[2]["result"], "s");
    assert_eq!(input[5]["result"], json!([text("s")]));
    assert_eq!(input[7]["result"], json!({"output": "s"}));

    let alone = json!({"previous_interaction_id": "i", "input": result("a", json!("one"))});
    assert_eq!(texts(Api::Interactions, &alone), ["one"]);
}

#[test]
fn words_end_a_round_and_signed_thinking_binds_what_is_before_it() {
    let result = json!({"role": "user", "content": [{"type": "tool_result"}]});
    let turn = |block| json!({"role": "assistant", "content": [block, {"type": "tool_use"}]});
    let body = json!({"messages": [
        result, turn(json!({"type": "thinking", "thinking": "", "signature": "x"})),
        result, turn(text("Next.")),
        result, turn(text("")),
        result,
    ]});
    let counts = read(Api::Anthropic, &body, |request| {
        (request.signed, request.round_start, request.answered)
    });
    assert_eq!(counts, (1, 2, 3));
}

#[test]
fn reminders_are_no_part_of_the_opening() {
    let openings = |content: Value| {
        let body = json!({"messages": [{"role": "user", "content": content}]});
        read(Api::Anthropic, &body, |request| {
            [&request.opening, &request.former_opening].map(|text| text.as_deref().map(Vec::from))
        })
    };
    let reminder = "<system-reminder>\nToday\n</system-reminder>";
    let former = format!("{reminder}\n{reminder}\ngo");
    assert_eq!(openings(json!("go")), [Some(b"go".into()), None]);
    assert_eq!(
        openings(json!([text(reminder), text(reminder), text("go")])),
        [Some(b"go".into()), Some(former.into())]
    );
}

#[test]
fn warm_ups_tokens_and_stored_responses_are_known() {
    let flags = |api, body: Value| {
        read(api, &body, |request| {
            [
                request.warms_cache,
                request.repeats_a_body,
                request.may_be_continued,
            ]
        })
    };
    let enabled = |token| json!({"resumption": {"type": "enabled", "token": token}});
    let prewarm = json!({"prompt_cache_options": {"prewarm": true}, "store": false});
    for (api, body, expected) in [
        (
            Api::Anthropic,
            json!({"max_tokens": 0}),
            [true, false, false],
        ),
        (Api::Anthropic, enabled(json!("t")), [false, true, false]),
        (Api::Anthropic, enabled(json!(null)), [false; 3]),
        (Api::Anthropic, json!({"thread": {}}), [false, false, true]),
        (Api::Responses, prewarm, [true, false, false]),
        (Api::Responses, json!({}), [false, false, true]),
        (Api::Interactions, json!({"store": false}), [false; 3]),
    ] {
        assert_eq!(flags(api, body.clone()), expected, "{body}");
    }
}
