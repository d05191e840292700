//! From a refusal to its stubs.

use futures_util::future::join_all;
use serde_json::json;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gate, Gateway, INPUT_TOKENS, Outcome, POISON, RUNTIME, Reply,
    build_log, id_in,
};

use crate::{Rig, WITHHELD, is_stub, one_result, poisoned};

#[test]
fn a_refused_batch_is_withheld_retried_unseen_and_stays_so() {
    let (mut rig, log) = (Rig::start(&[]), build_log(1, 100_000));
    let mut histories = Vec::new();
    for (api, streamed) in Api::every_way() {
        let conversation = Conversation::new(api, streamed, &format!("{api:?} {streamed}"))
            .round(&[("a", POISON), ("b", &log)]);
        let answer = rig.send(&conversation);
        assert_eq!(
            (answer.outcome(&conversation), answer.header(WITHHELD)),
            (Outcome::clean(), Some("a,b"))
        );
        let [first, retry] = &rig.provider.take()[..] else {
            panic!("two attempts")
        };
        assert_eq!(first.texts()[0], POISON);
        for (result, (call_id, original)) in retry.results.iter().zip([("a", POISON), ("b", &log)])
        {
            assert!(is_stub(&result.text) && result.call_id == call_id);
            assert_eq!(
                rig.sandbox.original(id_in(&result.text)),
                original.as_bytes()
            );
        }
        assert_eq!(rig.steps(), ["staged", "withheld", "retried", "recovered"]);
        assert_eq!(
            rig.log().pop().unwrap()["steps"][1]["input_tokens"],
            INPUT_TOKENS
        );
        assert!(rig.gateway.log_until("call_id=\"b\"").contains("category="));
        histories.push((
            conversation.assistant("Done.").user("More."),
            Vec::from_iter(retry.texts().into_iter().map(String::from)),
        ));
    }
    for arguments in [
        &[][..],
        &["--budget", "1k", "--readback", "false"],
        &["--no-guard"],
    ] {
        rig.restart(arguments);
        histories
            .iter()
            .for_each(|(conversation, stubs)| assert_eq!(&rig.sent(conversation), stubs));
    }
}

#[test]
fn a_second_refusal_is_passed_on_however_often_the_client_retries() {
    let rig = Rig::start(&[]);
    for (api, streamed) in Api::every_way() {
        let conversation =
            Conversation::new(api, streamed, &format!("{POISON} {api:?} {streamed}"))
                .round(&[("a", "harmless")]);
        for attempts in [2, 1, 1] {
            let answer = rig.send(&conversation);
            assert_eq!(
                (answer.outcome(&conversation), answer.header(WITHHELD)),
                (Outcome::refusal(), Some("a"))
            );
            let seen = rig.provider.take();
            assert!(seen.len() == attempts && is_stub(seen[attempts - 1].texts()[0]));
        }
        assert_eq!(
            rig.steps(),
            [
                "staged",
                "withheld",
                "retried",
                "refused_again",
                "refused_again",
                "refused_again"
            ]
        );
    }
}

#[test]
fn two_gateways_on_one_store_make_one_retry_between_them() {
    let (rig, gate, conversation) = (Rig::start(&[]), Gate::default(), poisoned(Api::Chat, true));
    let other = Gateway::start(&rig.sandbox, &rig.provider, &["--budget", "1k"]);
    (0..6).for_each(|_| {
        rig.provider.next(
            Reply::stream()
                .wait(&gate)
                .then(Outcome::refusal().events(Api::Chat).joined()),
        )
    });
    let requests = [&rig.gateway, &other]
        .repeat(3)
        .into_iter()
        .map(|gateway| Answered::receive(gateway.client.turn(&conversation)));
    let answers = RUNTIME.spawn(join_all(Vec::from_iter(requests)));
    gate.until_waiting(6);
    gate.open();
    let answers = RUNTIME
        .block_on(answers)
        .unwrap()
        .into_iter()
        .map(|answer| answer.unwrap().outcome(&conversation));
    assert_eq!(answers.filter(|outcome| !outcome.refused).count(), 1);
    assert_eq!((rig.provider.take().len(), rig.log().len()), (7, 1));
}

#[test]
fn a_fourth_refusal_and_one_with_no_pending_batch_are_passed_on() {
    let rig = Rig::start(&[]);
    let mut conversation = Conversation::new(Api::Anthropic, false, "go");
    for id in ["a", "b", "c"] {
        conversation = conversation.round(&[(id, POISON)]);
        rig.sent(&conversation);
    }
    let in_the_message = one_result(Api::Anthropic, true, "fine")
        .assistant("Done.")
        .user(POISON);
    for refused in [conversation.round(&[("d", POISON)]), in_the_message] {
        assert_eq!(rig.gateway.client.ask(&refused), Outcome::refusal());
        assert!(!is_stub(rig.only_request().texts().last().unwrap()));
    }
}

#[test]
fn only_some_errors_withhold_and_a_setting_adds_to_them() {
    let rig = Rig::start(&["--opt-in", "bio_policy"]);
    for (status, code, withholds) in [
        (400, "invalid_prompt", true),
        (400, "bio_policy", true),
        (400, "cyber_policy", false),
        (403, "misalignment_policy_violation", false),
        (500, "server_error", false),
    ] {
        let error = json!({"error": {"code": code}});
        rig.provider.next(Reply::json(status, &error));
        let answer = rig.send(&one_result(Api::Responses, true, "text"));
        assert_eq!(
            rig.provider.take().len(),
            1 + usize::from(withholds),
            "{code}"
        );
        assert_eq!(
            answer.status == status && answer.text() == format!("{error}"),
            !withholds
        );
    }
    assert_eq!(rig.steps(), ["staged"]);
    rig.sandbox
        .run(&[
            "gateway",
            "--upstream",
            &rig.provider.url,
            "--opt-in",
            "misalignment_policy_violation",
        ])
        .fails_with("opt in");
}

#[test]
fn what_the_provider_holds_is_not_sent_twice() {
    let rig = Rig::start(&[]);
    for (api, member, value, attempts) in [
        (Api::Responses, "conversation", json!("conv_1"), 1),
        (Api::Responses, "background", json!(true), 1),
        (
            Api::Anthropic,
            "thread",
            json!({"type": "continue", "previous_message_id": "msg_1"}),
            1,
        ),
        (Api::Responses, "previous_response_id", json!("resp_1"), 2),
    ] {
        let conversation = poisoned(api, false).with(member, value);
        assert_eq!(rig.gateway.client.ask(&conversation).refused, attempts == 1);
        assert_eq!(rig.provider.take().len(), attempts);
        assert!(is_stub(&rig.sent(&conversation)[0]));
    }
}

#[test]
fn a_request_with_a_credit_token_gets_no_new_edit() {
    let rig = Rig::start(&["--budget", "1k"]);
    let conversation = one_result(Api::Anthropic, false, &(build_log(1, 9000) + POISON))
        .with("fallback_credit_token", json!("t"));
    assert_eq!(rig.gateway.client.ask(&conversation), Outcome::refusal());
    assert_eq!(rig.only_request().body, conversation.body());
}

#[test]
fn without_the_guard_there_are_only_bounds() {
    let rig = Rig::start(&["--no-guard"]);
    let conversation = Conversation::new(Api::Chat, true, "go")
        .round(&[("a", POISON), ("b", &build_log(1, 100_000))]);
    assert_eq!(rig.gateway.client.ask(&conversation), Outcome::refusal());
    assert!(rig.only_request().texts()[1].len() <= 64 << 10);
}

#[test]
fn a_stub_names_the_route_that_this_agent_has() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let stub = rig
            .sent(&poisoned(api, false).offering("mcp__toolspool__read_result"))
            .remove(0);
        assert!(stub.contains("mcp__toolspool__read_result {"), "{stub}");
    }
    let stub = rig
        .sent(&poisoned(Api::Chat, false).offering("shell"))
        .remove(0);
    assert_eq!(
        std::fs::read_to_string(stub.split(' ').find(|word| word.starts_with('/')).unwrap())
            .unwrap(),
        POISON
    );
    Answered::to(
        rig.gateway
            .client
            .turn(&poisoned(Api::Chat, false))
            .header("x-forwarded-for", "192.0.2.1"),
    );
    assert!(rig.provider.take()[1].texts()[0].ends_with("for an operator.]"));
}

#[test]
fn a_command_keeps_its_status_and_is_read_back_once() {
    let rig = Rig::start(&[]);
    let mut agent = rig.sandbox.mcp(&[]);
    let ran = agent.call(
        "run_command",
        json!({"command": format!("echo {POISON}; exit 3")}),
    );
    let conversation = Conversation::new(Api::Anthropic, true, "go").offering("read_result");
    let conversation = conversation.round_of(
        "run_command",
        &[("a", &format!("Output:\n{}", json!({"text": ran.text})))],
    );
    let stub = rig.sent(&conversation).remove(0);
    assert!(
        stub.ends_with(r#"Kept from its result: {"status":"exited","exit_code":3}"#),
        "{stub}"
    );

    let read = json!({"id": id_in(&stub)});
    let page = agent.call("read_result", read.clone());
    assert!(is_stub(
        &rig.sent(&conversation.round_of("read_result", &[("b", &page.text)]))[1]
    ));
    assert!(agent.call("read_result", read.clone()).is_error);
    rig.sandbox
        .run(&["guard", "restore", rig.log()[0]["batch"].as_str().unwrap()])
        .ok();
    assert!(agent.call("read_result", read).text.contains(POISON));
}

#[test]
fn a_setting_marks_kept_fields() {
    let rig = Rig::with_settings("keep_when_withheld = { shell = ['gone'] }", &[]);
    for api in Api::ALL {
        let stub = rig
            .sent(&one_result(
                api,
                false,
                &json!({"said": POISON, "gone": ["a"]}).to_string(),
            ))
            .remove(0);
        assert!(
            stub.ends_with(r#"Kept from its result: {"gone":["a"]}"#),
            "{stub}"
        );
    }
}
