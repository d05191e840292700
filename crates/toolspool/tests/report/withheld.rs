//! Withheld text is in a report only when that is asked for.

use toolspool::guard::{Policy, Request, ToolResult};
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{Outcome, log, page, send, send_request, store};

const SECRET: &str = "words-that-were-refused";

fn secret_log() -> String {
    format!("{SECRET}\n{}", log(9000))
}

/// Reads the start of an original, and sends that page in a request that is accepted.
fn send_page_of(sandbox: &Sandbox, id: &str) {
    let page = sandbox.run(&["read", id, "--lines", "1-3"]).ok().stdout;
    send(sandbox, "call_bYm41e", &page, Outcome::Accepted);
}

/// Asserts that the store has this many results, and that the report on each of them has the secret
/// with `--include-withheld` and not without.
#[track_caller]
fn assert_only_on_request(sandbox: &Sandbox, result_count: usize) {
    assert!(!page(sandbox, &[]).contains(SECRET));
    let records = store(sandbox).recent(100).unwrap();
    assert_eq!(records.len(), result_count);

    for record in &records {
        let id = record.id.as_str();
        let by_default = sandbox.run(&["report", id, "-o", "-"]).ok();
        assert!(!by_default.stdout.contains(SECRET), "{id}");
        assert!(by_default.stderr.contains("--include-withheld"), "{id}");

        let on_request = page(sandbox, &[id, "--include-withheld"]);
        assert!(on_request.contains(SECRET), "{id}");
    }
}

#[test]
fn a_result_stays_out_until_it_is_restored() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &secret_log(), Outcome::Refused);
    assert_only_on_request(&sandbox, 1);
    assert!(page(&sandbox, &[]).contains("Refused, so withheld"));

    let batch_id = sent.batch.id.to_string();
    sandbox.run(&["guard", "restore", &batch_id]).ok();
    assert!(page(&sandbox, &[]).contains(SECRET));
}

#[test]
fn attachments_and_kept_fields_stay_out() {
    let sandbox = sandbox!();
    let text = format!(r#"{{"deleted": ["{SECRET}"]}}"#);
    let results = [ToolResult {
        call_id: "call_aXk29d",
        text: text.as_bytes(),
        attachments: &[SECRET],
        keep_when_withheld: &["deleted"],
        ..Default::default()
    }];
    let request = Request {
        results: &results,
        ..Default::default()
    };

    send_request(&sandbox, Policy::default(), &request, Outcome::Refused);
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn an_accepted_page_of_a_withheld_result_stays_out() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &secret_log(), Outcome::Refused);
    send_page_of(&sandbox, &sent.id);
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn the_original_of_a_withheld_view_stays_out_even_when_that_view_is_purged() {
    let sandbox = sandbox!();
    let view = sandbox.run_with_input(&["view"], secret_log()).ok();
    let sent = send(&sandbox, "call_aXk29d", &view.stdout, Outcome::Refused);
    send_page_of(&sandbox, &view.id());
    assert_only_on_request(&sandbox, 3);

    sandbox.run(&["purge", &sent.id]).ok();
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn the_original_of_output_that_was_passed_on_with_no_receipt_stays_out() {
    let sandbox = sandbox!();
    sandbox.write("page", format!("{SECRET}\nand more\n"));
    let output = sandbox.run(&["run", "cat", "page"]).ok().stdout;

    let as_client_sends_it = format!("Exit code 0\n{}", output.trim_end());
    send(
        &sandbox,
        "call_aXk29d",
        &as_client_sends_it,
        Outcome::Refused,
    );
    assert_only_on_request(&sandbox, 2);
}

#[test]
fn other_results_are_shown() {
    let sandbox = sandbox!();
    let other = sandbox.run_with_input(&["view"], log(4000)).ok().id();
    send(&sandbox, "call_aXk29d", &secret_log(), Outcome::Refused);

    let facts = sandbox.run(&["report", "--json"]).ok().json();
    assert_eq!(facts["id"], other);
    assert_eq!(facts["withheld"], false);
}
