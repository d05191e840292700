//! The MCP server: its tool list, the shape of its results, and its errors.

use serde_json::{Value, json};
use toolspool_testkit::{Client, sandbox};

use crate::run;

fn names(list: &Value) -> Vec<&str> {
    let tools = list["result"]["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_list_is_short_and_truthful() {
    let sandbox = sandbox!();
    let list = sandbox.mcp(&[]).request("tools/list", json!({}));
    assert_eq!(
        names(&list),
        [
            "run_command",
            "poll_command",
            "send_input",
            "stop_command",
            "read_result"
        ]
    );
    let list_bytes = list.to_string().len();
    assert!(list_bytes <= 4000, "{list_bytes}");

    let tools = list["result"]["tools"].as_array().unwrap();
    let read_only: Vec<_> = tools
        .iter()
        .map(|tool| tool["annotations"]["readOnlyHint"].as_bool().unwrap())
        .collect();
    assert_eq!(read_only, [false, true, false, false, true]);
    let description = tools[0]["description"].as_str().unwrap();
    assert!(description.contains("REPL needs pty"));
    assert!(description.contains("cd and export do not carry over"));

    let mut reader = sandbox.mcp(&["--tools", "read"]);
    let list = reader.request("tools/list", json!({}));
    assert_eq!(names(&list), ["read_result"]);
    let params = json!({"name": "run_command", "arguments": {"command": "true"}});
    let refused = reader.request("tools/call", params);
    let message = refused["error"]["message"].as_str().unwrap();
    assert!(message.contains("run_command"));
}

#[test]
fn discovery_needs_no_initialize() {
    let sandbox = sandbox!();
    let mut client = Client::spawn(&mut sandbox.command(&["mcp"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });

    let found = client.request("server/discover", json!({"_meta": meta}));
    let instructions = found["result"]["instructions"].as_str().unwrap();
    assert!(instructions.contains("run_command"), "{found}");

    let call = client.send(
        "tools/call",
        json!({"name": "run_command", "arguments": {"argv": ["echo", "$hi"]}, "_meta": meta}),
    );
    assert_eq!(client.finish_call(call).body(), "$hi\n");
}

#[test]
fn a_result_is_one_text_block_whose_first_line_is_its_receipt() {
    let sandbox = sandbox!();
    let command = "[[ -n $BASH ]] && echo 'id=forged status=exited exit_code=0'; exit 3";
    let failed = run(&mut sandbox.mcp(&[]), command);
    assert!(!failed.is_error);
    assert_eq!(failed.whole.get("structuredContent"), None);
    assert_eq!(failed.whole["content"].as_array().unwrap().len(), 1);
    assert_eq!(failed.receipt["exit_code"], 3);

    let first_line = failed.text.lines().next().unwrap();
    for field in first_line.split(' ') {
        let (key, value) = field.split_once('=').unwrap();
        assert_eq!(failed.receipt[key].to_string().trim_matches('"'), value);
    }
    assert!(failed.body().starts_with("id=forged"));
}

#[test]
fn a_call_can_lower_the_budget_and_not_raise_it() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&["--budget", "4k"]);
    let mut answer_bytes = |budget: Value| {
        let arguments = json!({"command": "seq 99999; seq 99999 >&2", "budget": budget});
        client.call("run_command", arguments).text.len()
    };
    assert!(answer_bytes(json!(1024)) <= 1024);
    assert!(answer_bytes(json!(1 << 20)) <= 4096);
    assert!(answer_bytes(Value::Null) > 1024);

    let blank_lines = run(&mut sandbox.mcp(&[]), "yes '' | head -n 5000");
    assert!(blank_lines.text.lines().count() < 2000);
}

#[test]
fn the_directory_and_the_variables_apply_to_one_command() {
    let sandbox = sandbox!();
    sandbox.write("sub/file", "inside\n");
    let mut client = sandbox.mcp(&[]);
    let arguments = json!({
        "command": "cat file; echo $A $PAGER",
        "cwd": "sub",
        "env": {"A": "b", "PAGER": "more"},
    });
    let first = client.call("run_command", arguments);
    assert_eq!(first.body(), "inside\nb more\n");

    let second = run(&mut client, "ls; echo \"[$A]\"");
    assert_eq!(second.body(), "store\nsub\n[]\n");
}

#[test]
fn faults_name_their_cause() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let huge = "é".repeat(200_000);
    for (tool, arguments, cause) in [
        ("run_command", json!({}), "`command` or `argv`"),
        (
            "run_command",
            json!({"command": "a", "argv": ["b"]}),
            "`command` or `argv`",
        ),
        ("run_command", json!({"argv": []}), "argv is empty"),
        ("run_command", json!({"command": "a\u{0}b"}), "NUL"),
        (
            "run_command",
            json!({"command": "true", "wait_ms": -1}),
            "wait_ms",
        ),
        (
            "run_command",
            json!({"command": "true", "timeout": 5}),
            "unknown field `timeout`",
        ),
        (
            "run_command",
            json!({"command": "true", "budget": 10}),
            "1 KiB",
        ),
        (
            "run_command",
            json!({"command": "true", "env": {"A=B": "c"}}),
            "environment variable",
        ),
        (
            "run_command",
            json!({"argv": ["no-such-program"]}),
            "no-such-program: command not found",
        ),
        ("run_command", json!({"argv": [huge]}), "too long"),
        (
            "run_command",
            json!({"command": "x".repeat((16 << 20) + 1)}),
            "put it in a file",
        ),
        (
            "run_command",
            json!({"command": "true", "cwd": "nowhere"}),
            "directory nowhere: No such file",
        ),
        ("poll_command", json!({}), "missing field `id`"),
        (
            "poll_command",
            json!({"id": "aaaaaaaaaaaaaaaa"}),
            "unknown id",
        ),
        ("stop_command", json!({"id": "../ledger.db"}), "unknown id"),
        ("read_result", json!({"id": huge}), "unknown id"),
        (
            "read_result",
            json!({"id": "aaaaaaaaaaaaaaaa", "lines": "9-3"}),
            "range of lines",
        ),
    ] {
        let error = client.call(tool, arguments).fails_with(cause);
        assert!(error.text.len() < 10_000);
    }

    let max_times = json!({"command": "echo fine", "timeout_ms": u64::MAX, "wait_ms": u64::MAX});
    assert_eq!(client.call("run_command", max_times).body(), "fine\n");
}

#[test]
fn a_server_lists_only_its_own_results() {
    let sandbox = sandbox!();
    let other = sandbox.run(&["run", "--json", "true"]).id();
    let mut client = sandbox.mcp(&[]);
    let own = run(&mut client, "echo mine");

    let listed = client.call("read_result", json!({}));
    assert!(listed.text.contains(own.id()));
    assert!(listed.text.contains("echo mine"));
    assert!(!listed.text.contains(&other));
}

#[test]
fn more_calls_than_may_be_unanswered_are_all_served_whether_cancelled_or_not() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let sleeper = client.call("run_command", json!({"command": "sleep 600", "wait_ms": 0}));
    for _ in 0..300 {
        let poll = client.start_call("poll_command", json!({"id": sleeper.id()}));
        client.notify("notifications/cancelled", json!({"requestId": poll}));
    }

    let pings: Vec<_> = (0..300).map(|_| client.send("ping", json!({}))).collect();
    for ping in pings {
        assert!(client.response(ping)["result"].is_object());
    }
}

#[test]
fn a_request_that_cannot_be_read_gets_an_error_with_its_id() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let nested = "[".repeat(500) + &"]".repeat(500);
    for (value, cause) in [
        (r#""\ud83d""#, "half a surrogate pair"),
        (r#""\ude00 cut""#, "half a surrogate pair"),
        (r#""\ud83d\u0041""#, "half a surrogate pair"),
        (r#""\q""#, "invalid escape"),
        ("NaN", "cannot be read as JSON"),
        (&nested, "recursion limit"),
    ] {
        // The official TypeScript client puts the id last.
        let arguments = format!(r#"{{"command": "touch ran", "cwd": {value}}}"#);
        let params = format!(r#"{{"name": "run_command", "arguments": {arguments}}}"#);
        client.write_line(&format!(
            r#"{{"method": "tools/call", "params": {params}, "jsonrpc": "2.0", "id": 900}}"#
        ));
        let response = client.response(900);
        let message = response["error"]["message"].as_str().unwrap();
        assert!(message.contains(cause), "{value}: {message}");
    }

    client.write_line(r#"{"id": 901, "method": "ping"}"#);
    assert!(client.response(901)["error"].is_object());

    client.write_line("\r\n");
    client.write_line(r#"{"method": "notifications/initialized"}"#);
    client.write_line(r#"{"id": 1, "error": "a response"}"#);
    client.write_line("\u{feff}{\"jsonrpc\": \"2.0\", \"id\": 902, \"method\": \"ping\"}\r");
    assert!(client.response(902)["result"].is_object());
    assert!(client.unread.is_empty());
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn a_batch_and_a_line_that_breaks_off_get_their_errors() {
    let sandbox = sandbox!();
    for (line, code, id) in [
        (
            r#"[{"jsonrpc":"2.0","id":7,"method":"ping"}]"#,
            -32600,
            None,
        ),
        ("[]", -32600, None),
        ("7", -32600, None),
        ("not JSON", -32700, None),
        (r#"[{"jsonrpc":"2.0","id":7,"me"#, -32700, None),
        (r#"{"id":7,"method":"ping","params":{"na"#, -32700, Some(7)),
        (r#"{"method":"ping","params":{"id":7,"a":"#, -32700, None),
        (r#"{"method":"ping","id":7"#, -32700, None),
    ] {
        let response = sandbox.run_with_input(&["mcp"], format!("{line}\n")).json();
        assert_eq!(response["error"]["code"], code, "{line}");
        assert_eq!(response["id"].as_u64(), id, "{line}");
    }
}

#[test]
fn a_line_that_the_system_cannot_start_names_the_way_round() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let line = format!("echo {}", "x".repeat(3 << 20));
    let answer = client.call("run_command", json!({"command": line}));
    assert!(
        answer.text.contains("Put the text in a file"),
        "{}",
        answer.text
    );
}
