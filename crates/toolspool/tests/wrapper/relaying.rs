//! A message that needs no bounding is relayed byte for byte.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde_json::json;
use toolspool_testkit::{Timed, sandbox, wait};

use crate::pair::{Pair, bounded, log, parse, response, text};

#[test]
fn odd_messages_pass_in_both_directions() {
    let mut pair = Pair::new(&[]);
    let deep = format!(
        r#"{{"method":"deep","params":{}{}}}"#,
        "[".repeat(20_000),
        "]".repeat(20_000)
    );
    for line in [
        r#"{ "id" : "é\u0031", "jsonrpc":"2.0", "method":"who/knows", "z":1.0, "a":123456789012345678901234567890 }"#,
        r#"{"jsonrpc":"2.0","id":7,"method":"sampling/createMessage","params":{"text":"\ud83d"}}"#,
        r#"{"jsonrpc":"2.0","id":7,"result":{"a":1,"a":2,"n":NaN}}"#,
        "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{\"progressToken\":1,\"progress\":1e0}}\r",
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"no"}}"#,
        r#"[ {"jsonrpc":"2.0","id":1,"method":"ping"} , 5 ]"#,
        "Server listening {",
        "",
        &deep,
    ] {
        pair.passes_to_server(line);
        pair.passes_to_client(line);
    }
}

#[test]
fn both_handshakes_are_the_servers_to_answer() {
    let mut pair = Pair::new(&[]);
    pair.passes_to_server(r#"{"jsonrpc":"2.0","id":0,"method":"server/discover","params":{}}"#);
    pair.passes_to_client(
        r#"{"jsonrpc":"2.0","id":0,"error":{"code":-32601,"message":"Method not found"}}"#,
    );
    pair.passes_to_server(
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}"#,
    );
    pair.passes_to_client(
        r#"{"result":{"protocolVersion":"2024-11-05","capabilities":{}},"jsonrpc":"2.0","id":1}"#,
    );
}

#[test]
fn large_things_that_are_no_tool_text_pass() {
    let mut pair = Pair::new(&[]);
    let large = log(2000);
    for (method, result) in [
        (
            "resources/read",
            json!({"contents": [{"uri": "a:b", "text": large}]}),
        ),
        ("x/unknown", text(&large)),
        (
            "tools/call",
            json!({"content": [{"type": "audio", "data": large}], "extra": large}),
        ),
        (
            "tools/call",
            json!({"resultType": "input_required", "requestState": large}),
        ),
        (
            "tools/call",
            json!({"content": [], "structuredContent": {"small": true}}),
        ),
    ] {
        let request = json!({"id": 1, "method": method, "params": {"name": "t"}});
        pair.passes_to_server(&request.to_string());
        pair.passes_to_client(&response(1, &result).to_string());
    }
}

#[test]
fn ids_are_told_apart_by_type_and_direction() {
    let mut pair = Pair::new(&[]);
    let large = text(&log(2000));
    pair.passes_to_server(r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#);
    pair.passes_to_server(r#"{"id":"\u0031","method":"x/unknown"}"#);
    pair.passes_to_client(r#"{"id":1,"method":"roots/list"}"#);
    pair.passes_to_server(r#"{"id":1,"result":{"roots":[]}}"#);
    pair.passes_to_client(&response("1", &large).to_string());

    // Only this response answers the tool call, since 1.0 is the same number as 1.
    let line = pair.relay_to_client(format!(r#"{{"result": {large}, "x":1.50, "id":1.0}}"#));
    assert!(line.ends_with(", \"x\":1.50, \"id\":1.0}\n"));
    bounded(&parse(&line)["result"]);
}

#[test]
fn a_result_that_comes_after_its_cancellation_is_bounded_too() {
    let mut pair = Pair::new(&[]);
    pair.passes_to_server(r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#);
    pair.passes_to_server(r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#);

    let late = response(1, &text(&log(2000)));
    let received = parse(&pair.relay_to_client(late.to_string()));
    bounded(&received["result"]);
}

#[test]
fn a_batch_is_bounded_item_by_item_and_answered_as_one() {
    let mut pair = Pair::new(&[]);
    let stored = pair.call("t", &text(&log(2000)));
    let call = |id, name| {
        let params = json!({"name": name, "arguments": {"id": stored.id(), "lines": "7"}});
        json!({"id": id, "method": "tools/call", "params": params})
    };

    // The wrapper answers `read_result` itself, and sends the server a ping in its place.
    let calls = json!([call("a", "t"), call("b", "read_result"), call("c", "t")]);
    pair.client.write_line(&calls.to_string());
    let relayed = json!([call("a", "t"), {"id": "b", "method": "ping"}, call("c", "t")]);
    assert_eq!(pair.server.read(), relayed);

    let small = r#"{ "id":"c", "result":{"content":[], "n":1.0} }"#;
    let large = response("a", &text(&log(2000)));
    let pong = response("b", &json!({}));
    let line = pair.relay_to_client(format!("[{small},{large},{pong}]"));
    assert!(line.contains(small));

    let batch = parse(&line);
    bounded(&batch[1]["result"]);
    let page = batch[2]["result"]["content"][0]["text"].as_str().unwrap();
    assert!(page.contains("step 000007"));
}

#[test]
fn stderr_and_the_environment_pass() {
    let ran = sandbox!()
        .script(r#"WORD=hello "$TOOLSPOOL" wrap -- sh -c 'printf "%s\377" "$WORD" >&2'"#)
        .ok();
    assert_eq!(ran.stdout, "");
    assert_eq!(ran.stderr, "hello\u{fffd}");
}

#[test]
fn a_socket_that_does_not_block_works_like_a_pipe() {
    let sandbox = sandbox!();
    let (near, far) = UnixStream::pair().unwrap();
    let mut near = Timed::new("the wrapper's socket", near);
    far.set_nonblocking(true).unwrap();
    let clone_far = || OwnedFd::from(far.try_clone().unwrap());
    let server = "head -c 3000000 /dev/zero; echo; exec head -1";
    let mut wrap = sandbox
        .command(&["wrap", "--", "sh", "-c", server])
        .stdin(clone_far())
        .stdout(clone_far())
        .spawn()
        .unwrap();
    drop(far);

    near.read_exact(&mut vec![0; 3_000_001]).unwrap();
    near.write_all(b"{}\n").unwrap();
    assert_eq!(std::io::read_to_string(near).unwrap(), "{}\n");
    assert!(wait::for_exit(&mut wrap).success());
}
