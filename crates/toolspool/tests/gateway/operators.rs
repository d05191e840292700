//! `toolspool guard`, `purge` and `/metrics`, beside a running gateway.

use toolspool_testkit::provider::{Api, Outcome, POISON, Reply, id_in};

use crate::{Rig, is_stub, one_result, poisoned};

#[test]
fn the_log_lists_batches_without_their_text() {
    let rig = Rig::start(&[]);
    rig.sent(&one_result(Api::Chat, false, "fine"));
    let stub = rig.first_sent(&poisoned(Api::Anthropic, false));

    let log = rig.log();
    assert_eq!(log[0]["state"], "accepted");
    assert!(log[0]["results"][0]["id"].is_null());
    assert_eq!(log[1]["state"], "withheld");
    assert_eq!(log[1]["category"], "cyber");
    assert_eq!(log[1]["results"][0]["id"], id_in(&stub));
    assert_eq!(log[1]["results"][0]["call_id"], "call_1");

    let text = rig.sandbox.run(&["guard", "log", "--withheld"]).ok().stdout;
    assert_eq!(text.lines().count(), 2, "{text}");
    assert!(text.contains("withheld (cyber)"), "{text}");
    assert!(!text.contains(POISON), "{text}");
}

#[test]
fn restore_and_unstick_take_effect_at_once_and_say_what_they_cost() {
    // The provider lets the poison through once, so the next refusal withholds an innocent batch.
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Anthropic, false);
    let clean = Reply::of(Api::Anthropic, false, &Outcome::clean());
    rig.provider.next(clean);
    rig.sent(&conversation);
    let conversation = conversation.round(&[("call_2", "innocent")]);
    assert_eq!(rig.ask(&conversation), Outcome::refusal());
    rig.gateway.log_until("guard unstick");

    let innocent = rig.newest_batch();
    let unstick = ["guard", "unstick"];
    let restore = ["guard", "restore", innocent["batch"].as_str().unwrap()];
    for (arguments, expected) in [(&unstick[..], [true, true]), (&restore, [true, false])] {
        let warning = rig.sandbox.run(arguments).ok().stderr;
        assert!(warning.contains("prompt cache"));
        assert!(warning.contains("signed thinking"));

        rig.provider.forget_prefixes();
        let sent = rig.sent(&conversation);
        let are_stubs: Vec<bool> = sent.iter().map(|text| is_stub(text)).collect();
        assert_eq!(are_stubs, expected);
    }
    rig.sandbox
        .run(&["guard", "restore", "0"])
        .fails_with("unknown batch");
}

#[test]
fn purge_warns_and_the_result_stays_withheld() {
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Chat, false);
    let stub = rig.first_sent(&conversation);
    let warning = rig.sandbox.run(&["purge", id_in(&stub)]).ok().stderr;
    assert!(warning.contains("prompt cache"));

    let answer = rig.send(&conversation);
    assert_eq!(answer.status, 400, "the prefix has changed");
    assert!(is_stub(rig.only_request().texts()[0]));
}

#[test]
fn metrics_count_bytes_batches_and_latency() {
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Chat, true);
    rig.ask(&conversation);
    let bytes_in = conversation.body().len();
    let bytes_out: usize = rig.provider.take().iter().map(|seen| seen.body.len()).sum();

    let metrics = rig.get("/metrics");
    for line in [
        &*format!("toolspool_bytes_in_total{{api=\"chat\"}} {bytes_in}\n"),
        &format!("toolspool_bytes_out_total{{api=\"chat\"}} {bytes_out}\n"),
        "toolspool_batches_total{outcome=\"withheld\"} 1\n",
        "toolspool_batches_total{outcome=\"recovered\"} 1\n",
        "toolspool_refused_tokens_total{kind=\"input\"} 11\n",
        "toolspool_added_latency_seconds_count 1\n",
    ] {
        assert!(metrics.text().contains(line), "{line}{}", metrics.text());
    }
}

#[test]
fn a_purge_takes_the_copies_of_a_result_and_of_pages_of_those() {
    let rig = Rig::start(&[]);
    let withhold = |text: &str| {
        let stub = rig.first_sent(&one_result(Api::Chat, false, text));
        id_in(&stub).to_owned()
    };
    let unrelated = withhold(POISON);
    let output = format!("{POISON}\n").repeat(20_000);
    let view = rig.sandbox.run_with_input(&["view"], output).ok();
    let copy = withhold(&view.stdout);
    let copy_of_page = withhold(&rig.sandbox.run(&["read", &copy]).ok().stdout);

    let purge = rig.sandbox.run(&["purge", &view.id(), "--json"]).ok();
    assert_eq!(purge.json()["results"], 3);
    assert!(!purge.stderr.contains("guard log"), "{}", purge.stderr);
    for id in [copy, copy_of_page] {
        rig.sandbox.run(&["read", &id]).fails_with("was purged");
    }
    rig.sandbox.run(&["read", &unrelated]).ok();
}

#[test]
fn a_purge_tells_of_a_copy_that_has_no_receipt_to_be_known_by() {
    let rig = Rig::start(&[]);
    let output = rig.sandbox.run(&["run", "echo", POISON]).ok().stdout;
    rig.sent(&one_result(Api::Chat, false, &output));

    let warning = rig.sandbox.run(&["purge", "last"]).ok().stderr;
    assert!(warning.contains("1 later results"), "{warning}");
}
