//! What crosses the gateway as it came.

use std::process::Stdio;

use reqwest::Method;
use serde_json::json;
use toolspool_testkit::provider::{Answered, Api, Outcome, Reply, build_log, id_in};

use crate::{Rig, is_stub, one_result};

impl Rig {
    fn gzip(&self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let plain = std::fs::File::open(self.sandbox.write("plain", bytes)).unwrap();
        self.sandbox
            .program("gzip")
            .arg("-1")
            .stdin(Stdio::from(plain))
            .output()
            .unwrap()
            .stdout
    }
}

#[test]
fn only_the_result_changes_in_a_body() {
    let (rig, log) = (Rig::start(&["--budget", "1k"]), "x\\n".repeat(2000));
    let start =
        r#"{"z":1.0e0, "big":123456789012345678901234567890,"s":"\ud83d","messages":[{"content":"#;
    let end = r#" ,"role":"tool","new":{"b":1,"a":2}}]}"#;
    let small = format!(r#"{start}"\u0041\ud83d"{end}"#);
    Answered::to(
        rig.gateway
            .client
            .post("/v1/chat/completions", small.clone()),
    );
    assert_eq!(rig.only_request().body, small);

    Answered::to(rig.gateway.client.post(
        "/v1/chat/completions",
        format!(r#"{start}"{log}\ud83d"{end}"#),
    ));
    let body = String::from_utf8(rig.only_request().body.into()).unwrap();
    let view: String =
        serde_json::from_str(body.strip_prefix(start).unwrap().strip_suffix(end).unwrap()).unwrap();
    assert!(
        rig.sandbox
            .original(id_in(&view))
            .ends_with(b"x\n\xed\xa0\xbd")
    );
}

#[test]
fn malformed_bodies_are_for_the_provider_to_answer() {
    let (rig, whole) = (
        Rig::start(&["--budget", "1k"]),
        one_result(Api::Chat, false, &build_log(1, 9000)).body(),
    );
    let bodies = [
        (&whole.as_bytes()[..5000], "identity"),
        (b"", "identity"),
        (b"\xff", "identity"),
        (b"not gzip at all", "gzip"),
    ];
    for (body, coding) in bodies {
        let request = rig
            .gateway
            .client
            .post("/v1/chat/completions", body.to_vec())
            .header("content-encoding", coding);
        let answer = Answered::to(request);
        assert!(answer.status == 400 && !answer.text().contains("toolspool"));
        assert_eq!(rig.only_request().body, body);
    }
}

#[test]
fn headers_and_errors_pass_both_ways_and_credentials_are_kept_nowhere() {
    let rig = Rig::start(&[]);
    rig.provider.next(
        Reply::json(429, &json!({"error": "slow"}))
            .header("retry-after", 7)
            .header("x-two", 1)
            .header("x-two", 2),
    );
    let conversation = crate::poisoned(Api::Gemini, false);
    let request = || {
        let request = rig.gateway.client.post(
            &format!("{}?key=s3cret&a=%2F", conversation.path()),
            conversation.body(),
        );
        request
            .bearer_auth("s3cret")
            .header("anthropic-beta", "one")
            .header("anthropic-beta", "two")
    };
    let answer = Answered::to(request());
    assert_eq!(
        (answer.status, answer.header("retry-after"), answer.text()),
        (429, Some("7"), r#"{"error":"slow"}"#)
    );
    assert_eq!(answer.headers.get_all("x-two").iter().count(), 2);

    assert_eq!(
        Answered::to(request()).outcome(&conversation),
        Outcome::clean()
    );
    for seen in rig.provider.take() {
        assert!(
            seen.uri.ends_with("?key=s3cret&a=%2F")
                && rig
                    .provider
                    .url
                    .ends_with(seen.headers["host"].to_str().unwrap())
        );
        assert_eq!(seen.headers["authorization"], "Bearer s3cret");
        assert_eq!(
            Vec::from_iter(seen.headers.get_all("anthropic-beta")),
            ["one", "two"]
        );
    }
    assert!(!rig.gateway.log_until("withheld").contains("s3cret"));
    assert_eq!(rig.sandbox.script("grep -r s3cret store").code, Some(1));
}

#[test]
fn other_paths_and_redirects_pass() {
    let rig = Rig::start(&[]);
    for (method, path, body) in [
        (Method::GET, "/v1/models?limit=1", ""),
        (Method::HEAD, "/api/hello", ""),
        (Method::POST, "/v1/files", "data"),
    ] {
        rig.provider
            .next(Reply::new(307).header("location", "/elsewhere"));
        let answer = Answered::to(rig.gateway.client.request(method.clone(), path).body(body));
        assert_eq!(
            (answer.status, answer.header("location")),
            (307, Some("/elsewhere"))
        );
        let seen = rig.only_request();
        assert_eq!(
            (&*seen.method, &*seen.uri, &seen.body[..]),
            (method.as_str(), path, body.as_bytes())
        );
        assert!(!seen.headers.contains_key("transfer-encoding"));
    }
}

#[test]
fn compressed_requests_are_read_up_to_the_limit() {
    let rig = Rig::start(&[]);
    let send = |body: Vec<u8>| {
        Answered::to(
            rig.gateway
                .client
                .post("/v1/responses", body)
                .header("content-encoding", "gzip"),
        )
    };
    let small = rig.gzip(one_result(Api::Responses, false, "small").body());
    send(small.clone());
    assert_eq!(rig.only_request().body, small);

    assert_eq!(
        send(rig.gzip(one_result(Api::Responses, false, &build_log(1, 100_000)).body())).status,
        200
    );
    let seen = rig.only_request();
    assert!(seen.texts()[0].len() <= 64 << 10 && !seen.headers.contains_key("content-encoding"));

    assert_eq!(send(rig.gzip(vec![b' '; 1 << 20]).repeat(129)).status, 413);
}

#[test]
fn a_refusal_is_found_in_a_compressed_response() {
    let rig = Rig::start(&[]);
    for streamed in [false, true] {
        let compressed = |outcome: Outcome| {
            rig.gzip(if streamed {
                outcome.events(Api::Anthropic).joined()
            } else {
                outcome.document(Api::Anthropic).to_string()
            })
        };
        let clean = compressed(Outcome::clean());
        for body in [compressed(Outcome::refusal()), clean.clone()] {
            rig.provider.next(
                Reply::new(200)
                    .header("content-encoding", "gzip")
                    .then(body),
            );
        }
        assert_eq!(
            rig.send(&one_result(Api::Anthropic, streamed, "text")).body,
            clean
        );
        assert!(is_stub(rig.provider.take()[1].texts()[0]));
    }
}
