//! What happens when the ledger, the upstream or the gateway itself fails.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use toolspool_testkit::Timed;
use toolspool_testkit::provider::{Answered, Api, Gate, Outcome, RUNTIME, Reply};

use crate::{Rig, SETTINGS_FILE, is_stub, late_refusal, one_result, poisoned};

/// Checks that `answer` is an error with this status in the API's own shape, and returns its message.
#[track_caller]
fn error_message(api: Api, status: u16, answer: &Answered) -> String {
    let body: Value = serde_json::from_slice(&answer.body).unwrap();
    let error = &body["error"];
    let has_shape_of_api = match api {
        Api::Anthropic => body["type"] == "error" && error["type"] == "api_error",
        Api::Chat | Api::Responses => error["type"] == "server_error",
        Api::Gemini => error["code"] == status && error["status"] == "UNAVAILABLE",
        Api::Interactions => error["code"] == "service_unavailable",
    };
    assert_eq!(answer.status, status, "{answer:?}");
    assert!(has_shape_of_api, "{answer:?}");
    error["message"].as_str().unwrap().to_owned()
}

impl Rig {
    /// Blocks every write to the ledger until the connection is dropped.
    fn lock_ledger(&self) -> rusqlite::Connection {
        let ledger = rusqlite::Connection::open(self.sandbox.store().join("ledger.db")).unwrap();
        ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
        ledger
    }
}

#[test]
fn an_upstream_that_is_gone_is_a_502() {
    let rig = Rig::start(&[]);
    let url = rig.provider.url.clone();
    drop(rig.provider);
    for api in Api::ALL {
        let conversation = one_result(api, false, "text");
        let without_query = conversation.path().split('?').next().unwrap();
        let path = format!("{without_query}?key=s3cret");
        let answer = Answered::to(rig.gateway.client.post(&path, conversation.body()));

        let message = error_message(api, 502, &answer);
        assert!(message.contains(&url), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
    assert!(!rig.gateway.log_until("generateContent").contains("s3cret"));
}

#[test]
fn nothing_is_sent_while_the_ledger_is_stuck_and_service_returns() {
    let mut rig = Rig::with_settings("ledger_deadline = '100ms'", &[]);
    let lock = rig.lock_ledger();
    let conversations = Api::ALL.map(|api| one_result(api, true, "text"));
    for conversation in &conversations {
        let answer = rig.send(conversation);
        assert!(error_message(conversation.api, 503, &answer).contains("ledger"));
    }
    assert!(rig.provider.take().is_empty());

    // With so short a timeout, the first requests after the lock may still fail.
    drop(lock);
    let recovers = (0..100).any(|_| rig.send(&conversations[0]).status == 200);
    assert!(recovers);

    rig.sandbox.write(SETTINGS_FILE, "");
    rig.restart(&[]);
    for conversation in &conversations {
        assert_eq!(rig.sent(conversation), ["text"]);
    }
}

#[test]
fn nothing_is_sent_when_an_original_cannot_be_written() {
    let rig = Rig::start(&[]);
    let originals = rig.sandbox.store().join("originals");
    std::fs::remove_dir(&originals).unwrap();
    std::fs::write(&originals, "a file in the directory's place").unwrap();
    let answer = rig.send(&one_result(Api::Chat, false, &"large\n".repeat(20_000)));
    assert!(error_message(Api::Chat, 503, &answer).contains("originals"));
    assert!(rig.provider.take().is_empty());
}

#[test]
fn the_client_hears_of_no_refusal_that_has_no_record() {
    let rig = Rig::with_settings("ledger_deadline = '1s'", &[]);
    let gate = Gate::default();
    rig.provider.next(late_refusal(Api::Chat, &gate));
    let conversation = one_result(Api::Chat, true, "text");
    RUNTIME.block_on(async {
        let mut response = rig.turn(&conversation).send().await.unwrap();
        let _lock = rig.lock_ledger();
        gate.open();
        while let Ok(chunk) = response.chunk().await {
            let chunk = chunk.expect("the stream breaks, and does not end");
            assert!(!String::from_utf8_lossy(&chunk).contains("content_filter"));
        }
    });
}

#[test]
fn after_a_kill_a_batch_is_judged_again_or_stays_withheld() {
    let mut rig = Rig::start(&[]);
    for is_refused_before_kill in [false, true] {
        let conversation = poisoned(Api::Anthropic, true);
        if is_refused_before_kill {
            let refusal = Reply::of(Api::Anthropic, true, &Outcome::refusal());
            rig.provider.next(refusal);
        }
        let gate = Gate::default();
        rig.provider.next(Reply::stream().wait(&gate));
        RUNTIME.spawn(Answered::receive(rig.turn(&conversation)));
        gate.until_waiting(1);

        rig.restart(&[]);
        assert_eq!(rig.ask(&conversation), Outcome::clean());
        let requests = rig.provider.take();
        let had_stub: Vec<bool> = requests
            .iter()
            .map(|request| is_stub(request.texts()[0]))
            .collect();
        assert_eq!(had_stub, [false, is_refused_before_kill, true]);
    }
    rig.sandbox.run(&["verify"]).ok();
}

#[test]
fn a_body_over_the_limit_and_a_path_with_dots_are_refused() {
    let rig = Rig::start(&[]);
    let address = rig.gateway.client.url.trim_start_matches("http://");
    for (path, length, status) in [
        ("/v1/messages", (128 << 20) + 1, 413),
        ("/v1/messages/%2E%2e/files", 0, 400),
    ] {
        let head = format!(
            "POST {path} HTTP/1.1\r\n\
             host: localhost\r\n\
             connection: close\r\n\
             content-length: {length}\r\n\r\n"
        );
        // Like many clients, this one reads only when it has sent everything.
        let connection = TcpStream::connect(address).unwrap();
        let mut connection = Timed::new("the gateway", connection);
        connection.write_all(head.as_bytes()).unwrap();
        io::copy(&mut io::repeat(b' ').take(length), &mut connection).unwrap();
        let answer = io::read_to_string(connection).unwrap();

        let status_line = format!("HTTP/1.1 {status}");
        assert!(answer.starts_with(&status_line), "{answer}");
        assert!(answer.contains(r#"{"type":"error""#), "{answer}");
    }
}
