//! Which refusals withhold a batch, and what its stubs say.

use futures_util::future::join_all;
use serde_json::json;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gate, Gateway, INPUT_TOKENS, Outcome, POISON, RUNTIME, Reply,
    build_log, id_in,
};

use crate::{Rig, WITHHELD_HEADER, is_stub, one_result, poisoned};

#[test]
fn a_refused_batch_is_withheld_retried_unseen_and_stays_so() {
    let mut rig = Rig::start(&[]);
    let log = build_log(1, 100_000);
    let batch = [("a", POISON), ("b", &log)];
    let mut histories = Vec::new();
    for (api, streamed) in Api::every_way() {
        let opening = format!("{api:?} {streamed}");
        let conversation = Conversation::new(api, streamed, &opening).round(&batch);
        let answer = rig.send(&conversation);
        assert_eq!(answer.outcome(&conversation), Outcome::clean());
        assert_eq!(answer.header(WITHHELD_HEADER), Some("a,b"));

        let [first, retry] = &rig.provider.take()[..] else {
            panic!("the provider gets two attempts")
        };
        assert_eq!(first.texts()[0], POISON);
        for (result, (call_id, original)) in retry.results.iter().zip(batch) {
            assert!(is_stub(&result.text));
            assert_eq!(result.call_id, call_id);
            let stored = rig.sandbox.original(id_in(&result.text));
            assert_eq!(stored, original.as_bytes());
        }

        assert_eq!(rig.steps(), ["staged", "withheld", "retried", "recovered"]);
        assert_eq!(rig.newest_batch()["steps"][1]["input_tokens"], INPUT_TOKENS);
        assert!(rig.gateway.log_until("call_id=\"b\"").contains("category="));

        let stubs: Vec<String> = retry.texts().into_iter().map(String::from).collect();
        histories.push((conversation.assistant("Done.").user("More."), stubs));
    }

    for arguments in [
        &[][..],
        &["--budget", "1k", "--readback", "false"],
        &["--no-guard"],
    ] {
        rig.restart(arguments);
        for (conversation, stubs) in &histories {
            assert_eq!(&rig.sent(conversation), stubs);
        }
    }
}

#[test]
fn a_second_refusal_is_passed_on_however_often_the_client_retries() {
    let rig = Rig::start(&[]);
    for (api, streamed) in Api::every_way() {
        let opening = format!("{POISON} {api:?} {streamed}");
        let conversation = Conversation::new(api, streamed, &opening).round(&[("a", "harmless")]);
        for attempts in [2, 1, 1] {
            let answer = rig.send(&conversation);
            assert_eq!(answer.outcome(&conversation), Outcome::refusal());
            assert_eq!(answer.header(WITHHELD_HEADER), Some("a"));
            let seen = rig.provider.take();
            assert_eq!(seen.len(), attempts);
            assert!(is_stub(seen[attempts - 1].texts()[0]));
        }
        let expected_steps = [
            "staged",
            "withheld",
            "retried",
            "refused_again",
            "refused_again",
            "refused_again",
        ];
        assert_eq!(rig.steps(), expected_steps);
    }
}

#[test]
fn two_gateways_on_one_store_make_one_retry_between_them() {
    let rig = Rig::start(&[]);
    let other = Gateway::start(&rig.sandbox, &rig.provider, &["--budget", "1k"]);
    let conversation = poisoned(Api::Chat, true);

    // Six requests wait at the provider, and are then refused together.
    let gate = Gate::default();
    let mut requests = Vec::new();
    for gateway in [&rig.gateway, &other].repeat(3) {
        let refusal = Outcome::refusal().events(Api::Chat).joined();
        rig.provider.next(Reply::stream().wait(&gate).then(refusal));
        requests.push(Answered::receive(gateway.client.turn(&conversation)));
    }
    let answers = RUNTIME.spawn(join_all(requests));
    gate.until_waiting(6);
    gate.open();

    let answers = RUNTIME.block_on(answers).unwrap();
    let clean_outcomes = answers
        .into_iter()
        .map(|answer| answer.unwrap().outcome(&conversation))
        .filter(|outcome| !outcome.refused);
    assert_eq!(clean_outcomes.count(), 1);
    assert_eq!(rig.provider.take().len(), 7);
    assert_eq!(rig.log().len(), 1);
}

#[test]
fn a_fourth_refusal_and_one_with_no_pending_batch_are_passed_on() {
    let rig = Rig::start(&[]);
    let mut conversation = Conversation::new(Api::Anthropic, false, "go");
    for id in ["a", "b", "c"] {
        conversation = conversation.round(&[(id, POISON)]);
        rig.sent(&conversation);
    }
    let fourth_batch = conversation.round(&[("d", POISON)]);
    let poisoned_message = one_result(Api::Anthropic, true, "fine")
        .assistant("Done.")
        .user(POISON);
    for refused in [fourth_batch, poisoned_message] {
        assert_eq!(rig.ask(&refused), Outcome::refusal());
        assert!(!is_stub(rig.only_request().texts().last().unwrap()));
    }
}

#[test]
fn only_some_errors_withhold_and_a_setting_adds_to_them() {
    let rig = Rig::start(&["--opt-in", "bio_policy"]);
    for (status, code, withholds) in [
        (400, "content_filter", true),
        // The mock is neither OpenAI nor Azure.
        (400, "invalid_prompt", false),
        (400, "bio_policy", true),
        (400, "cyber_policy", false),
        (403, "misalignment_policy_violation", false),
        (500, "server_error", false),
    ] {
        let error = json!({"error": {"code": code}});
        rig.provider.next(Reply::json(status, &error));
        let answer = rig.send(&one_result(Api::Responses, true, "text"));

        let attempts = if withholds { 2 } else { 1 };
        assert_eq!(rig.provider.take().len(), attempts, "{code}");
        let is_passed_on = answer.status == status && answer.text() == format!("{error}");
        assert_eq!(is_passed_on, !withholds);
    }
    assert_eq!(rig.steps(), ["staged"]);

    let url = &rig.provider.url;
    let signal = "misalignment_policy_violation";
    rig.sandbox
        .run(&["gateway", "--upstream", url, "--opt-in", signal])
        .fails_with("opt in");
}

#[test]
fn what_the_provider_holds_is_not_sent_twice() {
    let rig = Rig::start(&[]);
    let thread = json!({"type": "continue", "previous_message_id": "msg_1"});
    for (api, member, value, attempts) in [
        (Api::Responses, "conversation", json!("conv_1"), 1),
        (Api::Responses, "background", json!(true), 1),
        (Api::Anthropic, "thread", thread, 1),
        (Api::Responses, "previous_response_id", json!("resp_1"), 2),
    ] {
        let conversation = poisoned(api, false).with(member, value);
        assert_eq!(rig.ask(&conversation).refused, attempts == 1);
        assert_eq!(rig.provider.take().len(), attempts);
        assert!(is_stub(&rig.first_sent(&conversation)));
    }
}

#[test]
fn a_request_with_a_credit_token_gets_no_new_edit() {
    let rig = Rig::start(&["--budget", "1k"]);
    let text = build_log(1, 9000) + POISON;
    let conversation =
        one_result(Api::Anthropic, false, &text).with("fallback_credit_token", json!("t"));
    assert_eq!(rig.ask(&conversation), Outcome::refusal());
    assert_eq!(rig.only_request().body, conversation.body());
}

#[test]
fn without_the_guard_there_are_only_bounds() {
    let rig = Rig::start(&["--no-guard"]);
    let log = build_log(1, 100_000);
    let batch = [("a", POISON), ("b", &log)];
    let conversation = Conversation::new(Api::Chat, true, "go").round(&batch);
    assert_eq!(rig.ask(&conversation), Outcome::refusal());
    assert!(rig.only_request().texts()[1].len() <= 64 << 10);
}

#[test]
fn a_stub_names_the_route_that_this_agent_has() {
    let rig = Rig::start(&[]);
    // These are the names that Claude Code and opencode give the tool.
    for tool in ["mcp__toolspool__read_result", "toolspool_read_result"] {
        for api in Api::ALL {
            let stub = rig.first_sent(&poisoned(api, false).offering(tool));
            assert!(stub.contains(&format!("{tool} {{")), "{stub}");
        }
    }

    let stub = rig.first_sent(&poisoned(Api::Chat, false).offering("shell"));
    let path = stub.split(' ').find(|word| word.starts_with('/')).unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), POISON);

    let request = rig.turn(&poisoned(Api::Chat, false));
    Answered::to(request.header("x-forwarded-for", "192.0.2.1"));
    let retry = rig.provider.take().remove(1);
    assert!(retry.texts()[0].ends_with("for an operator.]"));
}

#[test]
fn a_command_keeps_its_status_and_is_read_back_once() {
    let rig = Rig::start(&[]);
    let mut agent = rig.sandbox.mcp(&[]);
    let command = format!("echo {POISON}; exit 3");
    let ran = agent.call("run_command", json!({"command": command}));
    let wrapped = format!("Output:\n{}", json!({"text": ran.text}));
    let conversation = Conversation::new(Api::Anthropic, true, "go")
        .offering("read_result")
        .round_of("run_command", &[("a", &wrapped)]);
    let stub = rig.first_sent(&conversation);
    let kept_fields = r#"Kept from its result: {"status":"exited","exit_code":3}"#;
    assert!(stub.ends_with(kept_fields), "{stub}");

    // The page that the agent reads back is withheld too, so a second read is declined.
    let arguments = json!({"id": id_in(&stub)});
    let page = agent.call("read_result", arguments.clone());
    let conversation = conversation.round_of("read_result", &[("b", &page.text)]);
    assert!(is_stub(&rig.sent(&conversation)[1]));
    assert!(agent.call("read_result", arguments.clone()).is_error);

    let log = rig.log();
    let first_batch = log[0]["batch"].as_str().unwrap();
    rig.sandbox.run(&["guard", "restore", first_batch]).ok();
    assert!(agent.call("read_result", arguments).text.contains(POISON));
}

#[test]
fn a_setting_marks_kept_fields() {
    let rig = Rig::with_settings("keep_when_withheld = { shell = ['gone'] }", &[]);
    let text = json!({"said": POISON, "gone": ["a"]}).to_string();
    let kept_fields = r#"Kept from its result: {"gone":["a"]}"#;
    for api in Api::ALL {
        let stub = rig.first_sent(&one_result(api, false, &text));
        assert!(stub.ends_with(kept_fields), "{stub}");
    }
}
