//! Views, and a prefix that stays.

use serde_json::{Value, json};
use toolspool_testkit::provider::{Answered, Api, Caller, Conversation, build_log, id_in};

use crate::{Rig, one_result};

const KIB: usize = 1024;

#[test]
fn a_large_result_becomes_a_view_that_no_restart_or_fork_changes() {
    let (mut rig, log) = (Rig::start(&[]), build_log(1, 230_000));
    let conversations = Api::ALL.map(|api| one_result(api, true, &log));
    let views = conversations
        .each_ref()
        .map(|conversation| rig.sent(conversation).remove(0));
    rig.restart(&["--budget", "1MiB"]);
    for (conversation, view) in conversations.into_iter().zip(views) {
        assert!(view.len() <= 64 * KIB && view.contains("error[E0308]"));
        assert_eq!(rig.sandbox.original(id_in(&view)), log.as_bytes());
        for branch in ["one", "two"] {
            assert_eq!(
                rig.sent(&conversation.clone().round(&[(branch, branch)])),
                [&view, branch]
            );
        }
    }
}

#[test]
fn a_batch_is_shared_out_and_file_reads_stand_outside_it() {
    let rig = Rig::with_settings(
        "tool_budgets = { grep = '2k', fetch = '2k' }",
        &["--tool-budget", "fetch=off"],
    );
    let (medium, large) = (build_log(1, 28_000), build_log(2, 120_000));
    let ids = Vec::from_iter((0..12).map(|id| id.to_string()));
    let mut batch = Vec::from_iter(ids.iter().map(|id| (&**id, &*medium)));
    batch.push(("small", "ok"));
    let sent = rig.sent(&Conversation::new(Api::Chat, false, "batch").round(&batch));
    assert!(sent.concat().len() <= 192 * KIB && sent[12] == "ok");

    for (tool, whole) in [("Read", true), ("fetch", true), ("grep", false)] {
        let sent = rig.sent(
            &Conversation::new(Api::Anthropic, false, tool)
                .round_of(tool, &[("a", &large), ("b", &large)]),
        );
        assert!(
            sent.iter().all(|text| if whole {
                *text == large
            } else {
                text.len() <= 2 * KIB
            }),
            "{tool}"
        );
    }
}

#[test]
fn a_page_of_read_result_is_not_bounded_again() {
    let rig = Rig::start(&["--budget", "2k"]);
    let conversation = one_result(Api::Responses, true, &build_log(1, 100_000));
    let page = rig
        .sandbox
        .mcp(&[])
        .call(
            "read_result",
            json!({"id": id_in(&rig.sent(&conversation)[0]), "offset": 0}),
        )
        .text;
    assert!(page.len() > 20 * KIB);
    assert_eq!(
        rig.sent(&conversation.round_of("read_result", &[("b", &page)]))[1],
        page
    );
}

#[test]
fn a_result_is_known_through_a_new_key_a_moved_marker_and_a_list() {
    let (rig, log) = (Rig::start(&["--budget", "2k"]), build_log(1, 9000));
    let mut conversation = one_result(Api::Anthropic, false, &log);
    let view = rig.sent(&conversation).remove(0);
    let part = |text: &str| json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]);
    conversation.turns[0]["content"] = part(conversation.turns[0]["content"].as_str().unwrap());
    conversation.turns[2]["content"][0]["content"] = part(&log);
    Answered::to(
        rig.gateway
            .client
            .turn(&conversation.assistant("Done.").user("More."))
            .header("x-api-key", "rotated"),
    );
    let body: Value = serde_json::from_slice(&rig.only_request().body).unwrap();
    assert_eq!(body["messages"][2]["content"][0]["content"], part(&view));
}

#[test]
fn results_from_before_the_gateway_are_left_alone() {
    let (rig, log) = (Rig::start(&[]), build_log(1, 100_000));
    for api in Api::ALL {
        let earlier = one_result(api, false, &log);
        Caller::new(&rig.provider.url).ask(&earlier);
        let sent = rig.sent(&earlier.round(&[("b", &log)]));
        assert!(sent[0] == log && sent[1] != log);
    }
}

#[test]
fn counting_and_compaction_get_the_same_edits_and_settle_nothing() {
    let (rig, log) = (Rig::start(&[]), build_log(1, 100_000));
    for (api, path) in [
        (Api::Anthropic, "/v1/messages/count_tokens"),
        (Api::Responses, "/v1/responses/input_tokens"),
        (Api::Responses, "/v1/responses/compact"),
        (Api::Gemini, "/v1beta/models/mock:countTokens"),
    ] {
        let conversation = one_result(api, false, &log);
        assert_eq!(
            Answered::to(rig.gateway.client.post(path, conversation.body())).status,
            200
        );
        let counted = rig.only_request();
        assert_eq!(rig.steps(), ["staged"]);
        assert!(counted.texts()[0] != log && rig.sent(&conversation) == counted.texts());
    }
}
