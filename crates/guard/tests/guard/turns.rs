//! A host that has only finish reasons and the texts of errors.

use toolspool_guard::Step::{Accepted, Mended, PassedOn, Reverted, Staged};
use toolspool_guard::{Form, Next, ToolResult, Turn};

use crate::{Host, lines, request, result, texts};

/// Blocks in MCP's shape. The first has the header of a PNG, and the second is `<svg/>`.
const IMAGE: &str =
    r#"{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAA="}"#;
const FALSE_IMAGE: &str = r#"{"type":"image","mimeType":"image/png","data":"PHN2Zy8+"}"#;

const BAD_IMAGE_ERROR: &str = "Error code: 400 - {'type': 'error', 'error': \
    {'type': 'invalid_request_error', 'message': 'Could not process image'}}";

fn too_long(tokens: usize) -> String {
    format!("prompt is too long: {tokens} tokens > 200000 maximum")
}

fn begin(host: &Host, results: &[ToolResult]) -> Turn {
    Turn::begin(host.guard.clone(), &request(results, 0), Vec::new()).unwrap()
}

fn forms(turn: &Turn) -> Vec<Form> {
    turn.forms().cloned().collect()
}

fn screenshots<'a>(attachments: &'a [&'a str]) -> [ToolResult<'a>; 1] {
    [ToolResult {
        attachments,
        ..result("a", "Took screenshots")
    }]
}

#[test]
fn a_refusal_is_retried_once_and_only_then_is_the_result_stored() {
    let host = Host::new();
    let results = [result("a", "bad")];
    let mut turn = begin(&host, &results);
    assert!(host.store().recent(1).unwrap().is_empty());

    assert_eq!(turn.finished("content-filter").unwrap(), Next::Retry);
    assert_eq!(host.original(&texts(turn.plan())[0]), b"bad");
    assert_eq!(turn.finished("content-filter").unwrap(), Next::Done);
    assert_eq!(forms(&begin(&host, &results)), forms(&turn));
}

#[test]
fn a_refusal_after_content_withholds_from_the_next_turn() {
    let host = Host::new();
    let results = [result("a", "bad")];
    let mut turn = begin(&host, &results);
    turn.forbid_retry();
    assert_eq!(turn.finished("refusal").unwrap(), Next::Done);
    assert!(matches!(forms(&begin(&host, &results))[0], Form::Stub(_)));
}

#[test]
fn an_unknown_finish_reason_accepts_nothing() {
    let host = Host::new();
    let mut turn = begin(&host, &[result("a", "text")]);
    assert_eq!(turn.finished("something_new").unwrap(), Next::Done);
    assert_eq!(host.steps(), [[Staged]]);
}

#[test]
fn a_false_image_is_never_sent_and_a_rejected_one_only_once() {
    let host = Host::new();
    let results = screenshots(&[IMAGE, FALSE_IMAGE]);
    let noted = |turn: &Turn| match &forms(turn)[0] {
        Form::Mended { view: None, notes } => notes.iter().map(|note| note.0).collect::<Vec<_>>(),
        other => panic!("{other:?}"),
    };
    let mut turn = begin(&host, &results);
    assert_eq!(noted(&turn), [1]);

    assert_eq!(
        turn.failed(Some(400), BAD_IMAGE_ERROR).unwrap(),
        Next::Retry
    );
    assert_eq!(noted(&turn), [0, 1]);
    assert_eq!(turn.finished("stop").unwrap(), Next::Done);
    assert_eq!(host.steps(), [[Staged, Mended, Accepted]]);

    host.store().purge(None).unwrap();
    assert_eq!(forms(&begin(&host, &results)), forms(&turn));
}

#[test]
fn a_retry_that_fails_leaves_every_form_as_it_was() {
    let host = Host::new();
    let large = lines(300_000);
    let results = [result("a", &large), result("b", &large[..50_000])];
    let mut turn = begin(&host, &results);
    let first_forms = forms(&turn);

    assert_eq!(
        turn.failed(Some(400), &too_long(210_000)).unwrap(),
        Next::Retry
    );
    assert_ne!(forms(&turn)[1], first_forms[1]);
    assert_eq!(turn.failed(Some(529), "Overloaded").unwrap(), Next::Done);

    let mut turn = begin(&host, &results);
    assert_eq!(forms(&turn), first_forms);
    assert_eq!(
        turn.failed(Some(400), &too_long(210_000)).unwrap(),
        Next::Retry
    );
    assert_eq!(
        turn.failed(Some(400), &too_long(200_001)).unwrap(),
        Next::Done
    );
    assert_eq!(forms(&begin(&host, &results)), first_forms);
    assert_eq!(
        host.steps(),
        [[Staged, Mended, Reverted, Mended, Reverted, PassedOn]]
    );
}

#[test]
fn of_two_rejected_requests_one_mends_and_the_others_answer_accepts_nothing() {
    let host = Host::new();
    let results = screenshots(&[IMAGE]);
    let mut turns = [(); 3].map(|()| begin(&host, &results));
    assert_eq!(
        turns[0].failed(Some(400), BAD_IMAGE_ERROR).unwrap(),
        Next::Retry
    );
    assert_eq!(
        turns[1].failed(Some(400), BAD_IMAGE_ERROR).unwrap(),
        Next::Done
    );
    assert_eq!(turns[2].finished("stop").unwrap(), Next::Done);
    assert_eq!(host.steps(), [[Staged, Mended]]);
    assert!(host.store().verify().unwrap().problems.is_empty());
}

#[test]
fn a_result_for_the_models_code_stays_whole_whatever_happens() {
    let host = Host::new();
    let data = format!("[{}0]", "12345,".repeat(50_000));
    let for_code = ToolResult {
        for_code: true,
        ..result("a", &data)
    };
    let mut turn = begin(&host, &[for_code, result("b", "bad")]);
    assert_eq!(turn.finished("refusal").unwrap(), Next::Retry);
    assert!(matches!(forms(&turn)[..], [Form::Whole, Form::Stub(_)]));
}
