//! Very large messages.

use serde_json::json;
use toolspool_testkit::process;

use crate::pair::{Pair, bounded, fails_with, text};

const MIB: usize = 1 << 20;

/// The server's response, with the id last as the TypeScript SDK writes it.
fn answer_with_mebibytes(pair: &mut Pair, count: usize) -> u64 {
    let (id, mebibyte) = (pair.client.start_call("t", json!({})), "x".repeat(MIB));
    pair.server.read();
    pair.server
        .write(r#"{"result":{"content":[{"type":"text","text":""#);
    (0..count).for_each(|_| pair.server.write(&mebibyte));
    pair.server
        .write_line(format!(r#""}}]}},"jsonrpc":"2.0","id":{id}}}"#));
    id
}

#[test]
fn a_result_of_100_mb_works() {
    let mut pair = Pair::new(&[]);
    let id = answer_with_mebibytes(&mut pair, 100);
    let result = pair.client.finish_call(id);
    bounded(&result.whole);
    assert_eq!(
        pair.client
            .call(
                "read_result",
                json!({"id": result.id(), "offset": 100 * MIB - 3})
            )
            .body(),
        "xxx"
    );
}

#[test]
fn past_the_limit_only_that_call_fails() {
    let mut pair = Pair::new(&[]);
    let id = answer_with_mebibytes(&mut pair, 340);
    fails_with(&pair.client.response(id), "256 MiB");
    assert!(process::peak_bytes(pair.client.server.id()) < 320 << 20);
    assert_eq!(pair.call("t", &text("still here")).text, "still here");
}

#[test]
fn a_request_past_the_limit_is_refused() {
    let mut pair = Pair::new(&[]);
    pair.client.write_line(&format!(
        r#"{{"method":"tools/call","params":{{"a":"{}"}},"id":9}}"#,
        "x".repeat(256 * MIB)
    ));
    fails_with(&pair.client.response(9), "256 MiB");
    pair.passes_to_server(r#"{"id":1,"method":"ping"}"#);
}
