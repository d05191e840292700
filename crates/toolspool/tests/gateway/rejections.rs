//! Requests that the provider finds invalid because of a result.

use serde_json::{Value, json};
use toolspool_testkit::provider::media::{base64, damaged_pdf, damaged_png, png};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Gate, Limits, Outcome, POISON, RUNTIME, Reply, build_log,
    id_in,
};

use crate::{Rig, is_stub, one_result};

const WINDOW_TOKENS: usize = 25_000;

impl Rig {
    /// Takes a turn that must end cleanly, and the turn after it. Returns the bodies that the provider
    /// got in the first. It fails if the second needs a retry, or if a result changes in it.
    #[track_caller]
    fn two_turns(&self, conversation: &Conversation) -> Vec<String> {
        assert_eq!(self.ask(conversation), Outcome::clean());
        let requests = self.provider.take();

        let next = conversation.clone().assistant("Done.").user("More.");
        assert_eq!(self.ask(&next), Outcome::clean());
        assert_eq!(
            self.only_request().results,
            requests.last().unwrap().results
        );

        let bodies = requests.into_iter().map(|request| request.body.to_vec());
        bodies
            .map(|body| String::from_utf8(body).unwrap())
            .collect()
    }

    fn with_small_window() -> Self {
        let rig = Self::start(&[]);
        rig.provider.set_limits(Limits {
            max_tokens: WINDOW_TOKENS,
            ..Limits::default()
        });
        rig
    }

    /// Checks that the client gets the very error that it would get without a gateway.
    #[track_caller]
    fn assert_error_is_unchanged(&self, conversation: &Conversation) {
        let direct = Answered::to(Caller::new(&self.provider.url).turn(conversation));
        self.provider.take();
        let answer = self.send(conversation);
        assert_eq!((answer.status, answer.text()), (400, direct.text()));
    }
}

fn image(api: Api, data: &str) -> Value {
    api.media("image/png", data)
}

#[test]
fn a_false_image_is_never_sent_and_its_note_leads_to_it() {
    let rig = Rig::start(&[]);
    let good = png(64, 64, 10);
    let bad = base64(b"<svg>not a picture</svg>");
    for api in Api::ALL {
        let images = [image(api, &good), image(api, &bad)];
        let bodies = rig.two_turns(&one_result(api, true, "shots").attaching(&images));
        let [body] = &bodies[..] else {
            panic!("{api:?} was retried")
        };
        assert!(body.contains(&good) && !body.contains(&bad), "{body}");
        let stored = rig.sandbox.original(id_in(body));
        assert!(String::from_utf8(stored).unwrap().contains(&bad));
    }
}

#[test]
fn a_sound_image_under_a_wrong_label_reaches_the_model() {
    let rig = Rig::start(&[]);
    let data = png(64, 64, 10);
    let mislabelled = Api::Anthropic.media("image/jpeg", &data);
    let bodies = rig.two_turns(&one_result(Api::Anthropic, true, "shot").attaching(&[mislabelled]));
    assert_eq!(bodies.len(), 1);
    assert!(bodies[0].contains(&data));
}

#[test]
fn a_rejected_image_or_document_becomes_a_note_and_the_rest_stays() {
    let rig = Rig::start(&[]);
    let good = png(64, 64, 10);
    for (api, streamed) in Api::every_way() {
        let broken_image =
            one_result(api, streamed, "the text").attaching(&[image(api, &damaged_png())]);
        let bodies = rig.two_turns(&broken_image);
        assert_eq!(bodies.len(), 2);
        assert!(bodies[1].contains("the text"), "{}", bodies[1]);
        assert!(
            bodies[1].contains("the provider rejected it"),
            "{}",
            bodies[1]
        );
        assert_eq!(rig.steps(), ["staged", "mended", "accepted"]);

        let blocks = [
            image(api, &good),
            api.media("application/pdf", &damaged_pdf()),
        ];
        let bodies = rig.two_turns(&one_result(api, streamed, "the text").attaching(&blocks));
        assert!(bodies[1].contains(&good), "{}", bodies[1]);
    }
}

#[test]
fn only_the_surplus_images_go() {
    let rig = Rig::start(&[]);
    let data = png(64, 64, 10);
    let images = vec![image(Api::Anthropic, &data); 103];
    let bodies = rig.two_turns(&one_result(Api::Anthropic, true, "shots").attaching(&images));
    assert_eq!(bodies[1].matches(&data).count(), 100);
}

#[test]
fn images_that_no_model_has_room_for_are_never_sent() {
    let rig = Rig::start(&[]);
    let api = Api::Anthropic;
    let small = png(64, 64, 10);
    let large = png(2500, 64, 10);
    let crowd = one_result(api, true, "shots").attaching(&vec![image(api, &large); 25]);
    assert_eq!(rig.two_turns(&crowd)[0].matches(&large).count(), 20);

    let old = one_result(api, true, "shots").attaching(&vec![image(api, &small); 20]);
    rig.sent(&old);
    let blocks = [
        image(api, &large),
        image(api, &small),
        image(api, &damaged_png()),
    ];
    let bodies = rig.two_turns(&old.round(&[("call_2", "more")]).attaching(&blocks));
    // The retry is for the damaged image, and does not bring the large one back.
    assert_eq!(bodies.len(), 2);
    assert_eq!(bodies[0].matches(&small).count(), 21);
    assert!(bodies.iter().all(|body| !body.contains(&large)));

    let flood = one_result(api, true, "shots").attaching(&vec![image(api, &small); 601]);
    let bodies = rig.two_turns(&flood);
    assert_eq!(bodies[0].matches(&small).count(), 600);
    assert_eq!(bodies[1].matches(&small).count(), 100);
}

/// A block that holds `text` as a file in base64.
fn text_file(api: Api, text: &str) -> Value {
    let pdf = api.media("application/pdf", &base64(text.as_bytes()));
    serde_json::from_str(&pdf.to_string().replace("application/pdf", "text/plain")).unwrap()
}

#[test]
fn a_large_text_file_in_base64_becomes_a_view_and_an_image_beside_it_stays() {
    let rig = Rig::start(&[]);
    let log = build_log(1, 300_000);
    let good = png(64, 64, 10);
    for api in Api::ALL {
        let blocks = [text_file(api, &log), image(api, &good)];
        let bodies = rig.two_turns(&one_result(api, true, "a file").attaching(&blocks));
        let [body] = &bodies[..] else {
            panic!("{api:?} was retried")
        };
        assert!(body.len() < 100_000, "{api:?}");
        assert!(body.contains("error[E0308]") && body.contains(&good));
        assert!(rig.sandbox.original(id_in(body)) == format!("a file\n{log}").as_bytes());
    }
}

#[test]
fn a_rejected_block_of_any_type_is_cured_and_its_text_stays() {
    let rig = Rig::start(&[]);
    let api = Api::Anthropic;
    let not_a_pdf = "messages.2.content.0.tool_result.content.1.document.source.base64.media_type: \
        Input should be 'application/pdf'";
    let unknown_type =
        "Input tag 'resource' found using 'type' does not match any of the expected tags";
    let source = json!({"type": "base64", "media_type": "application/zip", "data": "UEsDBA=="});
    let archive = json!({"type": "document", "source": source});
    let resource = json!({"type": "resource", "resource": {"uri": "a", "text": "its words"}});
    for (block, message, expected) in [
        (archive, not_a_pdf, "A document was left out"),
        (text_file(api, "its words"), not_a_pdf, "its words"),
        (resource, unknown_type, "its words"),
    ] {
        let error = json!({"error": {"type": "invalid_request_error", "message": message}});
        rig.provider.next(Reply::json(400, &error));
        let sent_block = block.to_string();
        let bodies = rig.two_turns(&one_result(api, true, "a file").attaching(&[block]));
        assert!(bodies[0].contains(&sent_block) && !bodies[1].contains(&sent_block));
        assert!(bodies[1].contains(expected), "{}", bodies[1]);
    }

    let source = json!({"type": "text", "media_type": "text/plain", "data": "its words"});
    let document = json!({"type": "document", "source": source});
    let mut failure = one_result(api, true, "failed").attaching(&[document]);
    failure.turns[2]["content"][0]["is_error"] = true.into();
    assert_eq!(rig.ask(&failure), Outcome::clean());
    assert_eq!(rig.only_request().texts(), ["failed\nits words"]);
}

#[test]
fn the_cure_of_a_named_text_file_keeps_a_document_beside_it_and_is_never_blank() {
    let rig = Rig::start(&[]);
    let api = Api::Anthropic;
    let pdf = base64(b"%PDF-1.7");
    let message = "messages.2.content.0.tool_result.content.1.document.source.base64.media_type: \
        Input should be 'application/pdf'";
    let error = json!({"error": {"type": "invalid_request_error", "message": message}});

    for (text, expected) in [
        ("its words", "its words"),
        ("", "[The result has no text.]"),
    ] {
        rig.provider.next(Reply::json(400, &error));
        let blocks = [text_file(api, text), api.media("application/pdf", &pdf)];
        let bodies = rig.two_turns(&one_result(api, true, " ").attaching(&blocks));
        assert!(bodies[1].contains(expected), "{}", bodies[1]);
        assert!(bodies[1].contains(&pdf) && !bodies[1].contains("text/plain"));
    }
}

#[test]
fn a_rejection_that_comes_too_late_for_a_retry_is_cured_in_the_next_request() {
    let rig = Rig::with_settings("hold_limit = '50ms'", &[]);
    let log = build_log(1, 60_000);
    let error = json!({"error": {"message": "Your input exceeds the context window."}});
    let event = format!("data: {error}\n\n");
    let reject_late = |conversation: &Conversation| {
        let gate = Gate::default();
        rig.provider
            .next(Reply::stream().wait(&gate).then(event.clone()));
        let body = RUNTIME.block_on(async {
            let response = rig.turn(conversation).send().await.unwrap();
            gate.open();
            response.text().await.unwrap()
        });
        assert_eq!(body, event);
        rig.only_request();
    };
    for api in Api::ALL {
        let conversation = one_result(api, true, &log);
        reject_late(&conversation);
        assert!(rig.first_sent(&conversation).len() < 10_000);
        assert_eq!(rig.steps(), ["staged", "mended", "accepted"]);

        let conversation = one_result(api, true, &log);
        reject_late(&conversation);
        reject_late(&conversation);
        assert!(rig.first_sent(&conversation) == log);
    }
}

#[test]
fn a_body_that_is_too_large_loses_its_large_images() {
    let rig = Rig::start(&[]);
    rig.provider.set_limits(Limits {
        max_body_bytes: 1 << 20,
        ..Limits::default()
    });
    let small = png(65, 65, 100);
    for api in Api::ALL {
        let large = image(api, &png(64, 64, 500_000));
        let images = [large.clone(), image(api, &small), large];
        let bodies = rig.two_turns(&one_result(api, true, "shots").attaching(&images));
        assert!(bodies[1].contains(&small));
    }
}

#[test]
fn half_a_surrogate_pair_and_an_empty_error_are_mended_before_they_are_sent() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let conversation = one_result(api, false, "Like HALF!");
        let answer = rig.post(
            conversation.path(),
            conversation.body().replace("HALF", "\\ud83d"),
        );
        assert_eq!(answer.status, 200, "{answer:?}");
        assert_eq!(rig.only_request().texts(), ["Like \u{fffd}!"]);
    }
    let mut empty_error = one_result(Api::Anthropic, false, "");
    empty_error.turns[2]["content"][0]["is_error"] = true.into();
    assert_eq!(rig.two_turns(&empty_error).len(), 1);
}

#[test]
fn an_overflow_shrinks_the_new_views_and_cuts_a_read_at_its_end() {
    let rig = Rig::with_small_window();
    let log = build_log(1, 60_000);
    let file = build_log(2, 300_000);
    for (api, streamed) in Api::every_way() {
        let old = one_result(api, streamed, &log[..30_000]);
        rig.sent(&old);
        let sent = rig.sent(&old.round(&[("a", &log), ("b", &log), ("c", "small")]));
        assert!(sent[0] == log[..30_000]);
        assert!(sent[1].contains("error[E0308]"));
        assert_eq!(rig.sandbox.original(id_in(&sent[2])), log.as_bytes());
        assert_eq!(sent[3], "small");

        let read = Conversation::new(api, streamed, &format!("read {api:?} {streamed}"));
        let read = read.round_of("Read", &[("a", &file)]);
        assert_eq!(rig.two_turns(&read).len(), 2);
        let sent = rig.first_sent(&read);
        let (start, note) = sent.split_once("[The file is incomplete").unwrap();
        assert!(start.len() > 10_000 && file.starts_with(start));
        assert!(note.contains("Do not write the file whole"));
    }
}

#[test]
fn an_overflow_of_the_history_reaches_the_client_and_leaves_no_edit() {
    let rig = Rig::with_small_window();
    let log = build_log(1, 60_000);
    for api in Api::ALL {
        let long_history = Conversation::new(
            api,
            true,
            &format!("{api:?}{}", "word ".repeat(WINDOW_TOKENS)),
        );
        rig.assert_error_is_unchanged(&long_history.clone().round(&[("a", "small")]));
        rig.only_request();

        // This batch may be the cause, but no view of it is small enough.
        let conversation = long_history.round(&[("b", &log)]);
        rig.assert_error_is_unchanged(&conversation);
        assert_eq!(rig.provider.take().len(), 2);
        rig.provider.next(Reply::of(api, true, &Outcome::clean()));
        assert!(rig.first_sent(&conversation) == log);
    }
}

#[test]
fn a_second_cause_that_the_first_error_hid_is_cured_on_the_next_turn() {
    let rig = Rig::start(&[]);
    let api = Api::Anthropic;
    let blocks = [
        image(api, &damaged_png()),
        api.media("application/pdf", &damaged_pdf()),
    ];
    let conversation = one_result(api, true, "two faults").attaching(&blocks);
    assert_eq!(rig.send(&conversation).status, 400);
    rig.provider.take();
    assert_eq!(rig.two_turns(&conversation).len(), 2);
}

#[test]
fn a_batch_with_three_faults_does_not_stay_stuck() {
    let rig = Rig::with_small_window();
    let file = build_log(1, 300_000);
    for api in Api::ALL {
        let blocks = [
            image(api, &damaged_png()),
            api.media("application/pdf", &damaged_pdf()),
        ];
        let conversation = Conversation::new(api, true, &format!("{api:?}"))
            .round_of("Read", &[("a", &file)])
            .attaching(&blocks);
        assert!(
            (0..3).any(|_| rig.send(&conversation).status == 200),
            "{api:?}"
        );
    }
}

#[test]
fn an_ordinary_error_of_the_retry_reaches_the_client_and_undoes_the_notes() {
    let rig = Rig::start(&[]);
    let api = Api::Anthropic;
    let data = png(64, 64, 10);
    let conversation = one_result(api, true, "shot").attaching(&[image(api, &data)]);
    let error =
        |kind, message| json!({"type": "error", "error": {"type": kind, "message": message}});
    let rejection = error("invalid_request_error", "Could not process image");
    rig.provider.next(Reply::json(400, &rejection));
    rig.provider
        .next(Reply::json(529, &error("overloaded_error", "Overloaded")));

    assert_eq!(rig.send(&conversation).status, 529);
    rig.provider.take();
    assert!(rig.two_turns(&conversation)[0].contains(&data));
}

#[test]
fn a_refusal_of_the_retry_withholds_the_whole_batch() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let conversation = one_result(api, true, POISON).attaching(&[image(api, &damaged_png())]);
        assert!(is_stub(&rig.first_sent(&conversation)));
        let steps = ["staged", "mended", "withheld", "retried", "recovered"];
        assert_eq!(rig.steps(), steps);
    }
}

#[test]
fn unstick_finds_an_image_that_is_rejected_after_it_was_accepted() {
    let rig = Rig::start(&[]);
    for api in Api::ALL {
        let conversation = one_result(api, true, "shot").attaching(&[image(api, &damaged_png())]);
        rig.provider.next(Reply::of(api, true, &Outcome::clean()));
        rig.sent(&conversation);
        let next = conversation.assistant("Done.").user("More.");
        rig.assert_error_is_unchanged(&next);

        rig.sandbox.run(&["guard", "unstick"]).ok();
        assert!(is_stub(&rig.first_sent(&next)));
    }
}
