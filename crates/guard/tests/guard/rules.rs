//! The life of a batch.

use toolspool_guard::Step::{Accepted, PassedOn, RefusedAgain, Retried, Staged, Withheld};
use toolspool_guard::{
    Decision, Form, Policy, Purpose, Reason, Remedy, Request, State, ToolResult,
};

use crate::{Host, lines, refusal, request, result, texts};

const NO_PENDING_BATCH: Decision = Decision::PassOn(Reason::NoPendingBatch);

#[test]
fn a_batch_is_on_record_before_it_is_sent() {
    let mut host = Host::new();
    let plan = host.prepare(&[result("a", "first"), result("b", "second")], 0);
    host.restart(Policy::default());

    assert_eq!(host.log()[0].state, State::Pending);
    let originals: Vec<Vec<u8>> = plan
        .placeholders()
        .map(|placeholder| host.original(placeholder.unwrap()))
        .collect();
    assert_eq!(originals, [&b"first"[..], b"second"]);
}

#[test]
fn a_clean_response_accepts_for_good() {
    let host = Host::new();
    let results = [result("a", "text")];
    let mut first = host.prepare(&results, 0);
    let racing = host.prepare(&results, 0);
    assert_eq!(host.guard.accept(&mut first).unwrap().len(), 1);
    assert_eq!(first.placeholders().next(), Some(None));

    let later = host.prepare(&results, 0);
    for mut plan in [racing, later] {
        assert_eq!(host.refuse(&mut plan), NO_PENDING_BATCH);
        assert_eq!(texts(&plan), [""]);
    }
    assert_eq!(host.steps(), [[Staged, Accepted, PassedOn, PassedOn]]);
}

#[test]
fn an_assistant_turn_accepts_nothing() {
    let host = Host::new();
    let quiet = [result("quiet", "quiet")];
    let late = [result("late", "late")];
    let passed = [result("passed", "passed")];
    host.prepare(&quiet, 0);
    host.refuse_with(&mut host.prepare(&late, 0), Remedy::WithholdOnly);
    host.refuse_with(&mut host.prepare(&passed, 0), Remedy::None);

    let is_whole = [quiet, late, passed].map(|results| host.sent(&results, 1)[0].is_empty());
    assert_eq!(is_whole, [true, false, true]);
    assert_eq!(
        host.steps(),
        [&[Staged][..], &[Staged, Withheld], &[Staged, PassedOn]]
    );
}

#[test]
fn token_counting_gets_the_same_edits_and_settles_nothing() {
    let host = Host::new();
    let long = lines(100_000);
    let results = [result("a", &long)];
    let count_tokens = |answered| {
        let counting = Request {
            purpose: Purpose::Inspect,
            ..request(&results, answered)
        };
        host.guard.prepare(&counting).unwrap()
    };

    let mut counted = count_tokens(0);
    host.guard.accept(&mut counted).unwrap();
    host.refuse(&mut counted);
    assert_eq!(texts(&count_tokens(1)), host.sent(&results, 0));
    assert_eq!(host.steps(), [[Staged]]);
}

#[test]
fn a_refusal_withholds_the_whole_newest_batch_with_one_retry() {
    let host = Host::new();
    let results = [result("a", "old"), result("b", "bad"), result("c", "fine")];
    host.answer(&results[..1]);
    let mut first = host.prepare(&results, 1);
    let racing = host.prepare(&results, 1);

    assert!(matches!(host.refuse(&mut first), Decision::Retry(_)));
    let stubs = texts(&first);
    let is_whole: Vec<bool> = stubs.iter().map(String::is_empty).collect();
    assert_eq!(is_whole, [true, false, false]);

    let later = host.prepare(&results, 1);
    for mut plan in [racing, first, later] {
        let decision = host.refuse(&mut plan);
        assert_eq!(decision, Decision::PassOn(Reason::AlreadyWithheld));
        assert_eq!(texts(&plan), stubs);
    }
    let expected_steps = [
        Staged,
        Withheld,
        Retried,
        PassedOn,
        RefusedAgain,
        RefusedAgain,
    ];
    assert_eq!(host.steps()[1], expected_steps);
    let cause = refusal(Remedy::Retry).cause;
    assert_eq!(host.log()[1].steps[1].cause, Some(cause));
}

#[test]
fn a_fourth_batch_is_not_withheld() {
    let host = Host::new();
    let too_many = Decision::PassOn(Reason::TooManyWithheld);
    let results = ["a", "b", "c", "d"].map(|id| result(id, "bad"));
    for answered in 0..3 {
        let mut plan = host.prepare(&results[..=answered], answered);
        assert!(matches!(host.refuse(&mut plan), Decision::Retry(_)));
    }
    assert_eq!(host.refuse(&mut host.prepare(&results, 3)), too_many);

    // A host that gives only the new batch counts the earlier ones itself.
    let new_batch = [result("e", "bad")];
    let after_three = Request {
        withheld_before: 3,
        ..request(&new_batch, 0)
    };
    let mut plan = host.guard.prepare(&after_three).unwrap();
    assert_eq!(host.refuse(&mut plan), too_many);
}

#[test]
fn a_repeated_body_gets_no_new_edit() {
    let host = Host::new();
    let long = lines(100_000);
    let results = [result("a", "bad"), result("b", &long)];
    let stub = host.stub(results[0]);

    let repeat = Request {
        purpose: Purpose::Repeat,
        ..request(&results, 1)
    };
    let mut plan = host.guard.prepare(&repeat).unwrap();
    assert_eq!(host.refuse(&mut plan), Decision::PassOn(Reason::NoRemedy));
    assert_eq!(texts(&plan), [stub, String::new()]);
    assert_eq!(host.sent(&results, 1), texts(&plan));
}

#[test]
fn a_host_abandons_or_resumes_what_it_did_not_settle() {
    let mut host = Host::new();
    let mut aborted = host.prepare(&[result("aborted", "aborted")], 0);
    let crashed = host.prepare(&[result("crashed", "crashed")], 0);
    let placeholder: String = aborted.placeholders().flatten().collect();
    let abandoned = host.guard.abandon(&mut aborted).unwrap();
    assert_eq!(texts(&aborted), [placeholder]);

    host.restart(Policy::default());
    let finished = host.guard.resume(&abandoned[0], 0).unwrap();
    assert_eq!(texts(&finished), texts(&aborted));
    assert!(finished.pending().is_empty());

    let mut again = host.guard.resume(&crashed.pending()[0], 0).unwrap();
    assert_eq!(texts(&again), ["crashed"]);
    assert_eq!(host.guard.accept(&mut again).unwrap(), crashed.pending());
}

#[test]
fn results_are_told_apart_by_id_text_conversation_and_repetition() {
    let host = Host::new();
    let ends_in_stub = |results: &[ToolResult], conversation: &[u8]| {
        let request = Request {
            conversation,
            ..request(results, results.len() - 1)
        };
        let plan = host.guard.prepare(&request).unwrap();
        matches!(plan.forms().last(), Some(Form::Stub(_)))
    };
    let random_id = result("toolu_01A09q90qw", "bad");
    let counter_id = result("call_0", "bad");
    let no_id = result("", "bad");
    let withheld = [random_id, counter_id, no_id];
    host.stubs(&withheld);

    let in_same_conversation = withheld.map(|result| ends_in_stub(&[result], b""));
    assert_eq!(in_same_conversation, [true; 3]);
    let in_another = withheld.map(|result| ends_in_stub(&[result], b"another opening"));
    assert_eq!(in_another, [true, false, false]);

    let other_text = result(random_id.call_id, "other text");
    assert!(!ends_in_stub(&[other_text], b""));
    assert!(!ends_in_stub(&[no_id, no_id], b""));
}

#[test]
fn an_operator_goes_back_through_a_stuck_conversation_and_forth_again() {
    let host = Host::new();
    let marked = ToolResult {
        keep_when_withheld: &["path"],
        ..result("b", r#"{"path":"x"}"#)
    };
    let results = [result("a", "the real cause"), marked];
    let sent = || host.sent(&results, 1);
    host.answer(&results[..1]);
    host.refuse(&mut host.prepare(&results, 1));
    assert!(sent()[1].contains("Kept from"));
    let too_early = host.guard.unstick(None);
    assert!(too_early.is_err(), "the retry may yet succeed");

    host.refuse(&mut host.prepare(&results, 1));
    host.stub(result("c", "in another conversation, which went on"));

    // The first call drops the kept fields, and the second withholds the batch before.
    host.guard.unstick(None).unwrap();
    assert!(sent()[0].is_empty());
    assert!(sent()[1].contains("id="));
    assert!(!sent()[1].contains("Kept from"));
    host.guard.unstick(None).unwrap();
    assert_eq!(host.original(&sent()[0]), b"the real cause");
    assert!(host.guard.unstick(None).is_err());

    let newest = host.log()[1].id.to_string();
    let restored = host.guard.restore(&newest[..8]).unwrap();
    assert_eq!(restored.state, State::Restored);
    let error = host.guard.restore(&newest).unwrap_err();
    assert!(error.to_string().contains("not withheld"));

    let mut plan = host.prepare(&results, 1);
    assert_eq!(host.refuse(&mut plan), NO_PENDING_BATCH);
    assert_eq!(texts(&plan)[1], "");
}

#[test]
fn a_purge_lets_nothing_through_and_stores_nothing_again() {
    let host = Host::new();
    let long = lines(100_000);
    let results = [result("a", &long), result("b", "secret")];
    host.answer(&results[..1]);
    host.refuse(&mut host.prepare(&results, 1));
    assert_eq!(host.store().purge(None).unwrap().pinned, 2);

    let sent = host.sent(&results, 2);
    for text in &sent {
        assert!(text.contains("no longer kept"), "{text}");
        assert!(!text.contains("id="), "{text}");
    }
    assert!(sent[0].len() <= 64 << 10);
    assert!(!sent[1].contains("secret"));
    assert_eq!(host.sent(&results, 2), sent);
    assert!(host.store().recent(1).unwrap().is_empty());
}

#[test]
fn a_refusal_with_no_pending_batch_is_on_record_and_leads_unstick_to_its_conversation() {
    let host = Host::new();
    let other = [result("call_other", "a")];
    let stuck = [result("call_stuck", "b")];
    host.stubs(&other);
    host.refuse(&mut host.prepare(&other, 0));
    host.guard.accept(&mut host.prepare(&stuck, 0)).unwrap();

    let mut later = host.prepare(&stuck, 1);
    assert!(later.wants_verdict());
    assert_eq!(host.refuse(&mut later), NO_PENDING_BATCH);
    assert_eq!(host.steps()[1], [Staged, Accepted, PassedOn]);
    assert_eq!(host.sent(&stuck, 1), [""]);

    let unstuck = host.guard.unstick(None).unwrap();
    assert_eq!(unstuck.results[0].call_id, "call_stuck");
}
