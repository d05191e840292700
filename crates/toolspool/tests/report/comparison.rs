use serde_json::json;
use toolspool::guard::{Policy, Reach, Request, ToolResult};
use toolspool_testkit::sandbox;

use crate::support::{MATCHES, log, marks, page, send_request};

/// The page marks the lines of a log that `view` holds, and no others.
#[track_caller]
fn assert_marks(page: &str, view: &str) {
    assert!(
        page.contains(MATCHES),
        "the view was not made again as it was given"
    );
    let shown: Vec<_> = view
        .lines()
        .filter(|line| line.starts_with("test case_"))
        .collect();
    assert!(
        !shown.is_empty() && marks(page) == shown,
        "{:?} against {view}",
        marks(page)
    );
}

#[test]
fn the_view_is_the_one_that_each_front_door_gave() {
    let sandbox = sandbox!();
    sandbox.write("log", log(9000));
    let store = sandbox.store();
    for arguments in [
        &["view", "log"][..],
        &[
            "view",
            "log",
            "--budget",
            "2k",
            "--store",
            store.to_str().unwrap(),
        ],
        &["run", "-c", "cat log; exit 1"],
        &["run", "--budget", "1k", "-c", "cat log >&2"],
    ] {
        let ran = sandbox.run(arguments);
        assert_marks(&page(&sandbox, &[&ran.id()]), &ran.stdout);
    }
    let result = sandbox
        .mcp(&[])
        .call("run_command", json!({"command": "cat log", "budget": 4096}));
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
        ("Read", Reach::Files),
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
        let sent = send_request(&sandbox, Policy::default(), &request, false);
        let page = page(&sandbox, &[&sent.id]);
        if tool == "Read" {
            let view = sent.view.unwrap();
            assert_eq!(marks(&page).last(), view.lines().nth_back(1).as_ref());
        } else {
            assert_marks(&page, &sent.view.unwrap());
        }
    }
}

#[test]
fn a_view_that_nobody_was_given_says_so() {
    let sandbox = sandbox!();
    let mut client = sandbox.mcp(&[]);
    let first = client.call(
        "run_command",
        json!({"command": "echo one; read; echo two", "stdin": true, "until": "one"}),
    );
    client.call(
        "send_input",
        json!({"id": first.id(), "text": "\n", "until": "two"}),
    );
    let page = page(&sandbox, &[first.id()]);
    assert!(page.contains("made for this report") && !page.contains(MATCHES));
}

#[test]
fn output_that_was_passed_on_is_marked_whole() {
    let sandbox = sandbox!();
    sandbox
        .run(&["run", "-c", r"printf 'a\r\n\n\033[1mb\xff'"])
        .ok();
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
        assert!(
            page.len() < 2 << 20
                && page.contains("left out of this report")
                && !page.contains(r"\x"),
            "{}",
            page.len()
        );
    }
}

#[test]
fn a_gap_is_shown_with_the_true_end_after_it() {
    let sandbox = sandbox!();
    sandbox
        .run_with_input(&["view", "--max-result", "256k"], log(200_000))
        .ok();
    let page = page(&sandbox, &["last"]);
    assert!(page.contains("not kept, being past --max-result"));
    assert!(page.contains(r#"data-line="200000"><span><mark>test case_200000 ... ok"#));
}

#[test]
fn a_share_of_a_batch_is_found_or_else_both_views_are_shown() {
    let sandbox = sandbox!();
    let prose: String = (0..3000)
        .map(|number| format!("Paragraph {number} {}\n", "goes on ".repeat(number % 17)))
        .collect();
    for (name, policy) in [
        ("usual", Policy::default()),
        (
            "odd",
            Policy {
                batch_budget: 77_777,
                ..Policy::default()
            },
        ),
    ] {
        let call_ids = [1, 2, 3, 4, 5].map(|number| format!("call_aXk29d_{name}_{number}"));
        let results = call_ids.each_ref().map(|call_id| ToolResult {
            call_id,
            text: prose.as_bytes(),
            ..Default::default()
        });
        let sent = send_request(
            &sandbox,
            policy,
            &Request {
                results: &results,
                ..Default::default()
            },
            false,
        );
        let page = page(&sandbox, &[&sent.id]);
        assert!(page.contains(MATCHES) || name == "odd" && page.contains("The view that was sent"));
        assert!(sent.view.unwrap().lines().all(|line| page.contains(line)));
    }
}
