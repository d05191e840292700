//! Budgets, pages and kept fields.

use toolspool_results::Answer;
use toolspool_view::Budget;
use toolspool_workspace::SyncOptions;

use crate::site::*;

#[test]
fn kept_fields_come_in_their_order() {
    let site = Site::new(&[("old", "old\n"), ("unwanted", "d\n"), ("unread", "u\n")]);
    site.edit("m/old", "old", "new");
    site.write("m/new", "n\n");
    site.write("m/unread", "x\n");
    assert_eq!(
        site.kept_fields(site.workspace.delete("m/unwanted", None)),
        r#"{"path":"m/unwanted","deleted":true}"#
    );
    assert_eq!(
        site.kept_fields(site.workspace.materialize(&DELETING)),
        r#"{"deleted":["m/unwanted"],"overwritten":["m/old"],"created":["m/new"]}"#
    );
    assert_eq!(
        site.kept_fields(site.workspace.sync(&SyncOptions::default())),
        r#"{"roots_accepted":[],"discarded":[],"conflicts":["m/unread"],"synced":["m/unread"]}"#
    );
}

/// Checks that a call's answer has a receipt and fits the least budget, and returns its text.
#[track_caller]
fn assert_fits(outcome: toolspool_workspace::Result<impl Into<Answer>>) -> String {
    let text = outcome.unwrap().into().text;
    assert!(text.starts_with("id="), "{text}");
    assert!(Budget::LEAST.holds(text.as_bytes()), "{text}");
    text
}

#[test]
fn every_answer_fits_the_least_budget_and_a_long_list_hides_no_loss() {
    let long_path = vec!["n".repeat(250); 6].join("/");
    let site = Site::new(&[("unwanted", "d\n"), (&long_path, "text\n")]);
    let long_path = format!("m/{long_path}");
    let agent = site.with_least_budget();
    for index in 0..150 {
        agent.write(&format!("m/file-{index}"), "text\n");
    }

    let workspace = &agent.workspace;
    assert_fits(workspace.delete("m/unwanted", None));
    assert_fits(agent.try_write(&long_path, &"line\n".repeat(500)));
    assert_fits(workspace.read(&long_path, None, None));
    assert_fits(workspace.list(None, None));
    let materialized = assert_fits(workspace.materialize(&DELETING));
    assert_fits(workspace.search("text", None, None));
    assert_fits(workspace.sync(&SyncOptions::default()));
    assert_fits(workspace.log(10));
    assert_fits(workspace.undo(None));

    assert_contains(&materialized, "deleted:\n  m/unwanted\n");
    assert_contains(&materialized, " of 150):\n");
    assert_contains(&materialized, r#""pointer":"/"#);
}

#[test]
fn pages_join_to_the_file() {
    let text: String = (1..=400).map(|line| format!("línea {line}\n")).collect();
    let site = Site::new(&[("f", &text), ("empty", "")]);
    let agent = site.with_least_budget();
    let mut joined = String::new();
    let mut offset = Some(0);
    while offset.is_some() {
        let answer = agent.read_at("m/f", offset);
        assert!(Budget::LEAST.holds(answer.text.as_bytes()));
        assert_eq!(agent.stored(&answer), text);
        joined += &body(&answer);
        offset = answer.receipt.next_offset;
    }
    assert_eq!(joined, text);
    assert_eq!(agent.read("m/empty"), "");

    append(&site.path("f"), "more\n");
    let answer = agent.read_lines("m/f", "2-3");
    assert_eq!(body(&answer), "línea 2\nlínea 3\n");
    assert_eq!(answer.receipt.more["changed_since_read"], true);

    let past_the_end = Some("500".parse().unwrap());
    let read = agent.workspace.read("m/f", past_the_end, None);
    assert_fails(read, "at line 401");
}
