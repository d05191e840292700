//! `wrap --url`.

use serde_json::{Value, json};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::{Client, Sandbox, sandbox};

use crate::pair::{bounded, fails_with, log, parse, response, text};
use crate::web::{Visit, Web};

fn start() -> (Client, Web, Sandbox) {
    let (web, sandbox) = (Web::new(), sandbox!());
    (
        Client::spawn(&mut sandbox.command(&["wrap", "--url", &web.url()])),
        web,
        sandbox,
    )
}

/// Goes through `initialize`, and returns the request for the server's own stream.
fn shake_hands(client: &mut Client, web: &Web) -> Visit {
    let id = client.send("initialize", json!({"protocolVersion": "2025-11-25"}));
    client.notify("notifications/initialized", json!({}));
    let agreed = response(id, &json!({"protocolVersion": "2025-06-18"}));
    web.next()
        .respond("200 OK\nmcp-session-id: s1", &agreed.to_string());
    assert_eq!(client.response(id), agreed);
    in_session(web.next(), "POST /mcp").respond("202 Accepted", "");
    in_session(web.next(), "GET /mcp")
}

#[track_caller]
fn in_session(visit: Visit, target: &str) -> Visit {
    let seen = (
        visit.target.as_str(),
        visit.header("mcp-session-id"),
        visit.header("mcp-protocol-version"),
    );
    assert_eq!(seen, (target, Some("s1"), Some("2025-06-18")));
    visit
}

fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    params
}

#[test]
fn a_session_from_start_to_end() {
    let (mut client, web, sandbox) = start();
    let changed = r#"{"jsonrpc":"2.0", "method":"notifications/tools/list_changed"}"#;
    let _own = shake_hands(&mut client, &web).stream(&format!(": hello\n\ndata: {changed}\n\n"));
    assert_eq!(client.read_line().unwrap(), format!("{changed}\n"));

    let slow = client.start_call("slow", json!({}));
    let mut stream = in_session(web.next(), "POST /mcp")
        .stream("data: {\"id\":\"q\",\r\ndata: \"method\":\"roots/list\"}\r\n\r\n");
    assert_eq!(
        client.read_line().unwrap(),
        "{\"id\":\"q\", \"method\":\"roots/list\"}\n"
    );
    client.write_line(r#"{ "id":"q", "result":{"n":1.0} }"#);
    assert_eq!(
        web.next().respond("202 Accepted", "").body,
        r#"{ "id":"q", "result":{"n":1.0} }"#
    );

    let quick = client.start_call("quick", json!({}));
    web.next().respond(
        "200 OK",
        &format!("{:#}\n", response(quick, &text("first"))),
    );
    assert_eq!(client.finish_call(quick).text, "first");
    stream.write(&format!(
        "event: message\ndata: {}\n\n",
        response(slow, &text(&log(2000)))
    ));
    let result = client.finish_call(slow);
    assert_eq!(
        sandbox.original(bounded(&result.whole).as_str().unwrap()),
        log(2000).as_bytes()
    );
    assert_eq!(
        client
            .call("read_result", json!({"id": result.id(), "lines": "1"}))
            .body(),
        log(1)
    );

    client.server.stdin.take();
    in_session(web.next(), "DELETE /mcp").respond("200 OK", "");
    assert_eq!(
        (client.read_line(), client.server.wait().unwrap().code()),
        (None, Some(0))
    );
}

#[test]
fn a_broken_stream_is_resumed_if_it_can_be() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let id = client.start_call("t", json!({}));
    web.next()
        .stream("id: e1\nretry: 1\ndata:\n\ndata: {\"half");
    let resumed = in_session(web.next(), "GET /mcp");
    assert_eq!(resumed.header("last-event-id"), Some("e1"));
    resumed.stream(&format!("data: {}\n\n", response(id, &text("late"))));
    assert_eq!(client.finish_call(id).text, "late");

    let id = client.start_call("t", json!({}));
    web.next().stream("");
    fails_with(&client.response(id), "before it answered");
    process::signal(client.server.id(), Signal::TERM);
    in_session(web.next(), "DELETE /mcp");
}

#[test]
fn a_batch_and_a_cancellation_of_an_old_revision() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    client.write_line(r#"[{"id":"a","method":"tools/call"},{"id":"b","method":"ping"}]"#);
    web.next().json(&json!([response("a", &text(&log(2000)))]));
    bounded(&parse(&client.read_line().unwrap())[0]["result"]);
    fails_with(
        &client.next_where(|message| message["id"] == "b"),
        "before it answered",
    );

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
    let properties = json!({"a": header("A"), "in": {"properties": {"b": header("B")}}, "c": header("C"), "d": header("D")});
    web.next().json(&response(
        id,
        &json!({"tools": [{"name": "é", "inputSchema": {"properties": properties}}]}),
    ));
    assert_eq!(
        client.response(id)["result"]["tools"][1]["name"],
        "read_result"
    );

    let id = client.send(
        "tools/call",
        stateless(
            json!({"name": "é", "arguments": {"a": "x\r\ny: z", "in": {"b": 42}, "c": null}}),
        ),
    );
    let call = web.next();
    let names = [
        "protocol-version",
        "method",
        "name",
        "param-a",
        "param-b",
        "param-c",
        "param-d",
    ];
    assert_eq!(
        names.map(|name| call.header(&format!("mcp-{name}")).unwrap_or("-")),
        [
            "2026-07-28",
            "tools/call",
            "=?base64?w6k=?=",
            "=?base64?eA0KeTogeg==?=",
            "42",
            "-",
            "-"
        ]
    );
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
    web.next().respond(
        "400 Bad Request",
        &format!("{:#}", json!({"id": null, "error": error})),
    );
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
fn a_body_past_the_limit_fails_its_call_alone() {
    let ((mut client, web, _sandbox), mebibyte) = (start(), "x".repeat(1 << 20));
    for head in ["200 OK", "200 OK\ncontent-type: text/event-stream"] {
        let id = client.start_call("t", json!({}));
        let mut visit = web.next().respond(head, "data: ");
        (0..257).for_each(|_| visit.write(&mebibyte));
        visit.write("\n\n");
        fails_with(&client.response(id), "256 MiB");
    }
}

#[test]
fn the_end_of_the_session_or_the_server_ends_the_wrapper() {
    let (mut client, web, _sandbox) = start();
    shake_hands(&mut client, &web).respond("405 Method Not Allowed", "");
    let id = client.start_call("t", json!({}));
    web.next().respond("404 Not Found", "");
    fails_with(&client.response(id), "ended the session");
    assert!(process::ends(client.server.id()));

    let (mut client, web, _sandbox) = start();
    let own = shake_hands(&mut client, &web).stream("retry: 1\n\n");
    let id = client.start_call("t", json!({}));
    let _call = web.next();
    drop((web, own));
    fails_with(&client.response(id), "refused");
    assert_eq!(
        (client.read_line(), client.server.wait().unwrap().code()),
        (None, Some(1))
    );
}

#[test]
fn secrets_reach_the_server_and_nothing_else() {
    let (web, other, sandbox) = (Web::new(), Web::new(), sandbox!());
    sandbox.write("headers", "\u{feff}# mine\r\n\r\nX-File: hunter2\r\n");
    let url = web.url() + "?key=hunter2";
    let mut wrap = sandbox.command(&[
        "wrap",
        "--url",
        &url,
        "-H",
        "@headers",
        "-H",
        "X-Flag: 1",
        "--header-env",
        "X-Env=KEY",
    ]);
    let mut client = Client::spawn(wrap.env("KEY", "Bearer hunter2"));

    let id = client.start_call("t", json!({}));
    web.next()
        .respond("307 Temporary Redirect\nlocation: /mcp/", "");
    let visit = web.next();
    assert_eq!(
        ["x-file", "x-flag", "x-env"].map(|name| visit.header(name).unwrap()),
        ["hunter2", "1", "Bearer hunter2"]
    );
    visit.json(&response(id, &text(&log(2000))));
    bounded(&client.finish_call(id).whole);
    assert_eq!(sandbox.script("grep -r hunter2 store").code, Some(1));

    let id = client.start_call("t", json!({}));
    web.next().respond(
        &format!("307 Temporary Redirect\nlocation: {}", other.url()),
        "",
    );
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
    for (params, offered) in [(stateless(json!({})), 1), (json!({}), tools.len())] {
        let id = client.send("tools/list", params);
        web.next()
            .json(&response(id, &json!({"tools": tools, "nextCursor": "2"})));
        assert_eq!(
            client.response(id)["result"]["tools"],
            json!(tools[..offered])
        );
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
