//! When the ledger, the upstream or the gateway itself fails.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use toolspool_testkit::provider::{Answered, Api, Gate, Outcome, RUNTIME, Reply};

use crate::{Rig, is_stub, one_result, poisoned};

/// The message of an error that has this status, in the API's own shape.
#[track_caller]
fn message(api: Api, status: u16, answer: &Answered) -> String {
    let body: Value = serde_json::from_slice(&answer.body).unwrap();
    let shaped = match api {
        Api::Anthropic => body["type"] == "error" && body["error"]["type"] == "api_error",
        Api::Chat | Api::Responses => body["error"]["type"] == "server_error",
        Api::Gemini => body["error"]["code"] == status && body["error"]["status"] == "UNAVAILABLE",
    };
    assert!(answer.status == status && shaped, "{answer:?}");
    body["error"]["message"].as_str().unwrap().to_owned()
}

impl Rig {
    fn lock_ledger(&self) -> rusqlite::Connection {
        let ledger = rusqlite::Connection::open(self.sandbox.store().join("ledger.db")).unwrap();
        ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
        ledger
    }
}

#[test]
fn an_upstream_that_is_gone_is_a_502() {
    let Rig {
        gateway,
        provider,
        sandbox: _sandbox,
    } = Rig::start(&[]);
    let url = provider.url.clone();
    drop(provider);
    for api in Api::ALL {
        let conversation = one_result(api, false, "text");
        let path = format!(
            "{}?key=s3cret",
            conversation.path().split('?').next().unwrap()
        );
        let message = message(
            api,
            502,
            &Answered::to(gateway.client.post(&path, conversation.body())),
        );
        assert!(
            message.contains(&url) && !message.contains("s3cret"),
            "{message}"
        );
    }
    assert!(!gateway.log_until("generateContent").contains("s3cret"));
}

#[test]
fn nothing_is_sent_while_the_ledger_is_stuck_and_service_returns() {
    let mut rig = Rig::with_settings("ledger_deadline = '100ms'", &[]);
    let lock = rig.lock_ledger();
    let conversations = Api::ALL.map(|api| one_result(api, true, "text"));
    for conversation in &conversations {
        assert!(message(conversation.api, 503, &rig.send(conversation)).contains("ledger"));
    }
    assert!(rig.provider.take().is_empty());
    drop(lock);
    assert!((0..100).any(|_| rig.send(&conversations[0]).status == 200));
    rig.sandbox.write(".config/toolspool/config.toml", "");
    rig.restart(&[]);
    conversations
        .iter()
        .for_each(|conversation| assert_eq!(rig.sent(conversation), ["text"]));
}

#[test]
fn nothing_is_sent_when_an_original_cannot_be_written() {
    let rig = Rig::start(&[]);
    std::fs::remove_dir(rig.sandbox.store().join("originals")).unwrap();
    assert!(
        message(
            Api::Chat,
            503,
            &rig.send(&one_result(Api::Chat, false, "text"))
        )
        .contains("originals")
    );
    assert!(rig.provider.take().is_empty());
}

#[test]
fn the_client_hears_of_no_refusal_that_has_no_record() {
    let rig = Rig::with_settings("ledger_deadline = '1s'", &[]);
    let (events, gate) = (Outcome::late_refusal().events(Api::Chat), Gate::default());
    rig.provider.next(
        Reply::stream()
            .then(events.before_content + &events.content)
            .wait(&gate)
            .then(events.after_content),
    );
    RUNTIME.block_on(async {
        let mut response = rig
            .gateway
            .client
            .turn(&one_result(Api::Chat, true, "text"))
            .send()
            .await
            .unwrap();
        let _lock = rig.lock_ledger();
        gate.open();
        while let Ok(chunk) = response.chunk().await {
            assert!(
                !String::from_utf8_lossy(&chunk.expect("the stream breaks"))
                    .contains("content_filter")
            );
        }
    });
}

#[test]
fn after_a_kill_a_batch_is_judged_again_or_stays_withheld() {
    let mut rig = Rig::start(&[]);
    for refusals_before_the_kill in [0, 1] {
        let (conversation, gate) = (poisoned(Api::Anthropic, true), Gate::default());
        (0..refusals_before_the_kill).for_each(|_| {
            rig.provider
                .next(Reply::of(Api::Anthropic, true, &Outcome::refusal()))
        });
        rig.provider.next(Reply::stream().wait(&gate));
        RUNTIME.spawn(Answered::receive(rig.gateway.client.turn(&conversation)));
        gate.until_waiting(1);
        rig.restart(&[]);
        assert_eq!(rig.gateway.client.ask(&conversation), Outcome::clean());
        let stubbed = Vec::from_iter(
            rig.provider
                .take()
                .iter()
                .map(|seen| is_stub(seen.texts()[0])),
        );
        assert_eq!(stubbed, [false, refusals_before_the_kill == 1, true]);
    }
    rig.sandbox.run(&["verify"]).ok();
}

#[test]
fn a_body_over_the_limit_and_a_path_with_dots_are_refused() {
    let rig = Rig::start(&[]);
    for (path, length, status) in [
        ("/v1/messages", (128 << 20) + 1, 413),
        ("/v1/messages/%2E%2e/files", 0, 400),
    ] {
        let mut connection =
            TcpStream::connect(rig.gateway.client.url.trim_start_matches("http://")).unwrap();
        write!(
            connection,
            "POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
        )
        .unwrap();
        // Like many clients, this one reads only when it has sent everything.
        std::io::copy(&mut std::io::repeat(b' ').take(length), &mut connection).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}"))
                && answer.contains(r#"{"type":"error""#),
            "{answer}"
        );
    }
}
