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
