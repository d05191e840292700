//! Very large messages.

use serde_json::json;
use toolspool_testkit::process;

use crate::pair::{Pair, bounded, fails_with, text};

const MIB: usize = 1 << 20;

/// Makes a call that the server answers with `count` MiB of text, and returns the call's id.
/// The response has its id last, as the TypeScript SDK writes it.
fn answer_with_mebibytes(pair: &mut Pair, count: usize) -> u64 {
    let id = pair.client.start_call("t", json!({}));
    let server = &mut pair.server;
    server.read();

    let mebibyte = "x".repeat(MIB);
    server.write(r#"{"result":{"content":[{"type":"text","text":""#);
    for _ in 0..count {
        server.write(&mebibyte);
    }
    server.write_line(format!(r#""}}]}},"jsonrpc":"2.0","id":{id}}}"#));
    id
}

#[test]
fn a_result_of_100_mb_works() {
    let mut pair = Pair::new(&[]);
    let id = answer_with_mebibytes(&mut pair, 100);
    let result = pair.client.finish_call(id);
    bounded(&result.whole);

    let last_bytes = json!({"id": result.id(), "offset": 100 * MIB - 3});
    assert_eq!(pair.client.call("read_result", last_bytes).body(), "xxx");
}

#[test]
fn past_the_maximum_only_that_call_fails() {
    let mut pair = Pair::new(&[]);
    let id = answer_with_mebibytes(&mut pair, 340);
    fails_with(&pair.client.response(id), "256 MiB");
    assert!(process::peak_bytes(pair.client.server.id()) < 320 << 20);
    assert_eq!(pair.call("t", &text("still here")).text, "still here");
}

#[test]
fn a_request_past_the_maximum_is_refused() {
    let mut pair = Pair::new(&[]);
    let filler = "x".repeat(256 * MIB);
    let request = format!(r#"{{"method":"tools/call","params":{{"a":"{filler}"}},"id":9}}"#);
    pair.client.write_line(&request);
    fails_with(&pair.client.response(9), "256 MiB");
    pair.passes_to_server(r#"{"id":1,"method":"ping"}"#);
}
