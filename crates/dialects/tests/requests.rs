//! Finding results in requests, and replacing them.

use serde_json::{Value, json};
use toolspool_dialects::Replacement::{Everything, Text};
use toolspool_dialects::{Api, Endpoint, Operation, Replacement, Request, ToolResult};

/// Each result spelled as `call id/tool/text`, with `!` after an error, and how many are answered.
fn results(api: Api, body: &Value) -> (Vec<String>, usize) {
    let body = body.to_string();
    let request = Request::parse(api, body.as_bytes()).unwrap();
    let spelled = request.results.iter().map(spell).collect();
    (spelled, request.answered)
}

fn spell(result: &ToolResult) -> String {
    let text = String::from_utf8_lossy(&result.text);
    let mark = if result.failed { "!" } else { "" };
    format!("{}/{}/{text}{mark}", result.call_id, result.tool)
}

/// The body with `replacement` in place of every result.
fn replaced(api: Api, body: &Value, replacement: Replacement) -> Value {
    let body = serde_json::to_string_pretty(body).unwrap();
    let request = Request::parse(api, body.as_bytes()).unwrap();
    let edited = request.replace(std::iter::repeat(Some(replacement)));
    serde_json::from_str(&edited.unwrap()).unwrap()
}

/// What `replacement` makes of the `content` of one Anthropic tool result.
fn anthropic_content(content: Value, replacement: Replacement) -> Value {
    let result = json!({"type": "tool_result", "content": content});
    let body = json!({"messages": [{"role": "user", "content": [result]}]});
    let mut edited = replaced(Api::Anthropic, &body, replacement);
    edited["messages"][0]["content"][0]["content"].take()
}

#[test]
fn the_newest_batch_is_found_behind_user_and_system_text() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Bash"});
    let body = json!({"messages": [
        {"role": "user", "content": "go"},
        {"role": "assistant", "content": [call("a"), {"type": "web_search_tool_result", "content": "theirs"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "old"}]},
        {"role": "assistant", "content": [call("b"), call("c"), call("d")]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": "x"}, {"type": "text", "text": "y"}]},
            {"type": "tool_result", "tool_use_id": "c", "is_error": true},
            {"type": "tool_result", "tool_use_id": "d", "status": "failed", "content": "z"},
            {"type": "text", "text": "and then"},
        ]},
        {"role": "system", "content": "reminder"},
    ]});

    let (found, answered) = results(Api::Anthropic, &body);
    assert_eq!(
        found,
        ["a/Bash/old", "b/Bash/x\ny", "c/Bash/!", "d/Bash/z!"]
    );
    assert_eq!(answered, 1);

    assert_eq!(
        replaced(Api::Anthropic, &body, Everything("s"))["messages"][4]["content"][1],
        json!({"type": "tool_result", "tool_use_id": "c", "is_error": true, "content": "s"})
    );
}

#[test]
fn chat_has_tool_and_function_messages() {
    let body = json!({"messages": [
        {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f"}}, {"id": "b", "custom": {"name": "g"}}]},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "x"}]},
        {"role": "tool", "tool_call_id": "b", "content": "y"},
        {"role": "function", "name": "h", "content": null},
    ]});

    let (found, answered) = results(Api::Chat, &body);
    assert_eq!(found, ["a/f/x", "b/g/y", "/h/"]);
    assert_eq!(answered, 0);
}

#[test]
fn responses_has_many_kinds_of_output() {
    let exit = json!({"type": "exit", "exit_code": 1});
    let body = json!({"input": [
        {"type": "additional_tools", "tools": [{"type": "namespace", "name": "mcp__t", "tools": [{"name": "read_result"}]}]},
        {"type": "custom_tool_call", "call_id": "a", "name": "exec"},
        {"type": "shell_call", "call_id": "b"},
        {"type": "mcp_call", "output": "hosted"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "one"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "two"}]},
        {"type": "shell_call_output", "call_id": "b", "output": [{"stdout": "out", "stderr": "err", "outcome": exit}]},
        {"type": "local_shell_call_output", "id": "c", "output": "local"},
        {"type": "apply_patch_call_output", "call_id": "d", "status": "failed"},
        {"type": "program_output", "call_id": "e", "result": "done"},
        {"type": "computer_call_output", "call_id": "f", "output": {"type": "computer_screenshot"}},
        {"role": "developer", "content": "guidance"},
    ]});
    let expected = [
        "a/exec/one",
        "a/exec/two",
        "b/shell/out\nerr",
        "c//local",
        "d//!",
        "e//done",
        "f//",
    ];
    let (found, answered) = results(Api::Responses, &body);
    assert_eq!(found, expected);
    assert_eq!(answered, 0);

    let edited = replaced(Api::Responses, &body, Everything("s"));
    assert_eq!(
        edited["input"][6]["output"],
        json!([{"stdout": "s", "stderr": "", "outcome": exit}])
    );
    assert_eq!(edited["input"][3], body["input"][3]);

    let body = body.to_string();
    let request = Request::parse(Api::Responses, body.as_bytes()).unwrap();
    assert!(request.tools.contains(&"read_result".into()));
}

#[test]
fn a_gemini_response_stays_an_object() {
    let image = json!([{"inlineData": {"data": "AAAA"}}]);
    let body = json!({"generateContentRequest": {"contents": [{"role": "user", "parts": [
        {"functionResponse": {"name": "f", "response": {"result": {"n": 1}}, "parts": image}},
        {"function_response": {"id": "b", "name": "g", "response": {"error": "no", "code": 2}}},
        {"functionResponse": {"name": "h", "response": {}}},
    ]}]}});
    let (found, _) = results(Api::Gemini, &body);
    assert_eq!(
        found,
        [r#"/f/{"n":1}"#, r#"b/g/{"error":"no","code":2}!"#, "/h/{}"]
    );

    let parts = |replacement| {
        let mut edited = replaced(Api::Gemini, &body, replacement);
        edited["generateContentRequest"]["contents"][0]["parts"].take()
    };
    assert_eq!(parts(Text("v"))[0]["functionResponse"]["parts"], image);
    let expected = json!([
        {"functionResponse": {"name": "f", "response": {"result": "s"}, "parts": []}},
        {"function_response": {"id": "b", "name": "g", "response": {"error": "s"}}},
        {"functionResponse": {"name": "h", "response": {"output": "s"}}},
    ]);
    assert_eq!(parts(Everything("s")), expected);
}

#[test]
fn gemini_data_has_one_spelling() {
    let canonical = |response: &str| {
        let body = format!(
            r#"{{"contents":{{"parts":{{"functionResponse":{{"response":{response}}}}}}}}}"#
        );
        let mut request = Request::parse(Api::Gemini, body.as_bytes()).unwrap();
        request.results.remove(0).canonical.unwrap()
    };
    assert_eq!(
        canonical(r#"{"a":"é","b":[1]}"#),
        canonical(r#"{ "b": [1], "a": "\u00e9" }"#)
    );
}

#[test]
fn a_view_keeps_attachments_and_a_stub_is_only_text() {
    let image = json!({"type": "image"});
    let reference = json!({"type": "tool_reference", "tool_name": "t"});
    let text = |text| json!({"type": "text", "text": text});
    let content = json!([image, image, text("a"), reference, text("b"), image]);
    assert_eq!(
        anthropic_content(content.clone(), Text("v")),
        json!([image, image, text("v"), reference, image])
    );
    assert_eq!(
        anthropic_content(content, Everything("s")),
        json!([text("s")])
    );
    assert_eq!(
        anthropic_content(json!([image, reference]), Everything("s")),
        json!([text("s")])
    );
    assert_eq!(
        anthropic_content(json!([]), Everything("s")),
        json!([text("s")])
    );
}

#[test]
fn cache_markers_outlive_their_parts() {
    for marker in ["cache_control", "prompt_cache_breakpoint"] {
        let marked = |text| json!({"type": "text", "text": text, marker: {"type": "ephemeral"}});
        for content in [
            json!([{"type": "text", "text": "a"}, marked("b")]),
            json!([marked("a"), marked("b")]),
            json!([{"type": "image", marker: {"type": "ephemeral"}}]),
        ] {
            assert_eq!(
                anthropic_content(content, Everything("s")),
                json!([marked("s")])
            );
        }
    }
}

#[test]
fn all_other_bytes_stay() {
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let body = |content: &str| {
        format!(
            r#" {{"z" : 123456789012345678901234567890, "a":1.50e+3,"s":"\ud83d \\", "deep":{deep},
            "m\u0065ssages":[ {{"content" : {content} ,"role":"to\u006fl"}} ] }} "#
        )
    };
    let sent = body(r#""lone \ud83d, \"quoted\" \\""#);
    let request = Request::parse(Api::Chat, sent.as_bytes()).unwrap();
    assert_eq!(
        *request.results[0].text,
        *b"lone \xed\xa0\xbd, \"quoted\" \\"
    );
    assert_eq!(
        request.replace([Some(Text("a\n\"b\""))]).unwrap(),
        body(r#""a\n\"b\"""#)
    );
    assert_eq!(request.replace([None]), None);
}

#[test]
fn no_start_of_a_body_is_taken_for_json_and_no_shape_panics() {
    let body = r#"{"messages":[{"role":"tool","content":"é\\"}],"n":[1,true,null]}"#.as_bytes();
    for end in 0..body.len() {
        assert!(Request::parse(Api::Chat, &body[..end]).is_none());
    }
    assert!(Request::parse(Api::Chat, b"{\"messages\":\"raw\nline feed\"}").is_none());

    for api in Api::ALL {
        for odd in ["7", "null", "\"x\"", "[[]]", "[7,{}]", "{}"] {
            let with_odd_members =
                format!(r#"{{"messages":{odd},"input":{odd},"contents":{odd},"tools":{odd}}}"#);
            for body in [odd, &with_odd_members] {
                let request = Request::parse(api, body.as_bytes()).unwrap();
                assert!(request.results.is_empty());
            }
        }
    }
}

#[test]
fn endpoints_are_known_at_any_host() {
    for (path, expected) in [
        (
            "/anthropic/v1/messages/",
            Some((Api::Anthropic, Operation::Generate)),
        ),
        (
            "/v1/messages/count_tokens",
            Some((Api::Anthropic, Operation::Inspect)),
        ),
        (
            "/openai/deployments/d/chat/completions",
            Some((Api::Chat, Operation::Generate)),
        ),
        (
            "/v1/responses/compact",
            Some((Api::Responses, Operation::Inspect)),
        ),
        (
            "/v1beta/models/m%3AstreamGenerateContent",
            Some((Api::Gemini, Operation::Stream)),
        ),
        (
            "/v1beta/interactions",
            Some((Api::Interactions, Operation::Generate)),
        ),
        ("/v1beta/interactions/i/cancel", None),
        ("/v1/threads/t/messages", None),
        ("/v1/messages/batches", None),
    ] {
        let found = Endpoint::at(path).map(|endpoint| (endpoint.api, endpoint.operation));
        assert_eq!(found, expected, "{path}");
    }
}

#[test]
fn a_reference_to_the_models_output_is_an_assistant_turn() {
    let output = json!({"type": "function_call_output", "call_id": "a", "output": "x"});
    for (item, answered) in [
        (json!({"type": "item_reference", "id": "fc_1"}), 1),
        (json!({"id": "msg_1"}), 1),
        (json!({"type": "item_reference", "id": "fco_1"}), 0),
        (
            json!({"id": "msg_1", "role": "user", "content": "go on"}),
            0,
        ),
    ] {
        let body = json!({"input": [output, item]}).to_string();
        let request = Request::parse(Api::Responses, body.as_bytes()).unwrap();
        assert_eq!(request.answered, answered, "{item}");
    }
}

#[test]
fn an_empty_gemini_error_is_no_failure() {
    for (error, failed) in [
        (json!(false), false),
        (json!(""), false),
        (json!(0), false),
        (json!("gone"), true),
    ] {
        let response = json!({"name": "delete", "response": {"error": error, "deleted": ["a"]}});
        let body = json!({"contents": [{"parts": [{"functionResponse": response}]}]}).to_string();
        let request = Request::parse(Api::Gemini, body.as_bytes()).unwrap();
        assert_eq!(request.results[0].failed, failed, "{error}");
    }
}
