//! `wrap --url`, which relays a server that speaks HTTP.

use serde_json::{Value, json};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Client, Sandbox, sandbox, wait};

use crate::pair::{bounded, fails_with, log, parse, response, text};
use crate::web::{Exchange, Web};

/// Starts a wrapper in front of a new server. The caller must hold the sandbox until it is done.
fn start() -> (Client, Web, Sandbox) {
    let web = Web::new();
    let sandbox = sandbox!();
    let client = Client::spawn(&mut sandbox.command(&["wrap", "--url", &web.url()]));
    (client, web, sandbox)
}

/// Goes through `initialize`, and returns the request for the server's own stream.
fn shake_hands(client: &mut Client, web: &Web) -> Exchange {
    let id = client.send("initialize", json!({"protocolVersion": "2025-11-25"}));
    client.notify("notifications/initialized", json!({}));

    let agreed = response(id, &json!({"protocolVersion": "2025-06-18"}));
    web.next()
        .respond("200 OK\nmcp-session-id: s1", &agreed.to_string());
    assert_eq!(client.response(id), agreed);

    next_in_session(web, "POST /mcp").respond("202 Accepted", "");
    next_in_session(web, "GET /mcp")
}

/// Returns the next request, which must have this target and the headers of the agreed session.
#[track_caller]
fn next_in_session(web: &Web, target: &str) -> Exchange {
    let exchange = web.next();
    assert_eq!(exchange.target, target);
    assert_eq!(exchange.header("mcp-session-id"), Some("s1"));
    assert_eq!(exchange.header("mcp-protocol-version"), Some("2025-06-18"));
    exchange
}

/// Returns the server-sent event that carries `message`.
fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

/// Marks a request as one of the revision that has no sessions.
fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    params
}

#[test]
fn a_session_from_start_to_end() {
    let (mut client, web, sandbox) = start();
    let changed = r#"{"jsonrpc":"2.0", "method":"notifications/tools/list_changed"}"#;
    let events = format!(": hello\n\ndata: {changed}\n\n");
    let _server_stream = shake_hands(&mut client, &web).stream(&events);
    assert_eq!(client.read_line().unwrap(), format!("{changed}\n"));

    // During a call, the server asks the client a question, in an event of two lines.
    let slow = client.start_call("slow", json!({}));
    let question = "data: {\"id\":\"q\",\r\ndata: \"method\":\"roots/list\"}\r\n\r\n";
    let mut slow_stream = next_in_session(&web, "POST /mcp").stream(question);
    let received = client.read_line().unwrap();
    assert_eq!(received, "{\"id\":\"q\", \"method\":\"roots/list\"}\n");
    let answer = r#"{ "id":"q", "result":{"n":1.0} }"#;
    client.write_line(answer);
    assert_eq!(web.next().respond("202 Accepted", "").body, answer);

    // A second call overtakes the first.
    let quick = client.start_call("quick", json!({}));
    let pretty = format!("{:#}\n", response(quick, &text("first")));
    web.next().respond("200 OK", &pretty);
    assert_eq!(client.finish_call(quick).text, "first");

    let large = event(&response(slow, &text(&log(2000))));
    slow_stream.write(&format!("event: message\n{large}"));
    let result = client.finish_call(slow);
    let id = bounded(&result.whole).as_str().unwrap();
    assert_eq!(sandbox.original(id), log(2000).as_bytes());
    let first_line = client.call("read_result", json!({"id": id, "lines": "1"}));
    assert_eq!(first_line.body(), log(1));

    client.server.stdin = None;
    next_in_session(&web, "DELETE /mcp").respond("200 OK", "");
    assert_eq!(client.read_line(), None);
    assert_eq!(wait::for_exit(&mut client.server).code(), Some(0));
}

#[test]
fn a_broken_stream_is_resumed_if_it_can_be() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let id = client.start_call("t", json!({}));
    web.next()
        .stream("id: e1\nretry: 1\ndata:\n\ndata: {\"half");
    let resumed = next_in_session(&web, "GET /mcp");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    resumed.stream(&event(&response(id, &text("late"))));
    assert_eq!(client.finish_call(id).text, "late");

    let id = client.start_call("t", json!({}));
    web.next().stream("");
    fails_with(&client.response(id), "before it answered");
    process::signal(client.server.id(), Signal::TERM);
    next_in_session(&web, "DELETE /mcp");
}

#[test]
fn a_batch_and_a_cancellation_of_an_old_revision() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    client.write_line(r#"[{"id":"a","method":"tools/call"},{"id":"b","method":"ping"}]"#);
    web.next().json(&json!([response("a", &text(&log(2000)))]));
    let batch = parse(&client.read_line().unwrap());
    bounded(&batch[0]["result"]);
    let unanswered = client.next_where(|message| message["id"] == "b");
    fails_with(&unanswered, "before it answered");

    let id = client.start_call("t", json!({}));
    let call = web.next().stream("");
    client.notify("notifications/cancelled", json!({"requestId": id}));
    assert!(web.next().body.contains("notifications/cancelled"));
    call.await_hang_up();
}

#[test]
fn a_stateless_request_has_its_headers_and_is_cancelled_by_hanging_up() {
    let (mut client, web, _sandbox) = start();
    let id = client.send("tools/list", stateless(json!({})));
    let header = |name| json!({"x-mcp-header": name});
    let properties = json!({
        "a": header("A"),
        "in": {"properties": {"b": header("B")}},
        "c": header("C"),
        "d": header("D"),
    });
    let list = json!({"tools": [{"name": "é", "inputSchema": {"properties": properties}}]});
    web.next().json(&response(id, &list));
    let listed = client.response(id);
    assert_eq!(listed["result"]["tools"][1]["name"], "read_result");

    let params = json!({"name": "é", "arguments": {"a": "x\r\ny: z", "in": {"b": 42}, "c": null}});
    let id = client.send("tools/call", stateless(params));
    let call = web.next();
    assert_eq!(call.header("mcp-protocol-version"), Some("2026-07-28"));
    assert_eq!(call.header("mcp-method"), Some("tools/call"));
    assert_eq!(call.header("mcp-name"), Some("=?base64?w6k=?="));
    assert_eq!(call.header("mcp-param-a"), Some("=?base64?eA0KeTogeg==?="));
    assert_eq!(call.header("mcp-param-b"), Some("42"));
    assert_eq!(call.header("mcp-param-c"), None);
    assert_eq!(call.header("mcp-param-d"), None);

    client.notify("notifications/cancelled", json!({"requestId": id}));
    call.await_hang_up();

    client.send("tasks/get", stateless(json!({"taskId": "t1"})));
    assert_eq!(web.next().header("mcp-name"), Some("t1"));
}

#[test]
fn an_http_error_fails_its_call_alone() {
    let (mut client, web, _sandbox) = start();
    let id = client.send("server/discover", stateless(json!({})));
    let error = json!({"code": -32000, "message": "no session"});
    let body = format!("{:#}", json!({"id": null, "error": error}));
    web.next().respond("400 Bad Request", &body);
    assert_eq!(client.response(id)["error"], error);

    for (head, words) in [
        ("401 Unauthorized", "--header-env"),
        ("404 Not Found", "404"),
        ("200 OK", "<html>"),
    ] {
        let id = client.send("ping", json!({}));
        web.next().respond(head, "<html>");
        fails_with(&client.response(id), words);
    }
}

#[test]
fn a_body_past_the_maximum_fails_its_call_alone() {
    let (mut client, web, _sandbox) = start();
    let mebibyte = "x".repeat(1 << 20);
    for head in ["200 OK", "200 OK\ncontent-type: text/event-stream"] {
        let id = client.start_call("t", json!({}));
        let mut exchange = web.next().respond(head, "data: ");
        for _ in 0..257 {
            exchange.write(&mebibyte);
        }
        exchange.write("\n\n");
        fails_with(&client.response(id), "256 MiB");
    }
}

/// Plays the server's part in the handshake that starts the session `s2`.
fn renew_session(web: &Web) {
    let initialize = web.next();
    assert_eq!(initialize.header("mcp-session-id"), None);
    let request = parse(&initialize.body);
    assert_eq!(request["method"], "initialize");
    assert_eq!(request["params"]["protocolVersion"], "2025-11-25");
    let agreed = json!({"protocolVersion": "2025-06-18"});
    let answer = event(&response(request["id"].clone(), &agreed));
    let head = "200 OK\nmcp-session-id: s2\ncontent-type: text/event-stream";
    let _left_open = initialize.respond(head, &answer);

    let initialized = next_in_new_session(web).respond("202 Accepted", "");
    assert!(initialized.body.contains("notifications/initialized"));
    drop(initialized);
    let stream = next_in_new_session(web).respond("405 Method Not Allowed", "");
    assert_eq!(stream.target, "GET /mcp");
}

#[track_caller]
fn next_in_new_session(web: &Web) -> Exchange {
    let exchange = web.next();
    assert_eq!(exchange.header("mcp-session-id"), Some("s2"));
    assert_eq!(exchange.header("mcp-protocol-version"), Some("2025-06-18"));
    exchange
}

#[test]
fn calls_that_meet_an_ended_session_go_through_one_new_session() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let ids = [(); 2].map(|()| client.start_call("t", json!({})));
    for exchange in [web.next(), web.next()] {
        exchange.respond("404 Not Found", "");
    }

    renew_session(&web);
    for _ in ids {
        let again = next_in_new_session(&web);
        let id = parse(&again.body)["id"].take();
        again.json(&response(id, &text("done")));
    }
    // The client sees nothing of the second handshake.
    for _ in ids {
        assert_eq!(parse(&client.read_line().unwrap())["result"], text("done"));
    }
}

#[test]
fn a_session_that_cannot_be_renewed_fails_one_call_at_a_time() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let id = client.start_call("t", json!({}));
    web.next().respond("404 Not Found", "");
    web.next().respond("503 Service Unavailable", "");
    fails_with(&client.response(id), "503");

    let id = client.start_call("t", json!({}));
    next_in_session(&web, "POST /mcp").respond("404 Not Found", "");
    renew_session(&web);
    next_in_new_session(&web).respond("404 Not Found", "");
    fails_with(&client.response(id), "ended the session");
}

#[test]
fn a_call_that_may_have_run_is_not_sent_to_a_new_session() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let id = client.start_call("t", json!({}));
    web.next().stream("retry: 1\nid: 1\ndata:\n\n");
    next_in_session(&web, "GET /mcp").respond("404 Not Found", "");
    fails_with(&client.response(id), "ended the session");
}

#[test]
fn the_end_of_the_server_ends_the_wrapper() {
    let (mut client, web, _sandbox) = start();
    let server_stream = shake_hands(&mut client, &web).stream("retry: 1\n\n");
    let id = client.start_call("t", json!({}));
    let _call = web.next();
    drop(web);
    drop(server_stream);
    fails_with(&client.response(id), "refused");
    assert_eq!(client.read_line(), None);
    assert_eq!(wait::for_exit(&mut client.server).code(), Some(1));
}

#[test]
fn secrets_reach_the_server_and_nothing_else() {
    let web = Web::new();
    let other = Web::new();
    let sandbox = sandbox!();
    sandbox.write("headers", "\u{feff}# mine\r\n\r\nX-File: hunter2\r\n");
    let url = web.url() + "?key=hunter2";
    let mut wrap = sandbox.command(&["wrap", "--url", &url]);
    wrap.args(["-H", "@headers", "-H", "X-Flag: 1"]);
    wrap.args(["--header-env", "X-Env=KEY"]);
    let mut client = Client::spawn(wrap.env("KEY", "Bearer hunter2"));

    // A redirect within the server is followed, with the secrets.
    let id = client.start_call("t", json!({}));
    web.next()
        .respond("307 Temporary Redirect\nlocation: /mcp/", "");
    let redirected = web.next();
    assert_eq!(redirected.header("x-file"), Some("hunter2"));
    assert_eq!(redirected.header("x-flag"), Some("1"));
    assert_eq!(redirected.header("x-env"), Some("Bearer hunter2"));
    redirected.json(&response(id, &text(&log(2000))));
    bounded(&client.finish_call(id).whole);
    assert_eq!(sandbox.script("grep -r hunter2 store").code, Some(1));

    // A redirect to another server is not followed.
    let id = client.start_call("t", json!({}));
    let redirect = format!("307 Temporary Redirect\nlocation: {}", other.url());
    web.next().respond(&redirect, "");
    let refused = client.response(id);
    fails_with(&refused, "307");
    assert!(!refused.to_string().contains("hunter2"));
}

#[test]
fn a_tool_that_marks_a_header_wrongly_is_left_out() {
    let (mut client, web, _sandbox) = start();
    let mark = |kind, name| json!({"type": kind, "x-mcp-header": name});
    let tools = [
        json!({"a": mark("string", "A"), "x-mcp-header": {"type": "string"}}),
        json!({"a": mark("string", "")}),
        json!({"a": mark("string", "A b")}),
        json!({"a": mark("object", "A")}),
        json!({"a": mark("string", "A"), "b": mark("string", "a")}),
        json!({"a": {"items": mark("string", "A")}}),
    ]
    .map(|properties| json!({"name": "t", "inputSchema": {"properties": properties}}));

    // Only the first tool is valid. The marks mean nothing to an older revision, which gets every tool.
    for (params, offered) in [(stateless(json!({})), 1), (json!({}), tools.len())] {
        let id = client.send("tools/list", params);
        web.next()
            .json(&response(id, &json!({"tools": tools, "nextCursor": "2"})));
        let listed = client.response(id);
        assert_eq!(listed["result"]["tools"], json!(tools[..offered]));
    }
}

#[test]
fn an_id_may_be_used_again_at_once() {
    let (mut client, web, _sandbox) = start();
    for _ in 0..200 {
        client.write_line(r#"{"id":1,"method":"ping"}"#);
        web.next().json(&response(1, &json!({})));
        assert_eq!(client.response(1)["result"], json!({}));
    }
}
