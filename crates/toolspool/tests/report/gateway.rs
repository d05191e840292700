//! Results that came through the guard have no command line, and may have images.

use serde_json::json;
use toolspool::guard::{Policy, Request, ToolResult};
use toolspool_testkit::provider::media::png;
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{Outcome, between, chosen, log, page, send, send_request, size_of, store};

fn title(page: &str) -> &str {
    between(chosen(page), "<h3><bdi>", "</bdi>")
}

/// Sends a long text with an image, and returns the report on the image's original.
fn page_of_image(sandbox: &Sandbox, data: &str) -> String {
    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
    let image = json!({"type": "image", "source": source}).to_string();
    let text = log(9000);
    let results = [ToolResult {
        call_id: "call_aXk29d",
        tool: "screenshot",
        text: text.as_bytes(),
        attachments: &[&image],
        ..Default::default()
    }];
    let request = Request {
        results: &results,
        ..Default::default()
    };
    let sent = send_request(sandbox, Policy::default(), &request, Outcome::Accepted);

    let records = store(sandbox).recent(2).unwrap();
    let image = records.iter().find(|record| record.id.as_str() != sent.id);
    page(sandbox, &[image.unwrap().id.as_str()])
}

#[test]
fn a_result_is_titled_by_its_first_words_with_their_secrets_masked() {
    let sandbox = sandbox!();
    let text = format!("\n\x1b[1mDeploying\x1b[0m\npassword=hunter2\n{}", log(9000));
    let sent = send(&sandbox, "call_aXk29d", &text, Outcome::Accepted);

    let page = page(&sandbox, &[&sent.id]);
    assert_eq!(
        title(&page),
        "“Deploying password=******* test case_1 ... ok test case_2 .…” from Bash"
    );
    assert!(chosen(&page).contains("call_aXk29d"));
}

#[test]
fn the_title_of_a_withheld_result_has_none_of_its_words() {
    let sandbox = sandbox!();
    let sent = send(&sandbox, "call_aXk29d", &log(9000), Outcome::Refused);
    assert_eq!(title(&page(&sandbox, &[&sent.id])), "A result from Bash");
}

#[test]
fn an_image_beside_a_view_was_sent() {
    let page = page_of_image(&sandbox!(), &png(8, 8, 0));
    assert_eq!(title(&page), "Images or other blocks from screenshot");
    assert_eq!(size_of(&page, "never sent"), "0 B 0.0%");
}

#[test]
fn an_image_that_a_note_replaced_was_not() {
    let page = page_of_image(&sandbox!(), "not an image!");
    assert_eq!(size_of(&page, "shown"), "0 B 0.0%");
    assert!(chosen(&page).contains("A note stands in place of 1 block."));
}
