//! Which results are the same as before, and which are new.

use toolspool_guard::{Decision, Form, Plan, Reason, Request, ToolResult};

use crate::{Host, lines, request, result, texts};

const FIRST_ID: &str = "toolu_01A09q90qw90lq917835lq1";
const SECOND_ID: &str = "toolu_01A09q90qw90lq917835lq2";

fn are_stubs(plan: &Plan) -> Vec<bool> {
    let forms = plan.forms();
    forms.map(|form| matches!(form, Form::Stub(_))).collect()
}

fn with_images<'a>(result: ToolResult<'a>, attachments: &'a [&'a str]) -> ToolResult<'a> {
    ToolResult {
        attachments,
        ..result
    }
}

#[test]
fn images_are_part_of_a_result_but_may_be_dropped_from_it() {
    let host = Host::new();
    let shot = |images| with_images(result("call_0", "Took a screenshot"), images);
    let stub = host.stub(shot(&["first image"]));

    assert_eq!(host.sent(&[shot(&["first image"])], 0), [stub.as_str()]);
    assert_eq!(host.sent(&[shot(&[])], 1), [stub]);
    assert_eq!(host.sent(&[shot(&["second image"])], 0), [""]);
}

#[test]
fn a_longer_result_of_another_run_is_not_taken_for_the_first_runs() {
    let host = Host::new();
    let log = lines(100_000);
    let first = host.sent(&[result("call_0", &log)], 0).remove(0);
    let longer = log + "\nerror: this time it failed\n";
    let second = host.sent(&[result("call_0", &longer)], 0).remove(0);
    assert_eq!(host.original(&second), longer.as_bytes());
    assert_ne!(first, second);
}

#[test]
fn a_pruned_result_is_withheld_only_when_nothing_newer_can_be() {
    let host = Host::new();
    let log = lines(100_000);
    host.answer(&[result(FIRST_ID, &log)]);
    let middle = result("middle", "fine");
    let mut plan = host.prepare(&[result(FIRST_ID, &log), middle], 1);
    host.guard.accept(&mut plan).unwrap();

    let results = [
        result(FIRST_ID, &log[..70_000]),
        middle,
        result(SECOND_ID, "new"),
    ];
    let mut plan = host.prepare(&results, 2);
    assert_eq!(texts(&plan), [""; 3]);
    assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
    assert_eq!(are_stubs(&plan), [false, false, true]);
    assert_eq!(
        host.refuse(&mut plan),
        Decision::PassOn(Reason::AlreadyWithheld)
    );

    let mut next_turn = host.prepare(&results, 2);
    host.refuse(&mut next_turn);
    assert_eq!(are_stubs(&next_turn), [true, false, true]);
}

#[test]
fn an_edit_after_a_purge_lets_nothing_through() {
    let host = Host::new();
    host.stub(result(FIRST_ID, "secret"));
    host.store().purge(None).unwrap();
    let edited = [result(FIRST_ID, "secret\n<reminder>x</reminder>")];
    assert_eq!(are_stubs(&host.prepare(&edited, 1)), [true]);
}

#[test]
fn a_result_that_signed_thinking_follows_never_changes() {
    let host = Host::new();
    let log = lines(100_000);
    let results = [
        result("a", "unjudged"),
        result("b", &log),
        result("c", "new"),
    ];
    host.prepare(&results[..1], 0);

    let signed = Request {
        signed: 2,
        ..request(&results, 2)
    };
    let mut plan = host.guard.prepare(&signed).unwrap();
    host.refuse(&mut plan);
    assert_eq!(texts(&plan)[..2], ["", ""]);
    assert_eq!(are_stubs(&plan), [false, false, true]);
}

#[test]
fn an_older_batch_without_a_verdict_is_withheld_only_after_the_newest() {
    let host = Host::new();
    let results = [result("a", "its verdict was lost"), result("b", "new")];
    host.prepare(&results[..1], 0);
    for expected in [[false, true], [true, true]] {
        let mut plan = host.prepare(&results, 1);
        assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
        assert_eq!(are_stubs(&plan), expected);
    }
}

#[test]
fn a_host_may_ask_for_stable_views_of_a_history_from_elsewhere() {
    let host = Host::new();
    let log = lines(100_000);
    let results = [result("a", &log), result("b", "small"), result("c", "new")];
    let resumed = Request {
        bounds_old: true,
        ..request(&results, 2)
    };
    let mut plan = host.guard.prepare(&resumed).unwrap();
    let sent = texts(&plan);
    assert_eq!(host.original(&sent[0]), log.as_bytes());

    host.refuse(&mut plan);
    assert_eq!(are_stubs(&plan), [false, false, true]);
    assert_eq!(
        texts(&host.guard.prepare(&resumed).unwrap())[..2],
        sent[..2]
    );
}

#[test]
fn a_result_without_text_is_known_by_its_images() {
    let reminder = "<system-reminder>Be brief.</system-reminder>";
    for first_text in ["", reminder] {
        let host = Host::new();
        let shot = |text| with_images(result(FIRST_ID, text), &["an image"]);
        let stub = host.stub(shot(first_text));

        assert_eq!(host.sent(&[shot("")], 1), [stub.as_str()]);
        let with_caption = format!("{stub}\nTook a screenshot");
        assert_eq!(host.sent(&[shot("Took a screenshot")], 1), [with_caption]);
        assert_eq!(host.sent(&[result(FIRST_ID, "[cleared]")], 1), [""]);
    }
}

#[test]
fn a_stub_stays_when_some_of_its_images_are_dropped() {
    let host = Host::new();
    let shots = |images| with_images(result(FIRST_ID, "Took screenshots"), images);
    let stub = host.stub(shots(&["first image", "second image"]));
    assert_eq!(host.sent(&[shots(&["second image"])], 1), [stub]);
}

#[test]
fn a_first_round_is_bounded_and_guarded_although_a_made_up_turn_follows() {
    let host = Host::new();
    let prepare = |results: &[ToolResult]| {
        let request = Request {
            conversation: b"fix the build",
            ..request(results, results.len())
        };
        host.guard.prepare(&request).unwrap()
    };
    host.guard.accept(&mut prepare(&[])).unwrap();
    let log = lines(100_000);

    let long_history = [result("old", &log); 17];
    assert_eq!(texts(&prepare(&long_history)), [""; 17]);

    let mut plan = prepare(&[result(FIRST_ID, &log)]);
    assert_eq!(host.original(&texts(&plan)[0]), log.as_bytes());
    assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
    assert_eq!(are_stubs(&plan), [true]);
}

#[test]
fn a_result_that_is_put_between_old_ones_is_guarded() {
    let host = Host::new();
    let old = [result("a", "one"), result("b", "two")];
    host.answer(&old);

    let mut plan = host.prepare(&[old[0], result("late", "three"), old[1]], 3);
    assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
    assert_eq!(are_stubs(&plan), [false, true, false]);
}

#[test]
fn an_image_that_is_put_in_an_accepted_result_is_guarded() {
    let host = Host::new();
    host.answer(&[result(FIRST_ID, "Still running")]);

    let finished = with_images(result(FIRST_ID, "Done"), &["an image"]);
    let mut plan = host.prepare(&[finished], 1);
    assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
    assert_eq!(are_stubs(&plan), [true]);
}

#[test]
fn an_interleaved_result_of_another_run_does_not_take_the_first_runs_verdict() {
    let host = Host::new();
    host.answer(&[result("call_0", "first run")]);

    let results = [result("call_0", "second run"), result("call_1", "fine")];
    let interleaved = Request {
        round_start: Some(0),
        ..request(&results, 1)
    };
    for expected in [[false, true], [true, true]] {
        let mut plan = host.guard.prepare(&interleaved).unwrap();
        assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
        assert_eq!(are_stubs(&plan), expected);
    }
}
