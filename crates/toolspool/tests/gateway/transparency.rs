//! What crosses the gateway as it came.

use std::fs::File;

use reqwest::Method;
use serde_json::json;
use toolspool_testkit::Ran;
use toolspool_testkit::provider::{Answered, Api, Outcome, Reply, build_log, id_in};

use crate::{Rig, is_stub, one_result, poisoned};

const CHAT_PATH: &str = "/v1/chat/completions";

impl Rig {
    fn gzip(&self, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let plain = File::open(self.sandbox.write("plain", bytes)).unwrap();
        Ran::of(self.sandbox.program("gzip").arg("-1").stdin(plain)).bytes
    }

    fn post_encoded(&self, path: &str, coding: &str, body: &[u8]) -> Answered {
        let request = self.gateway.client.post(path, body.to_vec());
        Answered::to(request.header("content-encoding", coding))
    }
}

#[test]
fn only_the_result_changes_in_a_body() {
    let rig = Rig::start(&["--budget", "1k"]);
    // Parsing this JSON and writing it again would change its numbers, escapes or spacing.
    let start =
        r#"{"z":1.0e0, "big":123456789012345678901234567890,"s":"\ud83d","messages":[{"content":"#;
    let end = r#" ,"role":"tool","new":{"b":1,"a":2}}]}"#;

    let small = format!(r#"{start}"\u0041\ud83d\ude00"{end}"#);
    rig.post(CHAT_PATH, small.clone());
    assert_eq!(rig.only_request().body, small);

    let log = "x\\n".repeat(2000);
    rig.post(CHAT_PATH, format!(r#"{start}"{log}\ud83d"{end}"#));
    let body = String::from_utf8(rig.only_request().body.into()).unwrap();
    let content = body.strip_prefix(start).unwrap().strip_suffix(end).unwrap();
    let view: String = serde_json::from_str(content).unwrap();
    let original = rig.sandbox.original(id_in(&view));
    assert!(original.ends_with(b"x\n\xed\xa0\xbd"));
}

#[test]
fn malformed_bodies_are_for_the_provider_to_answer() {
    let rig = Rig::start(&["--budget", "1k"]);
    let whole = one_result(Api::Chat, false, &build_log(1, 9000)).body();
    for (body, coding) in [
        (&whole.as_bytes()[..5000], "identity"),
        (b"", "identity"),
        (b"\xff", "identity"),
        (b"not gzip at all", "gzip"),
    ] {
        let answer = rig.post_encoded(CHAT_PATH, coding, body);
        assert_eq!(answer.status, 400);
        assert!(!answer.text().contains("toolspool"));
        assert_eq!(rig.only_request().body, body);
    }
}

#[test]
fn headers_and_errors_pass_both_ways_and_credentials_are_stored_nowhere() {
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Gemini, false);
    let path = format!("{}?key=s3cret&a=%2F", conversation.path());
    let send = || {
        let request = rig.gateway.client.post(&path, conversation.body());
        let request = request
            .bearer_auth("s3cret")
            .header("anthropic-beta", "one")
            .header("anthropic-beta", "two");
        Answered::to(request)
    };

    let rate_limited = Reply::json(429, &json!({"error": "slow"}))
        .header("retry-after", 7)
        .header("x-two", 1)
        .header("x-two", 2);
    rig.provider.next(rate_limited);
    let answer = send();
    assert_eq!(answer.status, 429);
    assert_eq!(answer.header("retry-after"), Some("7"));
    assert_eq!(answer.text(), r#"{"error":"slow"}"#);
    assert_eq!(answer.headers.get_all("x-two").iter().count(), 2);

    assert_eq!(send().outcome(&conversation), Outcome::clean());
    for seen in rig.provider.take() {
        assert!(seen.uri.ends_with("?key=s3cret&a=%2F"));
        let host = seen.headers["host"].to_str().unwrap();
        assert!(rig.provider.url.ends_with(host));
        assert_eq!(seen.headers["authorization"], "Bearer s3cret");
        let betas: Vec<_> = seen.headers.get_all("anthropic-beta").iter().collect();
        assert_eq!(betas, ["one", "two"]);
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
        let redirect = Reply::new(307).header("location", "/elsewhere");
        rig.provider.next(redirect);
        let answer = Answered::to(rig.gateway.client.request(method.clone(), path).body(body));
        assert_eq!(answer.status, 307);
        assert_eq!(answer.header("location"), Some("/elsewhere"));

        let seen = rig.only_request();
        assert_eq!(seen.method, method.as_str());
        assert_eq!(seen.uri, path);
        assert_eq!(seen.body, body);
        assert!(!seen.headers.contains_key("transfer-encoding"));
    }
}

#[test]
fn compressed_requests_are_read_up_to_the_limit() {
    let rig = Rig::start(&[]);
    let send = |body: &[u8]| rig.post_encoded("/v1/responses", "gzip", body);

    let small = rig.gzip(one_result(Api::Responses, false, "small").body());
    send(&small);
    assert_eq!(rig.only_request().body, small);

    let large = rig.gzip(one_result(Api::Responses, false, &build_log(1, 100_000)).body());
    assert_eq!(send(&large).status, 200);
    let seen = rig.only_request();
    assert!(seen.texts()[0].len() <= 64 << 10);
    assert!(!seen.headers.contains_key("content-encoding"));

    let one_mib = rig.gzip(vec![b' '; 1 << 20]);
    assert_eq!(send(&one_mib.repeat(129)).status, 413);
}

#[test]
fn a_refusal_is_found_in_a_compressed_response() {
    let rig = Rig::start(&[]);
    for streamed in [false, true] {
        let refusal = rig.gzip(Outcome::refusal().body(Api::Anthropic, streamed));
        let clean = rig.gzip(Outcome::clean().body(Api::Anthropic, streamed));
        for body in [refusal, clean.clone()] {
            let reply = Reply::new(200).header("content-encoding", "gzip");
            rig.provider.next(reply.then(body));
        }

        let answer = rig.send(&one_result(Api::Anthropic, streamed, "text"));
        assert_eq!(answer.body, clean);
        let retry = rig.provider.take().remove(1);
        assert!(is_stub(retry.texts()[0]));
    }
}
