//! The guard's records: views, stubs, retries and an operator's decisions.

use serde_json::{Value, json};
use toolspool_testkit::provider::media::damaged_png;
use toolspool_testkit::provider::{
    Answered, Conversation, Gate, Gateway, Outcome, POISON, RUNTIME, Reply, build_log, id_in,
};
use toolspool_testkit::{Client, ToolResult};

use crate::{Rig, is_stub, opening, with_result};

on_every_backend!(
    any_text_is_stored_as_it_was_sent,
    two_gateways_make_one_retry,
    a_mended_result_is_known_through_an_edit,
    operators_see_and_overrule_the_guard,
    a_withheld_page_declines_its_original,
    turning_readback_off_covers_what_was_withheld_before,
);

/// Returns the names of the steps that a batch in `guard log` took.
fn steps_of(batch: &Value) -> Vec<&str> {
    let steps = batch["steps"].as_array().unwrap();
    steps
        .iter()
        .map(|step| step["step"].as_str().unwrap())
        .collect()
}

fn start_read_server(rig: &Rig) -> Client {
    Client::connect(&mut rig.command(&["mcp", "--tools", "read"]))
}

fn read_original(server: &mut Client, stub: &str) -> ToolResult {
    server.call("read_result", json!({"id": id_in(stub)}))
}

fn any_text_is_stored_as_it_was_sent(rig: &Rig) {
    // PostgreSQL's text cannot hold NUL, so the store escapes it with U+0001.
    let awkward_lines = "a\u{1}0 \0 \u{1}1 é ?1 '$1' \\ \n".repeat(20);
    let text = format!("{awkward_lines}\n{}", build_log(1, 200_000));
    let long_name: String = (0..9000).map(|_| fastrand::alphanumeric()).collect();
    let tool = format!("{long_name}\0__Read");
    let call_id = "call\0\u{1}0";
    let conversation = opening("go").round_of(&tool, &[(call_id, &text), ("call_2", "")]);

    let sent = rig.send(&rig.gateway(&[]).client, &conversation);
    assert!(sent[0].len() < text.len());
    assert_eq!(sent[0][..1000], text[..1000]);

    let next_turn = conversation.assistant("Done.").user("More.");
    assert_eq!(rig.send(&rig.gateway(&[]).client, &next_turn), sent);
    assert_eq!(rig.guard_log(&[])[0]["results"][0]["call_id"], call_id);
}

fn a_mended_result_is_known_through_an_edit(rig: &Rig) {
    let gateway = rig.gateway(&[]);
    let log = build_log(1, 100_000);
    let with_image = |text: &str| {
        let conversation = opening("go").round(&[("call_9x7QmT2bLw4z", text)]);
        let image = conversation.api.media("image/png", &damaged_png());
        conversation.attaching(&[image])
    };
    rig.send(&gateway.client, &opening("go"));
    let sent = rig.send(
        &gateway.client,
        &with_image(&format!("{log}\n<note>x</note>")),
    );
    let edited = with_image(&log).assistant("Done.").user("More.");
    assert_eq!(rig.send(&gateway.client, &edited), sent);

    let batches = rig.guard_log(&[]);
    assert_eq!(batches.len(), 1);
    assert_eq!(steps_of(&batches[0]), ["staged", "mended", "accepted"]);
    rig.assert_verifies(2);
}

/// Sends one turn through both gateways, and has the provider refuse both at the same moment.
/// Returns whether each client got the refusal.
fn race(rig: &Rig, gateways: &[Gateway; 2], conversation: &Conversation) -> Vec<bool> {
    let gate = Gate::default();
    let refusal = Reply::new(200)
        .header("content-type", "application/json")
        .wait(&gate)
        .then(Outcome::refusal().document(conversation.api).to_string());

    let mut requests = Vec::new();
    for gateway in gateways {
        rig.provider.next(refusal.clone());
        requests.push(RUNTIME.spawn(Answered::receive(gateway.client.turn(conversation))));
    }
    gate.until_waiting(2);
    gate.open();

    let mut refused = Vec::new();
    for request in requests {
        let answer = RUNTIME.block_on(request).unwrap().unwrap();
        refused.push(answer.outcome(conversation).refused);
    }
    refused
}

fn two_gateways_make_one_retry(rig: &Rig) {
    let gateways = [rig.gateway(&[]), rig.gateway(&[])];
    for round in 0..5 {
        let log = build_log(round, 70_000);
        let conversation =
            opening(&format!("race {round}")).round(&[("call_1", &log), ("call_2", POISON)]);
        let refused = race(rig, &gateways, &conversation);
        assert_ne!(refused[0], refused[1]);

        let [first, second, retry] = &rig.provider.take()[..] else {
            panic!("there was not exactly one retry")
        };
        assert_eq!(first.texts(), second.texts());
        assert!(retry.texts().into_iter().all(is_stub));
        for gateway in &gateways {
            assert_eq!(rig.send(&gateway.client, &conversation), retry.texts());
        }
    }

    let batches = rig.guard_log(&[]);
    assert_eq!(batches.len(), 5);
    for batch in &batches {
        let steps = steps_of(batch);
        let retries = steps.iter().filter(|&&step| step == "retried").count();
        assert_eq!(retries, 1);
    }
    rig.assert_verifies(10);
}

fn operators_see_and_overrule_the_guard(rig: &Rig) {
    let gateway = rig.gateway(&[]);
    let log = build_log(7, 100_000);
    let accepted = with_result(&log);
    let view = rig.send(&gateway.client, &accepted).remove(0);
    let refused = accepted.clone().round(&[("call_2", POISON)]);
    let stub = rig.send(&gateway.client, &refused).remove(1);
    assert!(is_stub(&stub), "{stub}");
    assert!(stub.contains("read_result"), "{stub}");
    assert!(!stub.contains('/'), "{stub}");

    let batches = rig.guard_log(&[]);
    assert_eq!(steps_of(&batches[0]), ["staged", "accepted"]);
    assert_eq!(
        steps_of(&batches[1]),
        ["staged", "withheld", "retried", "recovered"]
    );
    assert_eq!(rig.guard_log(&["--withheld"]), batches[1..]);

    let stats = rig.run(&["stats", "--json"]).ok().json();
    assert_eq!(stats["total"]["produced_bytes"], log.len() + POISON.len());
    let page = rig.run(&["report", "-o", "-"]).ok().stdout;
    for words in [
        "2 batches",
        "1 drew a refusal",
        "mismatched types",
        id_in(&view),
    ] {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains(POISON));
    assert!(!page.contains("pg-dummy"));

    let id_prefix = |index: usize| &batches[index]["batch"].as_str().unwrap()[..6];
    rig.run(&["guard", "unstick", id_prefix(0)]).ok();
    rig.provider.forget_prefixes();
    assert!(is_stub(&rig.send(&gateway.client, &accepted)[0]));

    rig.run(&["guard", "restore", id_prefix(1)]).ok();
    rig.provider.forget_prefixes();
    assert!(gateway.client.ask(&refused).refused);
    assert_eq!(rig.received()[1], POISON);
}

fn a_withheld_page_declines_its_original(rig: &Rig) {
    let gateway = rig.gateway(&[]);
    let conversation = with_result(POISON);
    let stub = rig.send(&gateway.client, &conversation).remove(0);

    let mut server = start_read_server(rig);
    let page = read_original(&mut server, &stub).text;
    assert!(page.ends_with(POISON), "{page}");

    let with_page = conversation.round(&[("call_2", &page)]);
    let stub_of_page = rig.send(&gateway.client, &with_page).remove(1);
    assert!(stub_of_page.contains("for an operator"), "{stub_of_page}");
    let declined = read_original(&mut server, &stub).text;
    assert!(declined.contains("until one restores it"), "{declined}");
}

fn turning_readback_off_covers_what_was_withheld_before(rig: &Rig) {
    let conversation = with_result(POISON);
    let stub = rig.send(&rig.gateway(&[]).client, &conversation).remove(0);

    let sent = rig.send(&rig.gateway(&["--readback", "false"]).client, &conversation);
    assert_eq!(sent, [stub.as_str()]);
    read_original(&mut start_read_server(rig), &stub).fails_with("kept for an operator");
}
