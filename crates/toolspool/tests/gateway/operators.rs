//! `toolspool guard`, `purge` and `/metrics`, beside a running gateway.

use reqwest::Method;
use toolspool_testkit::provider::{Answered, Api, Outcome, POISON, Reply, id_in};

use crate::{Rig, is_stub, one_result, poisoned};

#[test]
fn the_log_lists_batches_without_their_text() {
    let rig = Rig::start(&[]);
    rig.sent(&one_result(Api::Chat, false, "fine"));
    let stub = rig.sent(&poisoned(Api::Anthropic, false)).remove(0);
    let log = rig.log();
    assert_eq!(
        [&log[0]["state"], &log[1]["state"], &log[1]["category"]],
        ["accepted", "withheld", "cyber"]
    );
    assert_eq!(
        [
            &log[1]["results"][0]["id"],
            &log[1]["results"][0]["call_id"]
        ],
        [id_in(&stub), "call_1"]
    );
    let text = rig.sandbox.run(&["guard", "log", "--withheld"]).ok().stdout;
    assert!(
        text.lines().count() == 2 && text.contains("withheld (cyber)") && !text.contains(POISON),
        "{text}"
    );
}

#[test]
fn restore_and_unstick_take_effect_at_once_and_say_what_they_cost() {
    let rig = Rig::start(&[]);
    let conversation = one_result(Api::Anthropic, false, POISON);
    rig.provider
        .next(Reply::of(Api::Anthropic, false, &Outcome::clean()));
    rig.sent(&conversation);
    let conversation = conversation.round(&[("call_2", "innocent")]);
    assert_eq!(rig.gateway.client.ask(&conversation), Outcome::refusal());
    rig.gateway.log_until("guard unstick");

    let innocent = rig.log().pop().unwrap();
    for (arguments, stubs) in [
        (&["unstick"][..], [true, true]),
        (
            &["restore", innocent["batch"].as_str().unwrap()],
            [true, false],
        ),
    ] {
        let warning = rig
            .sandbox
            .run(&[&["guard"], arguments].concat())
            .ok()
            .stderr;
        assert!(warning.contains("prompt cache") && warning.contains("signed thinking"));
        rig.provider.forget_prefixes();
        assert_eq!(
            Vec::from_iter(rig.sent(&conversation).iter().map(|text| is_stub(text))),
            stubs
        );
    }
    rig.sandbox
        .run(&["guard", "restore", "0"])
        .fails_with("unknown batch");
}

#[test]
fn purge_warns_and_the_result_stays_withheld() {
    let (rig, conversation) = (Rig::start(&[]), poisoned(Api::Chat, false));
    let stub = rig.sent(&conversation).remove(0);
    assert!(
        rig.sandbox
            .run(&["purge", id_in(&stub)])
            .ok()
            .stderr
            .contains("prompt cache")
    );
    assert_eq!(
        rig.send(&conversation).status,
        400,
        "the prefix has changed"
    );
    assert!(is_stub(rig.only_request().texts()[0]));
}

#[test]
fn metrics_count_bytes_batches_and_latency() {
    let (rig, conversation) = (Rig::start(&[]), poisoned(Api::Chat, true));
    rig.gateway.client.ask(&conversation);
    let sent: usize = rig.provider.take().iter().map(|seen| seen.body.len()).sum();
    let metrics = Answered::to(rig.gateway.client.request(Method::GET, "/metrics"));
    for line in [
        &*format!(
            "toolspool_bytes_in_total{{api=\"chat\"}} {}\n",
            conversation.body().len()
        ),
        &format!("toolspool_bytes_out_total{{api=\"chat\"}} {sent}\n"),
        "toolspool_batches_total{outcome=\"withheld\"} 1\n",
        "toolspool_batches_total{outcome=\"recovered\"} 1\n",
        "toolspool_refused_tokens_total{kind=\"input\"} 11\n",
        "toolspool_added_latency_seconds_count 1\n",
    ] {
        assert!(metrics.text().contains(line), "{line}{}", metrics.text());
    }
}
