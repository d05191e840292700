//! Large results become views, and a view never changes once it was sent.

use serde_json::{Value, json};
use toolspool_testkit::provider::{Answered, Api, Caller, Conversation, Reply, build_log, id_in};

use crate::{Rig, one_result};

const KIB: usize = 1024;

#[test]
fn a_large_result_becomes_a_view_that_no_restart_or_fork_changes() {
    let mut rig = Rig::start(&[]);
    let log = build_log(1, 230_000);
    let conversations = Api::ALL.map(|api| one_result(api, true, &log));
    let views = conversations
        .each_ref()
        .map(|conversation| rig.first_sent(conversation));

    rig.restart(&["--budget", "1MiB"]);
    for (conversation, view) in conversations.into_iter().zip(views) {
        assert!(view.len() <= 64 * KIB);
        assert!(view.contains("error[E0308]"));
        assert_eq!(rig.sandbox.original(id_in(&view)), log.as_bytes());
        for branch in ["one", "two"] {
            let fork = conversation.clone().round(&[(branch, branch)]);
            assert_eq!(rig.sent(&fork), [&view, branch]);
        }
    }
}

#[test]
fn a_batch_is_shared_out_and_file_reads_stand_outside_it() {
    let rig = Rig::with_settings(
        "tool_budgets = { grep = '2k', fetch = '2k' }",
        &["--tool-budget", "fetch=off"],
    );
    let medium = build_log(1, 28_000);
    let ids: Vec<String> = (0..12).map(|id| id.to_string()).collect();
    let mut batch: Vec<_> = ids.iter().map(|id| (id.as_str(), &*medium)).collect();
    batch.push(("small", "ok"));
    let sent = rig.sent(&Conversation::new(Api::Chat, false, "batch").round(&batch));
    assert!(sent.concat().len() <= 192 * KIB);
    assert_eq!(sent[12], "ok");

    let large = build_log(2, 120_000);
    for (tool, stays_whole) in [("Read", true), ("fetch", true), ("grep", false)] {
        let conversation = Conversation::new(Api::Anthropic, false, tool)
            .round_of(tool, &[("a", &large), ("b", &large)]);
        for text in rig.sent(&conversation) {
            if stays_whole {
                assert!(text == large, "{tool}");
            } else {
                assert!(text.len() <= 2 * KIB, "{tool}");
            }
        }
    }
}

#[test]
fn a_page_of_read_result_is_not_bounded_again() {
    let rig = Rig::start(&["--budget", "2k"]);
    let conversation = one_result(Api::Responses, true, &build_log(1, 100_000));
    let view = rig.first_sent(&conversation);
    let arguments = json!({"id": id_in(&view), "offset": 0});
    let page = rig.sandbox.mcp(&[]).call("read_result", arguments).text;
    assert!(page.len() > 20 * KIB);

    let conversation = conversation.round_of("read_result", &[("b", &page)]);
    assert_eq!(rig.sent(&conversation)[1], page);
}

/// `text` as a list of one Anthropic block that has a cache marker.
fn marked_block(text: &str) -> Value {
    json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}])
}

#[test]
fn a_result_is_known_through_a_new_key_a_moved_marker_and_a_list() {
    let rig = Rig::start(&["--budget", "2k"]);
    let log = build_log(1, 9000);
    let mut conversation = one_result(Api::Anthropic, false, &log);
    let view = rig.first_sent(&conversation);

    let opening = &mut conversation.turns[0]["content"];
    *opening = marked_block(opening.as_str().unwrap());
    conversation.turns[2]["content"][0]["content"] = marked_block(&log);
    let conversation = conversation.assistant("Done.").user("More.");
    Answered::to(rig.turn(&conversation).header("x-api-key", "rotated"));

    let body: Value = serde_json::from_slice(&rig.only_request().body).unwrap();
    let result = &body["messages"][2]["content"][0];
    assert_eq!(result["content"], marked_block(&view));
}

#[test]
fn results_from_before_the_gateway_are_left_alone() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 100_000);
    for api in Api::ALL {
        let earlier = one_result(api, false, &log);
        Caller::new(&rig.provider.url).ask(&earlier);
        let sent = rig.sent(&earlier.round(&[("b", &log)]));
        assert!(sent[0] == log);
        assert!(sent[1] != log);
    }
}

#[test]
fn counting_and_compaction_get_the_same_edits_and_settle_nothing() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 100_000);
    for (api, path) in [
        (Api::Anthropic, "/v1/messages/count_tokens"),
        (Api::Responses, "/v1/responses/input_tokens"),
        (Api::Responses, "/v1/responses/compact"),
        (Api::Gemini, "/v1beta/models/mock:countTokens"),
    ] {
        let conversation = one_result(api, false, &log);
        assert_eq!(rig.post(path, conversation.body()).status, 200);
        let counted = rig.only_request();
        assert_eq!(rig.steps(), ["staged"]);
        assert!(counted.texts()[0] != log);
        assert!(rig.sent(&conversation) == counted.texts());
    }
}

#[test]
fn nothing_of_a_result_that_passes_whole_is_stored() {
    let rig = Rig::start(&[]);
    let secret = "API_KEY=not-for-the-disk";
    for (api, streamed) in Api::every_way() {
        assert_eq!(rig.sent(&one_result(api, streamed, secret)), [secret]);
    }
    let store = rig.sandbox.store();
    assert_eq!(store.join("originals").read_dir().unwrap().count(), 0);
    for name in ["ledger.db", "ledger.db-wal"] {
        let bytes = std::fs::read(store.join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(secret));
    }
}

#[test]
fn a_read_has_no_hole_when_only_an_earlier_response_named_its_tool() {
    let rig = Rig::start(&[]);
    let call = |id, name| json!({"type": "function_call", "call_id": id, "name": name});
    let calls = [call("call_1", "read_file"), call("call_2", "shell")];
    let response = json!({"id": "resp_1", "status": "completed", "output": calls});
    rig.provider.next(Reply::json(200, &response));
    rig.send(&Conversation::new(Api::Responses, false, "go"));
    rig.provider.take();

    let log = build_log(1, 100_000);
    let output = |id| json!({"type": "function_call_output", "call_id": id, "output": log});
    let outputs = [output("call_1"), output("call_2")];
    let request = json!({"previous_response_id": "resp_1", "input": outputs});
    rig.post("/v1/responses", request.to_string());
    let sent: Value = serde_json::from_slice(&rig.only_request().body).unwrap();
    assert!(sent["input"][0]["output"] == log);
    assert!(sent["input"][1]["output"] != log);
}
