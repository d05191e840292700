//! The life of a batch.

use toolspool_guard::Step::*;
use toolspool_guard::{
    Decision, Form, Policy, Purpose, Reason, Remedy, Request, State, ToolResult,
};

use crate::{Host, lines, refusal, request, result, texts};

#[test]
fn a_batch_is_on_record_before_it_is_sent() {
    let mut host = Host::new();
    let plan = host.prepare(&[result("a", "first"), result("b", "second")], 0);
    host.restart(Policy::default());
    assert_eq!(host.log()[0].state, State::Pending);
    let originals = plan
        .placeholders()
        .map(|placeholder| host.original(placeholder.unwrap()));
    assert_eq!(Vec::from_iter(originals), [&b"first"[..], b"second"]);
}

#[test]
fn a_clean_response_accepts_for_good() {
    let (host, results) = (Host::new(), [result("a", "text")]);
    let (mut first, mut racing) = (host.prepare(&results, 0), host.prepare(&results, 0));
    assert_eq!(host.guard.accept(&mut first).unwrap().len(), 1);
    assert_eq!(first.placeholders().next(), Some(None));
    for plan in [&mut racing, &mut host.prepare(&results, 0)] {
        assert_eq!(
            host.guard.refuse(plan, &refusal(Remedy::Retry)).unwrap(),
            Decision::PassOn(Reason::NoPendingBatch)
        );
        assert_eq!(texts(plan), [""]);
    }
    assert_eq!(host.steps(), [[Staged, Accepted, PassedOn, PassedOn]]);
}

#[test]
fn an_assistant_turn_accepts_unless_a_refusal_was_recorded() {
    let host = Host::new();
    let [quiet, late, passed] = ["quiet", "late", "passed"].map(|name| [result(name, name)]);
    host.prepare(&quiet, 0);
    host.guard
        .refuse(&mut host.prepare(&late, 0), &refusal(Remedy::WithholdOnly))
        .unwrap();
    host.guard
        .refuse(&mut host.prepare(&passed, 0), &refusal(Remedy::None))
        .unwrap();
    let stubbed =
        [quiet, late, passed].map(|results| !texts(&host.prepare(&results, 1))[0].is_empty());
    assert_eq!(stubbed, [false, true, false]);
    assert_eq!(
        host.steps(),
        [[Staged, Accepted], [Staged, Withheld], [Staged, PassedOn]]
    );
}

#[test]
fn token_counting_gets_the_same_edits_and_settles_nothing() {
    let (host, long) = (Host::new(), lines(100_000));
    let results = [result("a", &long)];
    let count = |answered| {
        host.guard
            .prepare(&Request {
                purpose: Purpose::Inspect,
                ..request(&results, answered)
            })
            .unwrap()
    };
    let mut counted = count(0);
    host.guard.accept(&mut counted).unwrap();
    host.guard
        .refuse(&mut counted, &refusal(Remedy::Retry))
        .unwrap();
    assert_eq!(texts(&count(1)), texts(&host.prepare(&results, 0)));
    assert_eq!(host.steps(), [[Staged]]);
}

#[test]
fn a_refusal_withholds_the_whole_newest_batch_with_one_retry() {
    let host = Host::new();
    let results = [result("a", "old"), result("b", "bad"), result("c", "fine")];
    host.prepare(&results[..1], 0);
    let (mut plan, mut racing) = (host.prepare(&results, 1), host.prepare(&results, 1));
    assert!(matches!(
        host.guard
            .refuse(&mut plan, &refusal(Remedy::Retry))
            .unwrap(),
        Decision::Retry(_)
    ));
    let stubs = texts(&plan);
    assert_eq!(
        stubs.iter().map(String::is_empty).collect::<Vec<_>>(),
        [true, false, false]
    );

    for plan in [&mut racing, &mut plan, &mut host.prepare(&results, 1)] {
        assert_eq!(
            host.guard.refuse(plan, &refusal(Remedy::Retry)).unwrap(),
            Decision::PassOn(Reason::AlreadyWithheld)
        );
        assert_eq!(texts(plan), stubs);
    }
    assert_eq!(
        host.steps()[1],
        [
            Staged,
            Withheld,
            Retried,
            PassedOn,
            RefusedAgain,
            RefusedAgain
        ]
    );
    assert_eq!(
        host.log()[1].steps[1].cause,
        Some(refusal(Remedy::Retry).cause)
    );
}

#[test]
fn a_fourth_batch_is_not_withheld() {
    let host = Host::new();
    let results = ["a", "b", "c", "d"].map(|id| result(id, "bad"));
    let decisions = (0..4).map(|old| {
        host.guard
            .refuse(
                &mut host.prepare(&results[..=old], old),
                &refusal(Remedy::Retry),
            )
            .unwrap()
    });
    let decisions: Vec<Decision> = decisions.collect();
    assert!(
        decisions[..3]
            .iter()
            .all(|decision| matches!(decision, Decision::Retry(_)))
    );
    assert_eq!(decisions[3], Decision::PassOn(Reason::TooManyWithheld));

    let mut plan = host
        .guard
        .prepare(&Request {
            withheld_before: 3,
            ..request(&[result("e", "bad")], 0)
        })
        .unwrap();
    assert_eq!(
        host.guard
            .refuse(&mut plan, &refusal(Remedy::Retry))
            .unwrap(),
        decisions[3]
    );
}

#[test]
fn a_repeated_body_gets_no_new_edit() {
    let (host, long) = (Host::new(), lines(100_000));
    let results = [result("a", "bad"), result("b", &long)];
    let stub = host.stubs(&results[..1]).remove(0);
    let mut plan = host
        .guard
        .prepare(&Request {
            purpose: Purpose::Repeat,
            ..request(&results, 1)
        })
        .unwrap();
    assert_eq!(
        host.guard
            .refuse(&mut plan, &refusal(Remedy::Retry))
            .unwrap(),
        Decision::PassOn(Reason::NoRemedy)
    );
    assert_eq!(texts(&plan), [stub, String::new()]);
    assert_eq!(texts(&host.prepare(&results, 1)), texts(&plan));
}

#[test]
fn a_host_abandons_or_resumes_what_it_did_not_settle() {
    let mut host = Host::new();
    let [mut aborted, crashed] =
        ["aborted", "crashed"].map(|name| host.prepare(&[result(name, name)], 0));
    let placeholder = aborted.placeholders().flatten().collect::<String>();
    let abandoned = host.guard.abandon(&mut aborted).unwrap();
    assert_eq!(texts(&aborted), [placeholder]);

    host.restart(Policy::default());
    let finished = host.guard.resume(&abandoned[0], 0).unwrap();
    assert_eq!(
        (texts(&finished), finished.pending()),
        (texts(&aborted), vec![])
    );
    let mut again = host.guard.resume(&crashed.pending()[0], 0).unwrap();
    assert_eq!(texts(&again), ["crashed"]);
    assert_eq!(host.guard.accept(&mut again).unwrap(), crashed.pending());
}

#[test]
fn results_are_told_apart_by_id_text_conversation_and_repetition() {
    let host = Host::new();
    let is_stub = |results: &[ToolResult], conversation: &[u8]| {
        let plan = host
            .guard
            .prepare(&Request {
                conversation,
                ..request(results, results.len() - 1)
            })
            .unwrap();
        matches!(plan.forms().last(), Some(Form::Stub(_)))
    };
    let [random, counter, absent] = ["toolu_01A09q90qw", "call_0", ""].map(|id| result(id, "bad"));
    host.stubs(&[random, counter, absent]);
    assert_eq!(
        [random, counter, absent].map(|result| is_stub(&[result], b"")),
        [true; 3]
    );
    assert_eq!(
        [random, counter, absent].map(|result| is_stub(&[result], b"another opening")),
        [true, false, false]
    );
    assert!(!is_stub(&[result(random.call_id, "other text")], b""));
    assert!(!is_stub(&[absent, absent], b""));
}

#[test]
fn an_operator_goes_back_through_a_stuck_conversation_and_forth_again() {
    let host = Host::new();
    let marked = ToolResult {
        keep_when_withheld: &["path"],
        ..result("b", r#"{"path":"x"}"#)
    };
    let results = [result("a", "the real cause"), marked];
    host.prepare(&results[..1], 0);
    host.guard
        .refuse(&mut host.prepare(&results, 1), &refusal(Remedy::Retry))
        .unwrap();
    let now = || texts(&host.prepare(&results, 1));
    assert!(now()[1].contains("Kept from"));
    assert!(
        host.guard.unstick(None).is_err(),
        "the retry may yet succeed"
    );
    host.guard
        .refuse(&mut host.prepare(&results, 1), &refusal(Remedy::Retry))
        .unwrap();
    host.stubs(&[result("c", "in another conversation, which went on")]);

    host.guard.unstick(None).unwrap();
    assert!(now()[0].is_empty() && now()[1].contains("id=") && !now()[1].contains("Kept from"));
    host.guard.unstick(None).unwrap();
    assert_eq!(host.original(&now()[0]), b"the real cause");
    assert!(host.guard.unstick(None).is_err());

    let newest = host.log()[1].id.to_string();
    assert_eq!(
        host.guard.restore(&newest[..8]).unwrap().state,
        State::Restored
    );
    assert!(
        host.guard
            .restore(&newest)
            .unwrap_err()
            .to_string()
            .contains("not withheld")
    );
    let mut plan = host.prepare(&results, 1);
    assert_eq!(
        host.guard
            .refuse(&mut plan, &refusal(Remedy::Retry))
            .unwrap(),
        Decision::PassOn(Reason::NoPendingBatch)
    );
    assert_eq!(texts(&plan)[1], "");
}

#[test]
fn a_purge_lets_nothing_through_and_stores_nothing_again() {
    let (host, long) = (Host::new(), lines(100_000));
    let results = [result("a", &long), result("b", "secret")];
    host.prepare(&results[..1], 0);
    host.guard
        .refuse(&mut host.prepare(&results, 1), &refusal(Remedy::Retry))
        .unwrap();
    assert_eq!(host.store().purge(None).unwrap().pinned, 2);
    let sent = texts(&host.prepare(&results, 2));
    assert!(
        sent.iter()
            .all(|text| text.contains("no longer kept") && !text.contains("id=")),
        "{sent:?}"
    );
    assert!(sent[0].len() <= 64 << 10 && !sent[1].contains("secret"));
    assert_eq!(texts(&host.prepare(&results, 2)), sent);
    assert!(host.store().recent(1).unwrap().is_empty());
}

#[test]
fn a_refusal_with_no_pending_batch_is_on_record_and_leads_unstick_to_its_conversation() {
    let host = Host::new();
    let (other, stuck) = ([result("call_other", "a")], [result("call_stuck", "b")]);
    host.stubs(&other);
    host.guard
        .refuse(&mut host.prepare(&other, 0), &refusal(Remedy::Retry))
        .unwrap();
    host.guard.accept(&mut host.prepare(&stuck, 0)).unwrap();

    let mut later = host.prepare(&stuck, 1);
    assert!(later.wants_verdict());
    assert_eq!(
        host.guard
            .refuse(&mut later, &refusal(Remedy::Retry))
            .unwrap(),
        Decision::PassOn(Reason::NoPendingBatch)
    );
    assert_eq!(host.steps()[1], [Staged, Accepted, PassedOn]);
    assert_eq!(texts(&host.prepare(&stuck, 1)), [""]);
    assert_eq!(
        host.guard.unstick(None).unwrap().results[0].call_id,
        "call_stuck"
    );
}
