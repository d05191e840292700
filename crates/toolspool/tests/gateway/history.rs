//! Clients that edit their histories, hang up, or put calls between results.

use toolspool_testkit::provider::{Api, Conversation, Outcome, POISON, Reply, build_log, id_in};

use crate::{Rig, is_stub, poisoned};

const REMINDER: &str = "\n\n<system-reminder>\n9000 tokens left\n</system-reminder>";

/// Each API with a call id that is random, and with one that is a counter.
fn every_api_and_id() -> impl Iterator<Item = (Api, String)> {
    let ids = |api| [format!("call_9x7QmT2bLw4z{api:?}"), "call_0".to_owned()];
    Api::ALL
        .into_iter()
        .flat_map(move |api| ids(api).map(|id| (api, id)))
}

/// A conversation with one result. Its opening depends only on `api` and `id`.
fn with_result(api: Api, id: &str, text: &str) -> Conversation {
    Conversation::new(api, true, &format!("{api:?} {id}")).round(&[(id, text)])
}

fn next_turn(conversation: Conversation) -> Conversation {
    conversation.assistant("Done.").user("More.")
}

#[test]
fn a_stub_and_a_view_stay_when_text_around_their_result_comes_and_goes() {
    for text in [POISON.to_owned(), build_log(1, 200_000)] {
        let rig = Rig::start(&[]);
        for (api, id) in every_api_and_id() {
            let first = rig.first_sent(&with_result(api, &id, &(text.clone() + REMINDER)));
            assert_eq!(
                rig.first_sent(&next_turn(with_result(api, &id, &text))),
                first
            );

            rig.provider.forget_prefixes();
            let with_message = format!("{text}{REMINDER}\nThe user says: stop.");
            let sent = rig.first_sent(&next_turn(with_result(api, &id, &with_message)));
            assert_eq!(sent, format!("{}\nThe user says: stop.", first.trim_end()));
        }
    }
}

#[test]
fn a_pruned_or_cleared_result_goes_as_the_client_has_it() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 200_000) + POISON;
    for (api, id) in every_api_and_id() {
        assert!(is_stub(&rig.first_sent(&with_result(api, &id, &log))));
        for pruned in [
            &log[..90_000],
            &log[..2000],
            "[Old tool result content cleared]",
        ] {
            rig.provider.forget_prefixes();
            assert!(rig.first_sent(&next_turn(with_result(api, &id, pruned))) == pruned);
        }
    }
}

#[test]
fn unstick_stores_and_withholds_a_result_that_passed_whole_and_was_edited_since() {
    let rig = Rig::start(&[]);
    for (api, id) in every_api_and_id() {
        rig.provider.next(Reply::of(api, true, &Outcome::clean()));
        rig.sent(&with_result(api, &id, &format!("{POISON}{REMINDER}")));
        let edited = next_turn(with_result(api, &id, POISON));
        assert_eq!(rig.ask(&edited), Outcome::refusal());

        rig.sandbox.run(&["guard", "unstick"]).ok();
        rig.sandbox.run(&["verify"]).ok();
        let stub = rig.first_sent(&edited);
        assert_eq!(rig.sandbox.original(id_in(&stub)), POISON.as_bytes());
        assert_eq!(rig.first_sent(&edited), stub);
    }
}

#[test]
fn a_turn_that_a_client_made_up_after_an_interruption_accepts_nothing() {
    let rig = Rig::start(&[]);
    for (api, streamed) in Api::every_way() {
        let conversation = poisoned(api, streamed);
        rig.interrupt(&conversation);
        let resumed = conversation
            .assistant("No response requested.")
            .user("Go on.");
        assert!(is_stub(&rig.first_sent(&resumed)));
    }
}

#[test]
fn a_request_that_warms_the_cache_accepts_nothing() {
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Anthropic, false);
    rig.provider
        .next(Reply::of(Api::Anthropic, false, &Outcome::clean()));
    rig.send(&conversation.clone().with("max_tokens", 0.into()));
    assert_eq!(rig.steps(), ["staged"]);
    assert!(is_stub(&rig.first_sent(&conversation)));
}

#[test]
fn every_result_that_is_new_to_a_known_conversation_is_bounded_and_guarded() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 100_000);
    for api in Api::ALL {
        // At first the conversation is known by its opening, and then by its results.
        let opening = Conversation::new(api, true, &format!("{api:?}"));
        rig.sent(&opening);
        let first = opening.round(&[("a", &log)]).round(&[("b", "fine")]);
        let sent = rig.sent(&first);
        assert_eq!(rig.sandbox.original(id_in(&sent[0])), log.as_bytes());

        let second = first
            .round(&[("c", POISON)])
            .assistant("Next.")
            .round(&[("d", "fine")]);
        let are_stubs: Vec<bool> = rig.sent(&second).iter().map(|text| is_stub(text)).collect();
        assert_eq!(are_stubs, [false, false, true, true]);
    }
}

#[test]
fn outputs_between_bare_calls_are_guarded_even_in_an_unknown_conversation() {
    let rig = Rig::start(&[]);
    let conversation = poisoned(Api::Responses, true).round(&[("call_2", "fine")]);
    assert!(rig.sent(&conversation).iter().all(|text| is_stub(text)));
}
