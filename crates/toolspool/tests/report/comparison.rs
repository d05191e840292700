//! The page puts an original beside its view, and marks the text that the view holds.

use serde_json::json;
use toolspool::guard::{Policy, Reach, Request, ToolResult};
use toolspool_testkit::sandbox;

use crate::support::{
    MATCHES, Outcome, between, chosen, log, log_lines, marks, page, send_request,
};

/// Asserts that the page marks the lines of a log that `view` holds, and no others.
#[track_caller]
fn assert_marks(page: &str, view: &str) {
    assert!(
        chosen(page).contains(MATCHES),
        "the view is not the one that was given"
    );
    let shown = log_lines(view);
    assert!(!shown.is_empty());
    assert_eq!(marks(page), shown);
}

#[test]
fn the_view_is_the_one_that_each_front_door_gave() {
    let sandbox = sandbox!();
    sandbox.write("log", log(9000));
    let store = sandbox.store();
    let store = store.to_str().unwrap();

    for arguments in [
        &["view", "log"][..],
        &["view", "log", "--budget", "2k", "--store", store],
        &["run", "-c", "cat log; exit 1"],
        &["run", "--budget", "1k", "-c", "cat log >&2"],
    ] {
        let ran = sandbox.run(arguments);
        assert_marks(&page(&sandbox, &[&ran.id()]), &ran.stdout);
    }

    let arguments = json!({"command": "cat log", "budget": 4096});
    let result = sandbox.mcp(&[]).call("run_command", arguments);
    assert_marks(&page(&sandbox, &[result.id()]), &result.text);
}

#[test]
fn a_view_that_the_line_limit_bounds_is_found_too() {
    let sandbox = sandbox!();
    sandbox.run(&["run", "--", "seq", "50000"]).ok();
    assert!(page(&sandbox, &["last"]).contains(MATCHES));
}

#[test]
fn the_view_is_the_one_that_the_gateway_sent() {
    let sandbox = sandbox!();
    let text = log(9000);
    let cases = [
        ("Bash", Reach::Files),
        ("Bash", Reach::Tool("mcp__ts__read_result")),
        ("Bash", Reach::Operator),
        ("mcp__fs__read_file", Reach::Files),
    ];

    for (number, (tool, reach)) in cases.into_iter().enumerate() {
        let call_id = format!("call_aXk29d{number}");
        let results = [ToolResult {
            call_id: &call_id,
            tool,
            text: text.as_bytes(),
            ..Default::default()
        }];
        let request = Request {
            results: &results,
            reach,
            ..Default::default()
        };
        let sent = send_request(&sandbox, Policy::default(), &request, Outcome::Accepted);

        let page = page(&sandbox, &[&sent.id]);
        let view = sent.view.unwrap();
        if tool == "mcp__fs__read_file" {
            // The view of a file is its unbroken start, and then one note.
            let line_before_note = view.lines().nth_back(1);
            assert_eq!(marks(&page).pop(), line_before_note);
        } else {
            assert_marks(&page, &view);
        }
    }
}

#[test]
fn the_page_makes_up_no_view_for_answers_that_cut_nothing() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let command = json!({"command": "echo one; read; echo two", "stdin": true, "until": "one"});
    let first = client.call("run_command", command);
    let input = json!({"id": first.id(), "text": "\n", "until": "two"});
    client.call("send_input", input);

    let page = page(&sandbox, &[first.id()]);
    assert!(page.contains("The reader got 2 answers"));
    assert!(!page.contains(MATCHES));
}

#[test]
fn output_that_was_passed_on_is_marked_whole() {
    let sandbox = sandbox!();
    let command = r"printf 'a\r\n\n\033[1mb\xff'";
    sandbox.run(&["run", "-c", command]).ok();

    let page = page(&sandbox, &["last"]);
    assert!(page.contains("passed on whole"));
    assert_eq!(marks(&page), ["a", "", r"<i>\e[1m</i>b\xff"]);
}

#[test]
fn the_page_is_small_whatever_the_original() {
    let sandbox = sandbox!();
    let originals = [
        log(60_000),
        "é".repeat(2 << 20),
        "\n".repeat(1 << 20),
        "<\r".repeat(1 << 20),
        json!(vec![7; 400_000]).to_string(),
    ];
    for original in originals {
        sandbox.run_with_input(&["view"], &original).ok();

        let page = page(&sandbox, &["last"]);
        assert!(page.len() < 2 << 20, "{}", page.len());
        assert!(page.contains("left out of this report"));
        assert!(!page.contains(r"\x"), "a character was cut in two");
    }
}

#[test]
fn a_gap_is_shown_with_the_true_end_after_it() {
    let sandbox = sandbox!();
    let arguments = ["view", "--max-result", "256k"];
    sandbox.run_with_input(&arguments, log(200_000)).ok();

    let page = page(&sandbox, &["last"]);
    assert!(page.contains("not kept, being past --max-result"));
    let last_line = between(&page, r#"data-line="200000">"#, "</div>");
    assert!(last_line.contains("<mark>test case_200000 ... ok"));
}

#[test]
fn a_view_that_got_a_share_of_its_batch_is_the_one_that_was_sent() {
    let sandbox = sandbox!();
    let prose: String = (0..3000)
        .map(|number| format!("Paragraph {number} {}\n", "goes on ".repeat(number % 17)))
        .collect();
    let odd_policy = Policy {
        batch_budget: 77_777,
        ..Policy::default()
    };

    for (name, policy) in [("usual", Policy::default()), ("odd", odd_policy)] {
        let call_ids = [1, 2, 3, 4, 5].map(|number| format!("call_aXk29d_{name}_{number}"));
        let results = call_ids.each_ref().map(|call_id| ToolResult {
            call_id,
            text: prose.as_bytes(),
            ..Default::default()
        });
        let request = Request {
            results: &results,
            ..Default::default()
        };
        let sent = send_request(&sandbox, policy, &request, Outcome::Accepted);

        let page = page(&sandbox, &[&sent.id]);
        assert!(page.contains(MATCHES), "{name}");
        assert!(sent.view.unwrap().lines().all(|line| page.contains(line)));
    }
}
