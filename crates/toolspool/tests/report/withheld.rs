use toolspool::guard::{Policy, Request, ToolResult};
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{log, page, send, send_request, store};

const SECRET: &str = "words-that-were-refused";

fn secret_log() -> String {
    format!("{SECRET}\n{}", log(9000))
}

/// No report has the secret by default, and that of each result in the store has it on request.
#[track_caller]
fn assert_only_on_request(sandbox: &Sandbox, results: usize) {
    assert!(!page(sandbox, &[]).contains(SECRET));
    let records = store(sandbox).recent(100).unwrap();
    assert_eq!(records.len(), results);
    for id in records.iter().map(|record| record.id.as_str()) {
        let ran = sandbox.run(&["report", id, "-o", "-"]).ok();
        assert!(
            !ran.stdout.contains(SECRET) && ran.stderr.contains("--include-withheld"),
            "{id}"
        );
        assert!(
            page(sandbox, &[id, "--include-withheld"]).contains(SECRET),
            "{id}"
        );
    }
}

#[test]
fn a_result_stays_out_until_it_is_restored() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &secret_log(), true);
    assert_only_on_request(&sandbox, 1);
    assert!(page(&sandbox, &[]).contains("Refused, so withheld"));
    sandbox
        .run(&["guard", "restore", &sent.batch.id.to_string()])
        .ok();
    assert!(page(&sandbox, &[]).contains(SECRET));
}

#[test]
fn so_do_its_attachments_and_kept_fields() {
    let sandbox = sandbox!();
    let text = format!(r#"{{"deleted": ["{SECRET}"]}}"#);
    let (text, attachments, keep_when_withheld) =
        (text.as_bytes(), &[SECRET][..], &["deleted"][..]);
    let results = [ToolResult {
        call_id: "call_aXk29d",
        text,
        attachments,
        keep_when_withheld,
        ..Default::default()
    }];
    send_request(
        &sandbox,
        Policy::default(),
        &Request {
            results: &results,
            ..Default::default()
        },
        true,
    );
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn so_does_a_page_of_it_that_was_accepted() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &secret_log(), true);
    send(
        &sandbox,
        "call_bYm41e",
        &sandbox
            .run(&["read", &sent.id, "--lines", "1-3"])
            .ok()
            .stdout,
        false,
    );
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn so_does_the_original_of_a_withheld_view_even_when_that_view_is_purged() {
    let sandbox = sandbox!();
    let view = sandbox.run_with_input(&["view"], secret_log()).ok();
    let sent = send(&sandbox, "call_aXk29d", &view.stdout, true);
    send(
        &sandbox,
        "call_bYm41e",
        &sandbox
            .run(&["read", &view.id(), "--lines", "1-3"])
            .ok()
            .stdout,
        false,
    );
    assert_only_on_request(&sandbox, 3);
    sandbox.run(&["purge", &sent.id]).ok();
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn so_does_the_original_of_output_that_was_passed_on_with_no_receipt() {
    let sandbox = sandbox!();
    sandbox.write("page", format!("{SECRET}\nand more\n"));
    let output = sandbox.run(&["run", "cat", "page"]).ok().stdout;
    send(
        &sandbox,
        "call_aXk29d",
        &format!("Exit code 0\n{}", output.trim_end()),
        true,
    );
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn other_results_are_shown() {
    let sandbox = sandbox!();
    let other = sandbox.run_with_input(&["view"], log(4000)).ok().id();
    send(&sandbox, "call_aXk29d", &secret_log(), true);
    let facts = sandbox.run(&["report", "--json"]).ok().json();
    assert!(facts["id"] == other && facts["withheld"] == false);
}
