//! Holding a stream back, and letting it go.

use std::time::Duration;

use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{Answered, Api, Gate, LATE_POISON, Outcome, RUNTIME, Reply};
use toolspool_testkit::wait;

use crate::{Rig, is_stub, late_refusal, one_result};

/// How long a test waits for something that must not come.
const SILENCE: Duration = Duration::from_millis(100);

#[test]
fn nothing_is_sent_before_the_first_content_and_the_rest_flows() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let events = Outcome::clean().events(api);
        let up_to_content = events.before_content.clone() + &events.content;
        let before_content = Gate::default();
        let after_content = Gate::default();
        let reply = Reply::stream()
            .then(events.before_content)
            .wait(&before_content)
            .then(events.content)
            .wait(&after_content)
            .then(events.after_content.clone());
        rig.provider.next(reply);

        let request = rig.turn(&one_result(api, true, "text"));
        let mut headers = RUNTIME.spawn(async { request.send().await });
        before_content.until_waiting(1);
        RUNTIME.block_on(async {
            let early = tokio::time::timeout(SILENCE, &mut headers).await;
            assert!(early.is_err(), "headers came during the hold");

            before_content.open();
            let mut response = headers.await.unwrap().unwrap();
            let mut received = Vec::new();
            while received != up_to_content.as_bytes() {
                received.extend(response.chunk().await.unwrap().unwrap());
            }
            assert_eq!(rig.steps(), ["staged"]);

            after_content.open();
            assert_eq!(response.bytes().await.unwrap(), events.after_content);
        });
        assert_eq!(rig.steps(), ["staged", "accepted"]);
    }
}

#[test]
fn a_late_refusal_is_passed_on_and_withholds_from_the_next_request() {
    let rig = Rig::start(&[]);
    // The refusal comes either together with the content, or after the client has the headers.
    for (api, comes_apart) in Api::every_way() {
        let conversation = one_result(api, true, LATE_POISON);
        let gate = Gate::default();
        if comes_apart {
            rig.provider.next(late_refusal(api, &gate));
        }
        let body = RUNTIME.block_on(async {
            let response = rig.turn(&conversation).send().await.unwrap();
            gate.open();
            response.text().await.unwrap()
        });
        let outcome = Outcome::read(api, true, &body);
        assert_eq!(outcome, Some(Outcome::late_refusal()));
        rig.only_request();

        let next_turn = conversation.assistant("Let me").user("Go on.");
        assert!(is_stub(&rig.first_sent(&next_turn)));
    }
}

#[test]
fn a_whole_hold_and_a_whole_body_hide_a_late_refusal() {
    for (arguments, streamed) in [(&["--hold", "whole"][..], true), (&[], false)] {
        let rig = Rig::start(arguments);
        for api in Api::ALL {
            let conversation = one_result(api, streamed, LATE_POISON);
            assert!(is_stub(&rig.first_sent(&conversation)));
        }
    }
}

#[test]
fn a_hold_has_a_timeout_and_two_streams_are_never_joined() {
    for hold in ["first", "whole"] {
        let rig = Rig::with_settings("hold_limit = '50ms'", &["--hold", hold]);
        let gate = Gate::default();
        let events = Outcome::refusal().events(Api::Anthropic);
        let reply = Reply::stream()
            .then(events.before_content.clone())
            .wait(&gate)
            .then(events.after_content.clone());
        rig.provider.next(reply);

        let conversation = one_result(Api::Anthropic, true, "text");
        let body = RUNTIME.block_on(async {
            let response = rig.turn(&conversation).send().await.unwrap();
            gate.open();
            response.text().await.unwrap()
        });
        assert_eq!(body, events.joined());
        assert_eq!(rig.steps(), ["staged", "withheld"]);
    }
}

#[test]
fn a_client_that_hangs_up_cancels_the_request_and_leaves_the_batch_pending() {
    let rig = Rig::start(&[]);
    let events = Outcome::clean().events(Api::Responses);
    let during_hold = events.before_content.clone();
    let after_hold = events.before_content + &events.content;
    for start in [during_hold, after_hold] {
        let gate = Gate::default();
        rig.provider.next(Reply::stream().then(start).wait(&gate));
        let conversation = one_result(Api::Responses, true, "text");
        let client = RUNTIME.spawn(Answered::receive(rig.turn(&conversation)));
        gate.until_waiting(1);

        client.abort();
        gate.until_waiting(0);
        assert_eq!(rig.steps(), ["staged"]);
    }
}

#[test]
fn shutdown_lets_a_stream_finish_within_a_timeout() {
    for (timeout, finishes) in [("60s", true), ("50ms", false)] {
        let mut rig = Rig::with_settings(&format!("shutdown_limit = '{timeout}'"), &[]);
        let gate = Gate::default();
        let events = Outcome::clean().events(Api::Chat).joined();
        rig.provider.next(Reply::stream().wait(&gate).then(events));
        let conversation = one_result(Api::Chat, true, "text");
        let client = RUNTIME.spawn(Answered::receive(rig.turn(&conversation)));
        gate.until_waiting(1);

        process::signal(rig.gateway.process.id(), Signal::TERM);
        rig.gateway.log_until("stopping when");
        if finishes {
            gate.open();
            let answer = RUNTIME.block_on(client).unwrap().unwrap();
            assert_eq!(answer.outcome(&conversation), Outcome::clean());
        } else {
            assert!(RUNTIME.block_on(client).unwrap().is_err());
        }
        assert!(wait::for_exit(&mut rig.gateway.process).success());
    }
}
