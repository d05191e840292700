//! Holding a stream, and letting it go.

use std::time::Duration;

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{Answered, Api, Gate, LATE_POISON, Outcome, RUNTIME, Reply};

use crate::{Rig, is_stub, one_result};

/// How long a test listens for what must not come.
const SILENCE: Duration = Duration::from_millis(100);

#[test]
fn nothing_is_sent_before_the_first_content_and_the_rest_flows() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let (events, before, after) = (
            Outcome::clean().events(api),
            Gate::default(),
            Gate::default(),
        );
        let start = [&*events.before_content, &events.content].concat();
        let reply = Reply::stream()
            .then(events.before_content)
            .wait(&before)
            .then(events.content);
        rig.provider
            .next(reply.wait(&after).then(events.after_content.clone()));
        let request = rig.gateway.client.turn(&one_result(api, true, "text"));
        let mut head = RUNTIME.spawn(async { request.send().await });
        before.until_waiting(1);
        RUNTIME.block_on(async {
            assert!(
                tokio::time::timeout(SILENCE, &mut head).await.is_err(),
                "headers came during the hold"
            );
            before.open();
            let (mut response, mut received) = (head.await.unwrap().unwrap(), Vec::new());
            while received != start.as_bytes() {
                received.extend(response.chunk().await.unwrap().unwrap());
            }
            assert_eq!(rig.steps(), ["staged"]);
            after.open();
            assert_eq!(response.bytes().await.unwrap(), events.after_content);
        });
        assert_eq!(rig.steps(), ["staged", "accepted"]);
    }
}

#[test]
fn a_late_refusal_is_passed_on_and_withholds_from_the_next_request() {
    let rig = Rig::start(&[]);
    for (api, apart) in Api::every_way() {
        let (conversation, gate) = (one_result(api, true, LATE_POISON), Gate::default());
        if apart {
            let events = Outcome::late_refusal().events(api);
            rig.provider.next(
                Reply::stream()
                    .then(events.before_content + &events.content)
                    .wait(&gate)
                    .then(events.after_content),
            );
        }
        let body = RUNTIME.block_on(async {
            let response = rig.gateway.client.turn(&conversation).send().await.unwrap();
            gate.open();
            response.text().await.unwrap()
        });
        assert_eq!(
            Outcome::read(api, true, &body),
            Some(Outcome::late_refusal())
        );
        rig.only_request();
        assert!(is_stub(
            &rig.sent(&conversation.assistant("Let me").user("Go on."))[0]
        ));
    }
}

#[test]
fn a_whole_hold_and_a_whole_body_hide_a_late_refusal() {
    for (arguments, streamed) in [(&["--hold", "whole"][..], true), (&[], false)] {
        let rig = Rig::start(arguments);
        Api::ALL.into_iter().for_each(|api| {
            assert!(is_stub(
                &rig.sent(&one_result(api, streamed, LATE_POISON))[0]
            ))
        });
    }
}

#[test]
fn a_hold_has_a_limit_and_two_streams_are_never_joined() {
    for hold in ["first", "whole"] {
        let (rig, gate) = (
            Rig::with_settings("hold_limit = '50ms'", &["--hold", hold]),
            Gate::default(),
        );
        let events = Outcome::refusal().events(Api::Anthropic);
        rig.provider.next(
            Reply::stream()
                .then(events.before_content.clone())
                .wait(&gate)
                .then(events.after_content.clone()),
        );
        let response = RUNTIME.block_on(async {
            rig.gateway
                .client
                .turn(&one_result(Api::Anthropic, true, "text"))
                .send()
                .await
        });
        gate.open();
        assert_eq!(
            RUNTIME.block_on(response.unwrap().text()).unwrap(),
            events.joined()
        );
        assert_eq!(rig.steps(), ["staged", "withheld"]);
    }
}

#[test]
fn a_client_that_hangs_up_cancels_the_request_and_leaves_the_batch_pending() {
    let rig = Rig::start(&[]);
    let events = Outcome::clean().events(Api::Responses);
    for start in [
        events.before_content.clone(),
        events.before_content + &events.content,
    ] {
        let gate = Gate::default();
        rig.provider.next(Reply::stream().then(start).wait(&gate));
        let client = RUNTIME.spawn(Answered::receive(rig.gateway.client.turn(&one_result(
            Api::Responses,
            true,
            "text",
        ))));
        gate.until_waiting(1);
        client.abort();
        gate.until_waiting(0);
        assert_eq!(rig.steps(), ["staged"]);
    }
}

#[test]
fn shutdown_lets_a_stream_finish_within_a_limit() {
    for (limit, finishes) in [("60s", true), ("50ms", false)] {
        let (mut rig, gate) = (
            Rig::with_settings(&format!("shutdown_limit = '{limit}'"), &[]),
            Gate::default(),
        );
        let conversation = one_result(Api::Chat, true, "text");
        rig.provider.next(
            Reply::stream()
                .wait(&gate)
                .then(Outcome::clean().events(Api::Chat).joined()),
        );
        let answer = RUNTIME.spawn(Answered::receive(rig.gateway.client.turn(&conversation)));
        gate.until_waiting(1);
        process::signal(rig.gateway.process.id(), Signal::TERM);
        rig.gateway.log_until("stopping when");
        if finishes {
            gate.open();
        }
        let outcome = RUNTIME
            .block_on(answer)
            .unwrap()
            .ok()
            .map(|answer| answer.outcome(&conversation));
        assert_eq!(outcome, finishes.then(Outcome::clean));
        assert!(rig.gateway.process.wait().unwrap().success());
    }
}
